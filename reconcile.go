package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Reconcile brings an object to its desired state: it reads it, plans, and
// creates, updates or replaces it if need be. When nothing differs it writes
// nothing.
//
// If ctx ends during a change, Reconcile returns at once. The workspace stays
// busy until the provider's reply has been saved, or the grace period is over.
func (s *WorkspaceStore) Reconcile(ctx context.Context, resource Resource, setup Setup, opts ...WorkspaceOption) (Outcome, error) {
	w, err := s.workspace(ctx, OpReconcile, resource, setup, newOptions(opts))
	if err != nil {
		return noOutcome(resource.Key, resource.Type).withErr(err)
	}
	return w.runChange(ctx, OpReconcile, reconcile)
}

// Preview says what Reconcile would do, and does none of it: it reads and plans,
// but writes nothing. Its error is the one that Reconcile would have met before
// any change, such as a [*ReplacementError]. The outcome has the attributes as
// they are now.
func (s *WorkspaceStore) Preview(ctx context.Context, resource Resource, setup Setup, opts ...WorkspaceOption) (Outcome, error) {
	w, err := s.workspace(ctx, OpPreview, resource, setup, newOptions(opts))
	if err != nil {
		return noOutcome(resource.Key, resource.Type).withErr(err)
	}
	return w.run(ctx, OpPreview, preview)
}

// reconcile takes the steps of "One reconcile" in docs/architecture.md, for an
// operation that has acquired its key.
func reconcile(ctx context.Context, e *execution) (Outcome, error) {
	t, outcome := e.task, e.workspace.noOutcome()

	// 1. Load the record, lease a provider, and check the parameters against its schema.
	if err := t.open(ctx); err != nil {
		return outcome, err
	}
	if summary, err := t.summary(); err != nil || summary.Invalid != nil {
		return outcome, cmp.Or(err, summary.Invalid)
	}

	// 2. Finish what an earlier operation left open.
	recovered, err := t.recoverer.CloseIntent(ctx)
	if err == nil {
		err = t.recoverer.ReviewOvertaken(ctx)
	}
	if err != nil {
		return outcome, err
	}

	// 3. Read the object, and plan.
	seen, err := t.observe(ctx, recovered)
	outcome.Attributes, outcome.Plan.Vanished = t.attributes(seen.object), errors.Is(err, errVanished)
	if err != nil {
		return outcome, err
	}
	outcome.Action, outcome.Plan = seen.shown.Action, seen.shown

	// 4. Decide. A preview ends here, and so does a check whose object is as desired.
	change, err := decide(t.journal.Record(), seen, t.want, t.target.Group != "")
	if err != nil {
		return outcome, err
	}
	if change.adopt != nil || recovered.Imported && seen.plan.Action != engine.Replace {
		outcome.Action = ActionImport
	}
	outcome.Plan.Adopts, outcome.policyChangeWaits = change.adopt != nil, t.policyChangeWaits
	if seen.plan.Action != engine.None {
		if err := t.key.repeats.checkBackoff(t.want); err != nil {
			return outcome, err
		}
	}
	if t.kind == OpPreview || t.member.plansOnly && outcome.Plan.isDue() {
		outcome.planned, outcome.proposal = outcome.Attributes, t.propose(outcome.Plan, seen.object)
		if seen.plan.Action != engine.None {
			outcome.planned = attributesOf(Value{tree: t.session.Masks().Apply(seen.plan.After)})
		}
		return outcome, nil
	}
	if seen.plan.Action == engine.None {
		return finishUnchanged(ctx, e, outcome, change)
	}

	// 5. Ask the gates.
	if err := e.approve(ctx, outcome.Plan, seen.object); err != nil {
		return outcome, err
	}

	// 6. Take each step: save an intent, apply, and save the reply.
	if err := t.saveAdopted(ctx, change.adopt); err != nil {
		return outcome, err
	}
	return e.carryOut(outcome, func() (Outcome, error) {
		done, err := outcome, t.perform(ctx, change.steps)
		if done.Attributes = t.attributes(t.reader.Current()); err != nil {
			return done, err
		}
		return done, t.checkConvergence(ctx)
	})
}

