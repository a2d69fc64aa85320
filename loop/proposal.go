package loop

import (
	"archive/zip"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/snapshot"
)

// A proposal is a saved plan that has changes.
type proposal struct {
	plan    *tfjson.Plan
	creates []string // addresses, replacements included
	destroy bool     // the caller has asked for everything to go
}

// propose brings the working copy up to date, plans, and fills in the result.
// It returns nil if there is nothing to apply.
func (p *pass) propose(ctx context.Context, destroy bool) (*proposal, error) {
	if err := p.checkState(); err != nil {
		return nil, err
	}
	if err := p.snapshot.Sync(p.path(workDir)); err != nil {
		return nil, err
	}
	var flags []string
	if destroy {
		flags = []string{"-destroy"}
		// No destroy reaches what the state lacks, and this result is the last.
		p.result.Unconfirmed = p.record.unconfirmed()
	}
	changes, drift, err := p.plan(ctx, flags...)
	if err != nil {
		return nil, err
	}
	if err := p.readOutputs(ctx); err != nil {
		return nil, err
	}
	if !changes {
		p.approvals.keepOnly("")
		p.record.Apply = nil
		p.record.noteDrift(drift, nil, time.Now())
		return nil, nil
	}

	plan, err := p.cli.ShowPlan(ctx, p.path(planFile))
	if err != nil {
		return nil, p.explain(err)
	}
	digest, err := cli.Digest(plan)
	if err != nil {
		return nil, err
	}
	// A plan does not show all of the code behind a value that is not yet known,
	// nor the environment, which may say what account it is applied to.
	p.result.Digest = snapshot.Hash(p.name, digest, p.identity())
	p.result.Changes = changesOf(plan)
	p.record.noteDrift(drift, p.result.Changes, time.Now())

	proposal := &proposal{plan: plan, destroy: destroy}
	for _, rc := range plan.ResourceChanges {
		for _, action := range rc.Change.Actions {
			switch action {
			case tfjson.ActionCreate:
				p.result.Add++
				proposal.creates = append(proposal.creates, rc.Address)
			case tfjson.ActionUpdate:
				p.result.Change++
			case tfjson.ActionDelete:
				p.result.Destroy++
			}
		}
	}
	if apply := p.record.Apply; apply != nil && !destroy {
		// What the plan does not create is in the state after all.
		apply.Creates = slices.DeleteFunc(apply.Creates, func(a string) bool { return !slices.Contains(proposal.creates, a) })
	}
	return proposal, nil
}

func changesOf(plan *tfjson.Plan) (changes []Change) {
	add := func(address string, actions tfjson.Actions) {
		switch {
		case len(actions) > 1:
			changes = append(changes, Change{address, Replace})
		case len(actions) == 1 && !actions.NoOp():
			changes = append(changes, Change{address, Action(actions[0])})
		}
	}
	for _, rc := range plan.ResourceChanges {
		switch {
		case !rc.Change.Actions.NoOp():
			add(rc.Address, rc.Change.Actions)
		case rc.Change.Importing != nil:
			changes = append(changes, Change{rc.Address, Import})
		case rc.PreviousAddress != "" && rc.PreviousAddress != rc.Address:
			changes = append(changes, Change{rc.Address, Move})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		add("output."+name, plan.OutputChanges[name].Actions)
	}
	return changes
}

// noteDrift merges what a plan saw into the record. An apply saves the refreshed
// state even if it fails, and then no plan reports that drift again, so it is
// kept for as long as its resource has a change waiting.
func (r *record) noteDrift(seen []cli.Event, waiting []Change, now time.Time) {
	known, drift := map[string]Drift{}, map[string]Drift{}
	for _, d := range r.Drift {
		known[d.Address] = d
	}
	for _, change := range waiting {
		if d, ok := known[change.Address]; ok {
			drift[change.Address] = d
		}
	}
	for _, e := range seen {
		since := now.UTC()
		if d, ok := known[e.Address]; ok {
			since = d.Since
		}
		drift[e.Address] = Drift{Address: e.Address, Action: Action(e.Action), Since: since}
	}
	r.Drift = nil
	for _, address := range slices.Sorted(maps.Keys(drift)) {
		r.Drift = append(r.Drift, drift[address])
	}
}

// readOutputs puts the state's outputs in the result. They are read on every
// pass because others may write to the same backend.
func (p *pass) readOutputs(ctx context.Context) error {
	outputs, err := plannedFrom(p.path(planFile))
	if err != nil {
		// There is no plan, or OpenTofu has encrypted it.
		if outputs, err = p.cli.Outputs(ctx); err != nil {
			return p.explain(err)
		}
	}
	p.result.Outputs = publicOutputs(outputs)
	return nil
}

// plannedFrom returns the outputs of the state that a saved plan started from.
// Asking the CLI would double the cost of a quiet pass.
func plannedFrom(planPath string) (map[string]cli.Output, error) {
	archive, err := zip.OpenReader(planPath)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	file, err := archive.Open("tfstate-prev")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var state struct{ Outputs map[string]cli.Output }
	err = json.NewDecoder(file).Decode(&state)
	return state.Outputs, err
}

func publicOutputs(outputs map[string]cli.Output) map[string]Output {
	public := make(map[string]Output, len(outputs))
	for name, output := range outputs {
		// The CLIs indent differently. What was just decoded always encodes.
		value, _ := json.Marshal(output.Value)
		public[name] = Output{Value: value, Sensitive: output.Sensitive}
	}
	return public
}

// verify plans once more after an apply, to learn whether the module converges,
// and reads the new outputs. The apply has succeeded whatever happens here.
func (p *pass) verify(ctx context.Context) {
	p.result.Outputs = nil
	_ = os.Remove(p.path(planFile)) // its outputs are the old ones
	var left []Change
	changes, _, err := p.plan(ctx)
	if err == nil && changes {
		var plan *tfjson.Plan
		if plan, err = p.cli.ShowPlan(ctx, p.path(planFile)); err == nil {
			left = changesOf(plan)
		}
	}
	if err == nil {
		p.record.noteLeftovers(left, p.interval(), time.Now())
	} else if ctx.Err() == nil {
		p.warn("the plan after the apply failed: " + p.explain(err).Error())
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.settings.grace)
	defer cancel()
	if err := p.readOutputs(ctx); err != nil {
		p.warn("the outputs could not be read: " + err.Error())
	}
}

func (p *pass) interval() time.Duration { return p.settings.intervalOf(p.inputs) }
