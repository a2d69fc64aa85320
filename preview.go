package settle

import (
	"context"
	"errors"
	"slices"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tree"
)

// Preview says what Reconcile would do, and does none of it: it reads and plans,
// but writes nothing. Its error is the one that Reconcile would have met before
// any change, such as a [*ReplacementError]. The outcome has the attributes as
// they are now.
func (s *WorkspaceStore) Preview(ctx context.Context, resource Resource, setup Setup, opts ...WorkspaceOption) (Outcome, error) {
	w, err := s.workspace(ctx, OpPreview, resource, setup, newOptions(opts))
	if err != nil {
		return noOutcome(resource.Key, resource.Type).with(err)
	}
	outcome, _, err := w.preview(ctx)
	return outcome.with(err)
}

// preview also returns the attributes that the object would have.
func (w *Workspace) preview(ctx context.Context) (_ Outcome, planned Attributes, _ error) {
	r, err := w.inline(ctx, OpPreview, func(r *run) error {
		if unknown := w.unknown(); len(unknown) > 0 {
			planned = attributesOf(Value{tree: tree.Unknown{}})
			return r.await(unknown)
		}
		plan, _, err := r.check()
		if planned = r.outcome.Attributes; err == nil && plan.Action != engine.None {
			planned = attributesOf(Value{tree: r.masks().apply(plan.After)})
		}
		return err
	})
	if r == nil {
		return noOutcome(w.desired.Key, w.desired.Type), planned, err
	}
	return r.outcome, planned, err
}

// await reports a resource that cannot be planned until others are applied.
func (r *run) await(unknown []string) error {
	if err := r.load(); err != nil {
		return err
	}
	action := ActionUnknown
	if d := r.w.desired; !r.slot.record.isLive() && d.Adopt == AdoptNever && d.From == nil {
		action = ActionCreate
	}
	r.outcome.Action, r.outcome.Plan.Action, r.outcome.Plan.Awaits = action, action, unknown
	return nil
}

// unknown returns the paths of the inputs that a preview has left unknown.
func (w *Workspace) unknown() []string {
	d := w.desired
	if !tree.HasUnknown([]any{d.parameters, d.createParameters, d.identity, w.configuration}) {
		return nil
	}
	return tree.Strings(slices.Concat(
		tree.Find[tree.Unknown](d.parameters), tree.Find[tree.Unknown](d.createParameters),
		tree.Find[tree.Unknown](map[string]any{"identity": d.identity, "provider": w.configuration}),
	))
}

// checkKnown keeps the values of a preview from reaching a provider.
func (w *Workspace) checkKnown() error {
	if unknown := w.unknown(); len(unknown) > 0 {
		return invalid(errors.New(unknown[0] + ": a value from a preview cannot be used outside it"))
	}
	return nil
}
