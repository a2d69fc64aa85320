package settle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tfstate"
)

// apply carries out a plan, one recorded effect at a time.
func (r *run) apply(plan *engine.Plan) error {
	switch old := r.current(); {
	case plan.Action == engine.Update:
		return r.perform(step{
			intent: intent{Action: ActionUpdate}, timeout: r.timeouts.Update, effect: plan.Apply,
			after: func(next *record, obj *tfstate.Object) { next.state.Current = obj },
		})
	case plan.Action == engine.Create:
		return r.create(plan, nil)
	case r.createsFirst(old):
		return r.create(plan, old)
	default:
		if err := r.destroyObject(old); err != nil {
			return err
		}
		return r.create(plan, nil)
	}
}

// createsFirst reports whether old outlives the create of its replacement. Beside
// a deposed object, a tainted one is a failed successor, and it is the deposed
// one that must outlive the next attempt.
func (r *run) createsFirst(old *tfstate.Object) bool {
	return r.w.desired.Replace == ReplaceCreateFirst && (!old.IsTainted() || len(r.slot.record.state.Deposed) == 0)
}

// create makes a new object. If it takes the place of old, that is deposed.
func (r *run) create(plan *engine.Plan, old *tfstate.Object) error {
	open := intent{Action: ActionCreate, Rotation: r.w.desired.Rotation, Absent: r.vacant, Repeatable: r.w.desired.Repeatable}
	s := step{timeout: r.timeouts.Create, effect: plan.Apply}
	if old != nil {
		open.Deposed = fmt.Sprintf("%08x", rand.Uint32())
		s.before = func(next *record) {
			next.state.Current, next.meta.DeposedRotation = nil, next.meta.Rotation
			next.state.Set(open.Deposed, old.With(func(o *tfstate.Object) { o.Deposed = open.Deposed }))
		}
	}
	s.intent, s.after = open, func(next *record, obj *tfstate.Object) { open.finishCreate(next, obj, false) }
	return r.perform(s)
}

// destroyObject destroys the current object or a deposed one.
func (r *run) destroyObject(obj *tfstate.Object) error {
	s := step{intent: intent{Action: ActionDelete}, timeout: r.timeouts.Delete}
	s.after = func(next *record, remains *tfstate.Object) { next.state.Set(obj.Deposed, remains) }
	err := r.ask(func(ctx context.Context) (err error) {
		s.effect, err = r.engine.PlanDestroy(ctx, obj)
		return err
	})
	if err != nil {
		return err
	}
	return r.perform(s)
}

// destroyLeftovers finishes create-first replacements.
func (r *run) destroyLeftovers() error {
	for _, deposed := range slices.Clone(r.slot.record.state.Deposed) {
		read, err := r.readObject(deposed)
		switch {
		case err != nil:
		case read == nil:
			err = r.save(func(next *record) { next.state.Set(deposed.Deposed, nil) })
		default:
			err = r.destroyObject(read)
		}
		if err != nil {
			return fmt.Errorf("destroy the replaced object %q: %w", r.attributes(deposed).ID(), err)
		}
	}
	return nil
}
