package managed

import (
	"context"
	"errors"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle"
)

// Converge adds the finalizer, checks that the records are the object's, and
// runs the Kind's Ensure. While a change goes on in the background and no other
// has failed, its error matches [settle.ErrPending].
func (p *Pass[T]) Converge(ctx context.Context) error {
	if p.obj.GetDeletionTimestamp() != nil {
		return errors.New("the object is being deleted, so it is to be finalized and not converged")
	}
	if err := p.checkPaused(); err != nil {
		return err
	}
	if !controllerutil.ContainsFinalizer(p.obj, Finalizer) {
		if err := p.patch(ctx, func(obj T) { controllerutil.AddFinalizer(obj, Finalizer) }); err != nil {
			return err
		}
	}
	ctx = p.whileWanted(ctx)
	held, err := p.inspect(ctx)
	if err == nil {
		err = p.checkLoss(ctx, held)
	}
	run := p.r.store.PreviewGroup
	if err == nil && !p.spec.ObserveOnly {
		run, err = p.r.store.Converge, p.own(ctx, held)
	}
	if err != nil {
		return err
	}
	return p.attempt(ctx, func(ctx context.Context, opts []settle.WorkspaceOption) (err error) {
		g := p.r.kind.newGroup(p.secrets)
		p.outcomes, err = run(ctx, p.key, func(group *settle.Group) error {
			if err := p.r.kind.ensure(ctx, p.obj, g, group); err != nil {
				return err
			}
			return p.provideForPruning(ctx, g)
		}, opts...)
		ensured, details := g.results()
		p.note(ensured, err)
		p.details, p.converged = details, err == nil && len(p.drift()) == 0
		return failureOverPending(err, ensured)
	})
}

// provideForPruning supplies the Kind's setups unless nothing can be due for
// pruning: a resource that is may have been the last to use its provider.
func (p *Pass[T]) provideForPruning(ctx context.Context, g *Group) error {
	ensured, _ := g.results()
	dropped := func(r ResourceStatus) bool {
		_, wanted := ensured[r.Key]
		return !wanted
	}
	if p.holds(ConditionSynced) && !slices.ContainsFunc(p.status.Resources, dropped) {
		return nil
	}
	setups, err := p.r.kind.setups(ctx, p.obj, p.secrets)
	if err != nil {
		return err
	}
	return g.group.Provide(ctx, setups...)
}

// failureOverPending keeps one resource's slow change from hiding another's
// failure. One that came from the background is not reported a second time.
func failureOverPending(err error, ensured map[string]error) error {
	if errors.Is(err, settle.ErrPending) {
		for _, key := range slices.Sorted(maps.Keys(ensured)) {
			if other := ensured[key]; other != nil && !errors.Is(other, settle.ErrPending) && !errors.Is(other, context.Canceled) {
				return other
			}
		}
	}
	return err
}
