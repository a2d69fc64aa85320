package managed

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle"
)

// Finalize destroys or orphans the resources of an object that is being deleted,
// deletes their records, and removes the finalizer. Records that are another
// object's are left alone.
func (p *Pass[T]) Finalize(ctx context.Context) error {
	if p.obj.GetDeletionTimestamp() == nil {
		return errors.New("the object is not being deleted, so it is not to be finalized")
	}
	if !controllerutil.ContainsFinalizer(p.obj, Finalizer) {
		p.released = true
		return nil
	}
	if err := p.checkPaused(); err != nil {
		return err
	}
	held, err := p.inspect(ctx)
	if has[*ForeignRecordError](err) && (p.orphans() || !p.hasRecorded()) {
		err = nil
	} else if err == nil {
		err = p.dispose(ctx, held)
	}
	if err == nil {
		err = p.patch(ctx, func(obj T) { controllerutil.RemoveFinalizer(obj, Finalizer) })
	}
	p.released = err == nil
	return err
}

func (p *Pass[T]) orphans() bool {
	return p.spec.DeletionPolicy == DeletionOrphan || p.spec.ObserveOnly
}

func (p *Pass[T]) hasRecorded() bool {
	return slices.ContainsFunc(p.status.Resources, func(r ResourceStatus) bool { return r.Recorded })
}

func (p *Pass[T]) dispose(ctx context.Context, held holdings) (err error) {
	switch policy := p.spec.DeletionPolicy; {
	case p.orphans():
		err = p.orphan(p.whilePresent(ctx), held)
	case policy == DeletionDelete || policy == "":
		err = p.destroy(ctx, held)
	default:
		err = invalid("the deletionPolicy is %q, and must be %s or %s", policy, DeletionDelete, DeletionOrphan)
	}
	if err != nil || held.ownerVersion == "" {
		return err
	}
	return p.r.storage.Delete(ctx, p.ownerKey(), held.ownerVersion)
}

func (p *Pass[T]) orphan(ctx context.Context, held holdings) (err error) {
	keys := []string{p.key}
	if !held.hasGroup && held.ownerVersion != "" {
		// Members that outlived their group would pass to the next object of this name.
		keys, err = p.r.storage.List(ctx, p.key+"/")
	}
	for _, key := range keys {
		err = errors.Join(err, p.r.store.Orphan(ctx, key))
	}
	return err
}

func (p *Pass[T]) destroy(ctx context.Context, held holdings) error {
	if err := p.checkLoss(ctx, held); err != nil {
		return err
	}
	if !held.hasGroup {
		// It takes no credentials to make sure that nothing was made.
		_, err := p.r.store.DestroyGroup(ctx, p.key, nil, settle.WithGate(p.gate))
		return err
	}
	// The status must stop vouching for records before they go, or a crash would
	// leave them looking lost.
	if p.hasRecorded() {
		for i := range p.status.Resources {
			p.status.Resources[i].State, p.status.Resources[i].Recorded = StateDeleting, false
		}
		p.setConditions(verdict{reason: reasonDeleting, message: deletingMessage})
		if err := p.saveStatus(ctx); err != nil {
			return err
		}
	}
	setups, err := p.setups(ctx)
	if err != nil {
		return err
	}
	return p.attempt(ctx, func(ctx context.Context, opts []settle.WorkspaceOption) (err error) {
		p.outcomes, err = p.r.store.DestroyGroup(ctx, p.key, setups, opts...)
		p.note(nil, err)
		return err
	})
}
