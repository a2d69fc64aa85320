package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kube"
)

// Pass is one reconcile of one object. Call Finalize if the object is being
// deleted, and otherwise Converge and then Publish. Steps of your own may come
// between them. End with Finish, giving it the first error.
type Pass[T Object] struct {
	r       *Reconciler[T]
	secrets *Secrets

	// These are fixed, so that work in the background may read them.
	name       types.NamespacedName
	key        string
	uid        types.UID
	generation int64
	pause      string

	obj    T
	spec   *Spec
	status *Status
	// stored is obj as the API server has it.
	stored T

	outcomes []settle.Outcome
	// changes has the keys of the resources that were changed, by how.
	changes map[settle.Action][]string
	details map[string]settle.Value
	// converged means that every resource is as the spec has it.
	converged bool
	released  bool
}

// Begin reads an object from the API server. It returns no Pass if the object
// has gone, or is another shard's.
func (r *Reconciler[T]) Begin(ctx context.Context, req reconcile.Request) (*Pass[T], error) {
	name, obj := req.NamespacedName, r.newObject()
	if !r.shard.Owns(name) {
		return nil, nil
	}
	if err := r.client.Get(ctx, name, obj); apierrors.IsNotFound(err) {
		r.tracker.forget(name)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p := &Pass[T]{
		r: r, name: name, key: Key(r.gvk.GroupKind(), name),
		uid: obj.GetUID(), generation: obj.GetGeneration(), pause: obj.GetAnnotations()[AnnotationPaused],
		obj: obj, stored: obj.DeepCopyObject().(T), changes: map[settle.Action][]string{},
		secrets: &Secrets{
			reader: r.client, own: cmp.Or(name.Namespace, r.namespace), shared: r.namespace,
			watch: func(secret types.NamespacedName) { r.tracker.watch(name, secret) },
		},
	}
	p.spec, p.status = obj.Managed()
	return p, nil
}

// Object returns the object. Finish saves whatever is changed in its status.
func (p *Pass[T]) Object() T { return p.obj }

// Outcomes returns what Converge or Finalize did to each resource that it
// reached, or under observeOnly, what it would have done.
func (p *Pass[T]) Outcomes() []settle.Outcome { return p.outcomes }

// Converge adds the finalizer, checks that the records are the object's, and
// runs the Kind's Ensure. While a change goes on in the background, its error
// matches [settle.ErrPending].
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
		g := &Group{Secrets: p.secrets, ensured: map[string]error{}, details: map[string]settle.Value{}}
		p.outcomes, err = run(ctx, p.key, func(group *settle.Group) error {
			g.Group = group
			if err := p.r.kind.Ensure(ctx, p.obj, g); err != nil {
				return err
			}
			return p.provideForPruning(ctx, g)
		}, opts...)
		ensured, details := g.results()
		p.note(ensured, err)
		p.details, p.converged = details, err == nil && len(p.drift()) == 0
		return err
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
	setups, err := p.setups(ctx)
	if err != nil {
		return err
	}
	return g.Provide(ctx, setups...)
}

func (p *Pass[T]) setups(ctx context.Context) ([]settle.Setup, error) {
	if p.r.kind.Setups == nil {
		return nil, nil
	}
	return p.r.kind.Setups(ctx, p.obj, p.secrets)
}

// attempt calls the store, and calls it again after each unconfirmed create that
// is safe to repeat.
func (p *Pass[T]) attempt(ctx context.Context, call func(context.Context, []settle.WorkspaceOption) error) error {
	resolutions, err := p.resolutions()
	if err != nil {
		return err
	}
	// A manager that stops must not interrupt a create at once. The store is given
	// time to drain, and then cancels it.
	ctx = context.WithoutCancel(ctx)
	for {
		err := call(ctx, []settle.WorkspaceOption{
			settle.WithGate(p.gate), settle.WithResolution(resolutions...),
			settle.WithAsync(p.r.asyncAfter, func(context.Context, error) error {
				p.r.tracker.wake(p.name)
				return nil
			}),
		})
		failure, _ := errors.AsType[*settle.Error](err)
		unconfirmed, _ := errors.AsType[*settle.UnconfirmedCreateError](err)
		if failure == nil || unconfirmed == nil || !slices.Contains(p.r.kind.Repeatable, failure.Type) || p.spec.ObserveOnly {
			return p.explainLoss(ctx, err)
		}
		if unconfirmed.Err != nil {
			// It failed just now, so its retry is backed off like any other.
			return fmt.Errorf("create %s: %w", p.memberOf(failure.Key), unconfirmed.Err)
		}
		resolution := settle.Resolution{Intent: unconfirmed.Intent}
		if slices.Contains(resolutions, resolution) {
			return err
		}
		resolutions = append(resolutions, resolution)
	}
}

// patch changes the object's metadata, and keeps its unsaved status.
func (p *Pass[T]) patch(ctx context.Context, edit func(T)) error {
	next := p.stored.DeepCopyObject().(T)
	edit(next)
	if err := p.r.client.Patch(ctx, next, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return outdatedIfStale(err)
	}
	for _, obj := range []T{p.obj, p.stored} {
		obj.SetResourceVersion(next.GetResourceVersion())
		obj.SetManagedFields(next.GetManagedFields())
		obj.SetFinalizers(slices.Clone(next.GetFinalizers()))
		obj.SetAnnotations(next.GetAnnotations())
	}
	return nil
}

func (p *Pass[T]) saveStatus(ctx context.Context) error {
	if err := kube.UpdateStatus(ctx, p.r.client, p.obj, &p.stored, &p.obj); err != nil {
		return outdatedIfStale(err)
	}
	p.stored = p.obj.DeepCopyObject().(T)
	p.spec, p.status = p.obj.Managed()
	return nil
}

func outdatedIfStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOutdated
	}
	return err
}
