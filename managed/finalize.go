package managed

import (
	"context"
	"errors"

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
	if has[*ForeignRecordError](err) && (p.orphans() || len(p.status.recorded()) == 0) {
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

func (p *Pass[T]) orphan(ctx context.Context, held holdings) error {
	if held.hasGroup {
		return p.r.store.Orphan(ctx, p.key)
	}
	if strays, err := p.mayHaveStrays(ctx, held); !strays {
		return err
	}
	// They would pass to the next object of this name.
	keys, err := p.r.storage.List(ctx, p.key+"/")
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
		if strays, err := p.mayHaveStrays(ctx, held); !strays {
			return err
		}
	}
	// The status must stop vouching for records before they go, or a crash would
	// leave them looking lost.
	if len(p.status.recorded()) > 0 {
		for i := range p.status.Resources {
			p.status.Resources[i].State, p.status.Resources[i].Recorded = StateDeleting, false
		}
		p.setConditions(deleting)
		if err := p.saveStatus(ctx); err != nil {
			return err
		}
	}
	// Missing credentials hold up a deletion only if there is something that needs them.
	setups, setupsErr := p.r.kind.setups(ctx, p.obj, p.secrets)
	err := p.attempt(ctx, func(ctx context.Context, opts []settle.WorkspaceOption) (err error) {
		p.outcomes, err = p.r.store.DestroyGroup(ctx, p.key, setups, opts...)
		p.note(nil, err)
		return err
	})
	if setupsErr != nil && errors.Is(err, settle.ErrInvalid) {
		return setupsErr
	}
	return err
}
