package managed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle"
)

// Kind says what the objects of one custom resource stand for. Only Ensure is
// required.
type Kind[T Object] struct {
	// Ensure calls [Group.Ensure] for each resource that obj should have, and
	// returns the first error. What it no longer ensures is destroyed. It may set
	// fields of its own in obj's status, and should wrap [settle.ErrInvalid] to
	// reject a spec.
	//
	// It runs at every check, and never for an object that is being deleted.
	Ensure func(ctx context.Context, obj T, g *Group) error
	// Setups returns those setups that have a configuration or a linked provider.
	// Records hold neither, so resources are destroyed with these.
	Setups func(ctx context.Context, obj T, secrets *Secrets) ([]settle.Setup, error)
	// Gate sees each change before it is made, and its error refuses it.
	Gate func(ctx context.Context, obj T, plan settle.PlanResult) error
	// Repeatable lists the resource types that it does no harm to create twice,
	// such as random_password, which exists only in its record. An unconfirmed
	// create of one is made again without asking a person.
	Repeatable []string
}

// Setup adds a controller for T, which must be in mgr's scheme. namespace is the
// controller's own, where records and shared Secrets are.
func Setup[T Object](mgr manager.Manager, namespace string, kind Kind[T], opts ...Option) error {
	r, err := NewReconciler(mgr, namespace, kind, opts...)
	if err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(r.newObject(), builder.OnlyMetadata, builder.WithPredicates(r.Predicate())).
		WatchesRawSource(r.Source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: r.workers}).
		Complete(r)
}

// Reconciler reconciles the objects of one kind. [Setup] makes one and runs it.
// A controller of your own needs its Predicate and its Source too.
type Reconciler[T Object] struct {
	settings
	kind      Kind[T]
	gvk       schema.GroupVersionKind
	namespace string
	// client has no cache: what is stale here would be made real in the world.
	client   client.Client
	recorder events.EventRecorder
	store    *settle.WorkspaceStore
	tracker  *tracker
	source   source.Source
}

// NewReconciler takes the arguments of [Setup], and adds no controller. Its
// providers are stopped with mgr.
func NewReconciler[T Object](mgr manager.Manager, namespace string, kind Kind[T], opts ...Option) (_ *Reconciler[T], err error) {
	switch {
	case namespace == "":
		return nil, errors.New("the controller's namespace is required")
	case kind.Ensure == nil:
		return nil, errors.New("a Kind needs an Ensure function")
	case reflect.TypeFor[T]().Kind() != reflect.Pointer:
		return nil, fmt.Errorf("%s must be a pointer to a custom resource", reflect.TypeFor[T]())
	}
	r := &Reconciler[T]{kind: kind, namespace: namespace}
	if r.settings, err = newSettings(opts); err != nil {
		return nil, err
	}
	r.client, err = client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, err
	}
	if r.gvk, err = r.client.GroupVersionKindFor(r.newObject()); err != nil {
		return nil, err
	}
	r.recorder = mgr.GetEventRecorder("settle-" + strings.ToLower(r.gvk.Kind))
	if r.tracker, err = newTracker(r.registerer, r.gvk.GroupKind().String()); err != nil {
		return nil, err
	}
	if r.source, err = r.tracker.source(mgr, namespace, r.namespaces); err != nil {
		return nil, err
	}

	if r.storage == nil {
		r.storage = NewSecretStorage(r.client, namespace)
	}
	r.storage = fence(r.storage)
	defaults := []settle.WorkspaceStoreOption{settle.WithLogger(mgr.GetLogger().WithName("settle")), settle.WithRegisterer(r.registerer)}
	if r.store, err = settle.NewWorkspaceStore(r.storage, append(defaults, r.settings.store...)...); err != nil {
		return nil, err
	}
	return r, mgr.Add(manager.RunnableFunc(r.closeWhenDone))
}

// closeWhenDone runs under the manager's Lease, which is thus held until the last
// result has been saved.
func (r *Reconciler[T]) closeWhenDone(ctx context.Context) error {
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.drain)
	defer cancel()
	return r.store.Shutdown(ctx)
}

func (r *Reconciler[T]) newObject() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func (r *Reconciler[T]) newMetadata() *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(r.gvk)
	return obj
}

// Predicate passes the events of the shard's objects, except for changes of
// status, which would defeat every back-off.
func (r *Reconciler[T]) Predicate() predicate.Predicate {
	return predicate.And(
		predicate.NewPredicateFuncs(func(obj client.Object) bool { return r.shard.Owns(client.ObjectKeyFromObject(obj)) }),
		predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
			was, is := e.ObjectOld, e.ObjectNew
			return was.GetGeneration() != is.GetGeneration() || was.GetUID() != is.GetUID() ||
				!maps.Equal(was.GetAnnotations(), is.GetAnnotations()) || !maps.Equal(was.GetLabels(), is.GetLabels())
		}},
	)
}

// Source enqueues an object when its change in the background ends, and when a
// Secret that it uses changes. Give it to one controller.
func (r *Reconciler[T]) Source() source.Source { return r.source }

// Reconcile takes every step of a [Pass].
func (r *Reconciler[T]) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pass, err := r.Begin(ctx, req)
	if pass == nil {
		return reconcile.Result{}, err
	}
	if pass.Object().GetDeletionTimestamp() != nil {
		err = pass.Finalize(ctx)
	} else if err = pass.Converge(ctx); err == nil {
		err = pass.Publish(ctx)
	}
	return pass.Finish(ctx, err)
}