// finishUnchanged ends a reconcile whose object is as desired. All that can be left
// to do is to record the object, and to destroy those that it has replaced.
func finishUnchanged(ctx context.Context, e *execution, outcome Outcome, change change) (Outcome, error) {
	t := e.task
	t.key.repeats = repeats{}
	if change.adopt != nil {
		if err := e.approve(ctx, outcome.Plan, change.adopt); err != nil {
			return outcome, err
		}
	}
	if err := t.saveAdopted(ctx, change.adopt); err != nil {
		return outcome, err
	}
	if err := t.saveMetadata(ctx); err != nil || len(change.steps) == 0 {
		return outcome, err
	}
	return sweep(ctx, e, outcome, change.steps)
}

// sweep destroys the objects that an earlier create-first replacement has left.
func sweep(ctx context.Context, e *execution, outcome Outcome, steps []step) (Outcome, error) {
	outcome.Action, outcome.Plan.Action = ActionReplace, ActionReplace
	if err := e.approve(ctx, outcome.Plan, nil); err != nil {
		return outcome, err
	}
	return e.carryOut(outcome, func() (Outcome, error) { return outcome, e.task.perform(ctx, steps) })
}

// preview is reconcile, for a resource that may wait on values which only changes to
// others of its group will decide. It is planned with those unknown, if it can be.
func preview(ctx context.Context, e *execution) (Outcome, error) {
	t, outcome := e.task, e.workspace.noOutcome()
	unknown := unknownInputs(t.want, t.setup)
	if len(unknown) == 0 {
		return reconcile(ctx, e)
	}
	if !tree.HasUnknown([]any{t.want.identity, t.setup.Configuration}) {
		planned, err := reconcile(ctx, e)
		if planned.Plan.Awaits = unknown; planned.Action == ActionUpdate {
			planned.Action = ActionUnknown
		}
		// An unknown cannot stand for a whole block, and not every provider can plan one.
		if _, refused := errors.AsType[*ReplacementError](err); err == nil || refused {
			return planned, err
		}
	}
	outcome.planned = unknownAttributes()
	if err := t.load(ctx); err != nil {
		return outcome, err
	}
	outcome.Action = ActionUnknown
	if !t.journal.Record().IsLive() && t.want.Adopt == AdoptNever && t.want.From == nil {
		outcome.Action = ActionCreate
	}
	outcome.Plan.Action, outcome.Plan.Awaits, outcome.Plan.FormerKey = outcome.Action, unknown, t.formerKey
	return outcome, nil
}

// unknownInputs returns the paths of the inputs that a preview has left unknown.
func unknownInputs(want *desired, setup *provider.Config) []string {
	if !tree.HasUnknown([]any{want.parameters(), want.identity, setup.Configuration}) {
		return nil
	}
	var paths []tree.Path
	for _, input := range append(want.parameters(), map[string]any{"identity": want.identity, "provider": setup.Configuration}) {
		paths = append(paths, tree.Find[tree.Unknown](input)...)
	}
	return tree.Strings(paths)
}

// checkKnown keeps the values of a preview from reaching a provider.
func checkKnown(want *desired, setup *provider.Config) error {
	if unknown := unknownInputs(want, setup); len(unknown) > 0 {
		return errs.Invalidf("%s: a value from a preview cannot be used outside it", unknown[0])
	}
	return nil
}

// approve comes between deciding and changing. It checks plan, which is for obj,
// against what a group's gate has approved, shows it to the gates on single resources,
// and lets the group prepare for it.
func (e *execution) approve(ctx context.Context, plan PlanResult, obj *tfstate.Object) (err error) {
	t := e.task
	if err := e.endCheck(); err != nil {
		return err
	}
	if err := t.journal.ReadThrough(ctx); err != nil {
		return err
	}
	if t.member.checkApproved != nil {
		if err := t.member.checkApproved(t.propose(plan, obj)); err != nil {
			return err
		}
	}
	if plan.Action != ActionNone {
		if err := askGates(ctx, t.options.gates, plan); err != nil {
			return err
		}
	}
	if t.member.prepare != nil {
		t.target.Rank, err = t.member.prepare(plan.Action == ActionReplace && obj != nil && t.want.Replace == ReplaceCreateFirst)
	}
	return err
}

func askGates[G ~func(context.Context, P) error, P PlanResult | GroupPlan](ctx context.Context, gates []G, plan P) error {
	for _, gate := range gates {
		if err := gate(ctx, plan); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	return nil
}
