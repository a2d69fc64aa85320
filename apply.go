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
		return r.create(plan, nil, true) // findExisting has looked
	// Beside a deposed object, a tainted one is the failed successor, and it is
	// the deposed one that must outlive the next attempt.
	case r.w.desired.Replace == ReplaceCreateFirst && (!old.IsTainted() || len(r.slot.record.state.Deposed) == 0):
		return r.create(plan, old, false)
	default:
		if err := r.destroyObject(old); err != nil {
			return err
		}
		return r.create(plan, nil, false)
	}
}

// create makes a new object. If it takes the place of old, that is deposed.
func (r *run) create(plan *engine.Plan, old *tfstate.Object, knownAbsent bool) error {
	s := step{intent: intent{Action: ActionCreate, Rotation: r.w.desired.Rotation}, timeout: r.timeouts.Create, effect: plan.Apply}
	where := r.w.desired.locator()
	if where.isSet() && !knownAbsent {
		// If this fails, the create is only harder to recover.
		found, err := r.importObject(where)
		knownAbsent = found == nil && err == nil
	}
	if knownAbsent {
		s.intent.Absent = where
	}
	if old != nil {
		s.intent.Deposed = fmt.Sprintf("%08x", rand.Uint32())
		s.before = func(state *tfstate.State) {
			state.Current = nil
			state.Deposed = append(state.Deposed, old.With(func(o *tfstate.Object) { o.Deposed = s.intent.Deposed }))
		}
	}
	s.after = s.intent.finishCreate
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
