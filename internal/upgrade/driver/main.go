// Driver is a caller of settle that is compiled against two releases, so it keeps to
// the API of the first. It reads a [job.Job] on its standard input, does all of that
// side by side, and prints a [job.Result] for each key.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/upgrade/driver/job"
	"github.com/settle/settle/loop"
)

func main() {
	var d driver
	if err := json.NewDecoder(os.Stdin).Decode(&d.Job); err != nil {
		log.Fatal(err)
	}
	if err := d.run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

type driver struct {
	job.Job
	store *settle.WorkspaceStore
}

func (d *driver) run(ctx context.Context) (err error) {
	d.store, err = settle.NewWorkspaceStore(settle.Dir(d.Records),
		settle.WithEngine(settle.Engine(d.Engine)), settle.WithCLIPath(d.CLI), settle.WithMirror(d.Mirrors...))
	if err != nil {
		return err
	}
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		results = map[string]job.Result{}
	)
	start := func(key string, work func() (job.Result, error)) {
		wg.Go(func() {
			result, err := work()
			if unconfirmed, ok := errors.AsType[*settle.UnconfirmedCreateError](err); ok {
				result.Unconfirmed = []string{unconfirmed.Intent}
			} else if err != nil {
				result.Error = err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			results[key] = result
		})
	}
	for key, resource := range d.Workspaces {
		start(key, func() (job.Result, error) { return d.workspace(ctx, key, resource) })
	}
	for key, members := range d.Groups {
		start(key, func() (job.Result, error) { return d.group(ctx, key, members) })
	}
	for name, dir := range d.Loops {
		start(name, func() (job.Result, error) { return d.loop(ctx, name, dir) })
	}
	wg.Wait()
	return errors.Join(d.store.Close(), json.NewEncoder(os.Stdout).Encode(results))
}

func (d *driver) ledger() settle.Setup {
	setup := settle.Provider("example.com/test/ledger", "1.0.0")
	setup.Configuration = settle.ProviderConfiguration{"dir": d.Ledger}
	return setup
}

func (d *driver) setup(r job.Resource) settle.Setup {
	if provider, _, _ := strings.Cut(r.Type, "_"); provider != "ledger" {
		return settle.Provider("hashicorp/"+provider, ">= 1")
	}
	return d.ledger()
}

func resourceOf(key string, r job.Resource) settle.Resource {
	return settle.Resource{Key: key, Type: r.Type, ID: r.ID, Parameters: r.Parameters, Replace: settle.ReplaceCreateFirst}
}

func (d *driver) workspace(ctx context.Context, key string, r job.Resource) (result job.Result, err error) {
	var outcome settle.Outcome
	if r.Type == "" {
		outcome, err = d.store.Destroy(ctx, key, d.ledger())
	} else {
		var resolutions []settle.Resolution
		for intent, id := range d.Created {
			resolutions = append(resolutions, settle.Resolution{Intent: intent, Created: true, ID: id})
		}
		outcome, err = d.store.Reconcile(ctx, resourceOf(key, r), d.setup(r), settle.WithResolution(resolutions...))
		result.Objects = map[string]string{key: identify(outcome.Attributes)}
	}
	result.Changes = changes(outcome)
	return result, err
}

func (d *driver) group(ctx context.Context, key string, members []job.Resource) (result job.Result, err error) {
	var outcomes []settle.Outcome
	if members == nil {
		outcomes, err = d.store.DestroyGroup(ctx, key, []settle.Setup{d.ledger()})
	} else {
		result.Objects = map[string]string{}
		outcomes, err = d.store.Converge(ctx, key, func(g *settle.Group) (err error) {
			var previous settle.Attributes
			for i, r := range members {
				if i > 0 && r.Type == "ledger_entry" {
					r.Parameters["value"] = previous.Get("id")
				}
				if previous, err = g.Ensure(ctx, resourceOf(r.Key, r), d.setup(r)); err != nil {
					return err
				}
				result.Objects[key+"/"+r.Key] = identify(previous)
			}
			return nil
		})
	}
	result.Changes = changes(outcomes...)
	return result, err
}

func (d *driver) loop(ctx context.Context, name, dir string) (job.Result, error) {
	configuration := loop.Configuration{Name: name, Dir: cmp.Or(dir, "withdrawn"), Variables: map[string]any{"ledger": d.Ledger}}
	runner, err := loop.NewRunner(configuration, d.LoopRecords, loop.WithCLIPath(d.CLI), loop.WithMirror(d.Mirrors...))
	if err != nil {
		return job.Result{}, err
	}
	pass := runner.Reconcile
	if dir == "" {
		pass = runner.Destroy
	}
	passed, err := pass(ctx)
	result := job.Result{Objects: map[string]string{}, Unconfirmed: passed.Unconfirmed}
	for _, change := range passed.Changes {
		result.Changes = append(result.Changes, fmt.Sprint(change.Action, " ", change.Address))
	}
	for output, value := range passed.Outputs {
		result.Objects[name+"/"+output] = string(value.Value)
	}
	return result, err
}

// identify adds a digest of the secrets to the ID, since all passwords have the same.
func identify(a settle.Attributes) string {
	if secrets := a.Secrets(); len(secrets) > 0 {
		return fmt.Sprintf("%s %x", a.ID(), sha256.Sum256(fmt.Append(nil, secrets)))
	}
	return a.ID()
}

func changes(outcomes ...settle.Outcome) (list []string) {
	for _, outcome := range outcomes {
		if outcome.Err == nil && outcome.Action != settle.ActionNone && outcome.Action != "" {
			list = append(list, fmt.Sprint(outcome.Action, " ", outcome.Plan.Key))
		}
	}
	return list
}
