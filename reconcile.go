package settle

import (
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tfstate"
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
		return noOutcome(resource.Key, resource.Type).with(err)
	}
	return w.foreground(ctx, OpReconcile, (*run).decideApply)
}

// check observes and plans. If it found an object to adopt, that is returned
// too, and is not saved yet.
func (r *run) check() (plan *engine.Plan, adopted *tfstate.Object, err error) {
	if err := r.open(); err != nil {
		return nil, nil, err
	}
	if _, err := r.summary(); err != nil {
		return nil, nil, err
	}
	if err := r.slot.summary.invalid; err != nil {
		return nil, nil, err
	}
	if err := r.observeSurvivor(); err != nil {
		return nil, nil, err
	}
	prior, from := r.current(), r.adoptsFromState()
	if prior == nil {
		if adopted, err = r.findExisting(); err != nil {
			return nil, nil, err
		}
		prior, r.outcome.Attributes = adopted, r.attributes(adopted)
	}
	if plan, err = r.plan(prior, adopted == nil); err != nil {
		return nil, nil, err
	}
	switch {
	case from && plan.Action != engine.None:
		return nil, nil, &AdoptionError{Address: r.w.desired.From.address, Plan: r.outcome.Plan}
	case plan.Action == engine.Replace && r.w.desired.Replace == ReplaceRefuse:
		return nil, nil, &ReplacementError{ID: r.outcome.Attributes.ID(), Plan: r.outcome.Plan}
	case plan.Action == engine.Replace:
		if err := r.checkSuccessorsPlace(prior); err != nil {
			return nil, nil, err
		}
	}
	if adopted != nil || r.imported {
		r.outcome.Action = ActionImport
	}
	return plan, adopted, nil
}

// observeSurvivor observes, and falls back on a deposed object if its successor
// is gone. Left deposed, it could be adopted, and then destroyed as a leftover.
func (r *run) observeSurvivor() error {
	for {
		err := r.observe()
		deposed := r.slot.record.state.Deposed
		if err != nil || r.current() != nil || len(deposed) == 0 {
			return err
		}
		if err := r.save(func(next *record) { next.restore(deposed[len(deposed)-1]) }); err != nil {
			return err
		}
	}
}

// plan plans from prior, and puts the result in the outcome.
func (r *run) plan(prior *tfstate.Object, recorded bool) (plan *engine.Plan, err error) {
	d, rec := r.w.desired, r.slot.record
	rotate := recorded && d.Rotation != "" && rec.meta.Format != 0 && d.Rotation != rec.meta.Rotation
	err = r.ask(func(ctx context.Context) (err error) {
		plan, err = r.engine.Plan(ctx, prior, engine.Desired{Digest: d.digest, Config: r.config}, rotate)
		return err
	})
	if err != nil {
		return nil, err
	}
	result := PlanResult{Key: d.Key, Type: d.Type, Action: Action(plan.Action), Tainted: prior.IsTainted(), Leftovers: len(rec.state.Deposed)}
	if plan.Action != engine.None {
		r.known.update(func() { r.known.planned = append(r.known.planned, plan.After) })
		m := r.masks()
		if prior != nil {
			m.paths = append(m.paths, m.unexplained(prior)...)
		}
		result.Changes, result.ReplacePaths = describe(plan, m)
	}
	r.outcome.Action, r.outcome.Plan = result.Action, result
	return plan, nil
}

// decideApply is the decision of Reconcile and Apply.
func (r *run) decideApply() (work func() error, _ error) {
	plan, adopted, err := r.check()
	if err != nil {
		return nil, err
	}
	if plan.Action != engine.None {
		if err := errors.Join(r.slot.repeated.holdBack(r.w.desired.digest), r.askGate()); err != nil {
			return nil, err
		}
	}
	if adopted != nil {
		if err := r.saveAdopted(adopted); err != nil {
			return nil, err
		}
	}
	// A group destroys its leftovers last, when nothing depends on them.
	sweep := r.w.options.group == ""
	if plan.Action == engine.None {
		r.slot.repeated = repetition{}
		if err := r.annotate(); err != nil || !sweep || r.outcome.Plan.Leftovers == 0 {
			return nil, err
		}
		return r.decideLeftovers()
	}
	return func() error {
		err := r.apply(plan)
		r.outcome.Attributes = r.attributes(r.current())
		if err == nil && sweep {
			err = r.destroyLeftovers()
		}
		if err != nil {
			return err
		}
		return r.checkConvergence()
	}, nil
}

// decideLeftovers finishes a replacement that an earlier call began.
func (r *run) decideLeftovers() (work func() error, _ error) {
	plan := &r.outcome.Plan
	r.outcome.Action, plan.Action, plan.Leftovers = ActionReplace, ActionReplace, len(r.slot.record.state.Deposed)
	return r.destroyLeftovers, r.askGate()
}

func (r *run) askGate() error {
	if gate := r.w.options.gate; gate != nil {
		if err := gate(r.ctx, r.outcome.Plan); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	return nil
}
