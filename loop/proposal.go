package loop

import (
	"context"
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
			changes = append(changes, Change{address, ActionReplace})
		case len(actions) == 1 && !actions.NoOp():
			changes = append(changes, Change{address, Action(actions[0])})
		}
	}
	for _, rc := range plan.ResourceChanges {
		switch {
		case !rc.Change.Actions.NoOp():
			add(rc.Address, rc.Change.Actions)
		case rc.Change.Importing != nil:
			changes = append(changes, Change{rc.Address, ActionImport})
		case rc.PreviousAddress != "" && rc.PreviousAddress != rc.Address:
			changes = append(changes, Change{rc.Address, ActionMove})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		add("output."+name, plan.OutputChanges[name].Actions)
	}
	return changes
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
		p.record.noteLeftovers(left, p.settings.resyncOf(p.inputs), time.Now())
	} else if ctx.Err() == nil {
		p.warn("the plan after the apply failed: " + p.explain(err).Error())
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.settings.grace)
	defer cancel()
	if err := p.readOutputs(ctx); err != nil {
		p.warn("the outputs could not be read: " + err.Error())
	}
}
