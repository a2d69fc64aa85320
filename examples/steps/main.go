// Steps drives one Workspace as a controller's own loop would: observe, plan,
// start the change in the background, and come back when it has ended.
//
// It takes no flags but -json.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

func main() {
	asJSON := flag.Bool("json", false, "print one JSON object for each line")
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *asJSON)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "steps:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, asJSON bool) (err error) {
	cloud := settletest.NewProvider(settletest.Type{Name: "cloud_database", Arguments: []string{"name", "gigabytes"}, IDFrom: "name"})
	cloud.Delay(settletest.Create, 300*time.Millisecond)

	scheduler := settle.NewWorkspaceProviderScheduler()
	defer scheduler.Close()
	store, err := settle.NewWorkspaceStore(settle.DirFs(afero.NewMemMapFs(), "state"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	setup := cloud.Setup()
	setup.Scheduler = scheduler

	c := controller{ended: make(chan error, 1), say: func(step, result string) {
		if asJSON {
			_ = json.NewEncoder(out).Encode(map[string]string{"step": step, "result": result})
		} else {
			fmt.Fprintf(out, "%-8s  %s\n", step, result)
		}
	}}
	for _, gigabytes := range []int{10, 20, 0} {
		database := settle.Resource{Key: "orders", Type: "cloud_database", Parameters: map[string]any{"name": "orders", "gigabytes": gigabytes}}
		w, err := store.Workspace(ctx, database, setup)
		if err != nil {
			return err
		}
		if err := c.settle(ctx, w, gigabytes == 0); err != nil {
			return err
		}
	}
	return store.Remove(ctx, "orders")
}

type controller struct {
	ended chan error // stands for a work queue
	say   func(step, result string)
}

// settle reconciles until there is nothing left to do.
func (c controller) settle(ctx context.Context, w *settle.Workspace, deleting bool) error {
	for {
		done, err := c.reconcile(ctx, w, deleting)
		if done || err != nil {
			return err
		}
		select {
		case err = <-c.ended:
		case <-time.After(200 * time.Millisecond): // the next poll
		case <-ctx.Done():
			w.LastOperation().Cancel()
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (c controller) reconcile(ctx context.Context, w *settle.Workspace, deleting bool) (done bool, _ error) {
	requeue := func(_ context.Context, err error) error {
		c.ended <- err
		return nil
	}
	observed, err := w.Refresh(ctx)
	switch {
	case err != nil:
		return false, err
	case observed.ASyncInProgress:
		c.say("refresh", fmt.Sprintf("the %s is still running", w.LastOperation().Type()))
		return false, nil
	case observed.Exists:
		c.say("refresh", fmt.Sprint(observed.Attributes))
	default:
		c.say("refresh", "there is no object")
	}

	if deleting {
		if observed.Exists {
			c.say("destroy", "started in the background")
			_, err = w.DestroyAsync(ctx, requeue)
		}
		return !observed.Exists, err
	}
	plan, err := w.Plan(ctx)
	if err != nil {
		return false, err
	}
	c.say("plan", fmt.Sprint(plan.Action, " ", plan.Changes))
	if !plan.UpToDate() {
		c.say("apply", "started in the background")
		_, err = w.ApplyAsync(ctx, requeue)
	}
	return plan.UpToDate(), err
}
