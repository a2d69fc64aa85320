package spacectrl

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

// driftWatch wakes a set when someone changes one of its objects. The kinds are
// whatever the templates hold, so each is watched from its first use. The cache
// is its own, and holds only objects with a Space's label.
type driftWatch struct {
	cache      cache.Cache
	controller controller.Controller
	namespace  string // of the sets

	mu        sync.Mutex
	informers map[schema.GroupVersionKind]cache.Informer
}

func newDriftWatch(mgr manager.Manager, c controller.Controller, namespace string) (*driftWatch, error) {
	labelled, err := labels.Parse(space.LabelSpace)
	if err != nil {
		return nil, err
	}
	objects, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient:           mgr.GetHTTPClient(),
		Mapper:               mgr.GetRESTMapper(),
		DefaultLabelSelector: labelled,
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	w := &driftWatch{cache: objects, controller: c, namespace: namespace, informers: map[schema.GroupVersionKind]cache.Informer{}}
	return w, mgr.Add(objects)
}

// watch does not wait for the first list, which never comes for a kind that the
// controller may not list.
func (w *driftWatch) watch(ctx context.Context, gvk schema.GroupVersionKind) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.informers[gvk] != nil {
		return nil
	}
	informer, err := w.cache.GetInformer(ctx, kube.Unstructured(gvk), cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	toSet := func(_ context.Context, obj client.Object) []reconcile.Request {
		if name := obj.GetLabels()[space.LabelSpace]; name != "" {
			return requests(w.namespace, name)
		}
		return nil
	}
	// A quota's status changes with every Pod, and is no drift.
	contentChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !reflect.DeepEqual(content(e.ObjectOld.(*unstructured.Unstructured)), content(e.ObjectNew.(*unstructured.Unstructured)))
	}}
	err = w.controller.Watch(&source.Informer{Informer: informer, Handler: enqueueAt(priorityNormal, toSet), Predicates: []predicate.Predicate{contentChanged}})
	if err == nil {
		w.informers[gvk] = informer
	}
	return err
}

// cached returns an object of a watched kind, or nil if the
// cache cannot show it. It may only confirm that there is nothing to write.
func (w *driftWatch) cached(ctx context.Context, gvk schema.GroupVersionKind, id space.ObjectID) *unstructured.Unstructured {
	w.mu.Lock()
	informer := w.informers[gvk]
	w.mu.Unlock()
	obj := kube.Unstructured(gvk)
	if !informer.HasSynced() || w.cache.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, obj) != nil {
		return nil
	}
	return obj
}
