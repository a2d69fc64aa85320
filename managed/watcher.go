package managed

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/settle/settle/internal/kube"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watcher is the source that enqueues an object when it is woken, and when a
// Secret or another object that it has read changes.
type watcher struct {
	source.SyncingSource

	// objects is the manager's cache, in which objects that are referred to are watched.
	objects cache.Informers
	secrets *secretWatch

	mu    sync.Mutex
	queue queue
	// inputs has what each object depends on, and is true for what it has read since the
	// last sweep. readers is the reverse.
	inputs  map[types.NamespacedName]map[objectID]bool
	readers map[objectID]sets.Set[types.NamespacedName]
	// followed are the kinds that are watched besides Secrets.
	followed sets.Set[schema.GroupKind]
}

func newWatcher(objects cache.Informers, secrets *secretWatch) *watcher {
	w := &watcher{
		objects: objects, secrets: secrets, followed: sets.New[schema.GroupKind](),
		inputs: map[types.NamespacedName]map[objectID]bool{}, readers: map[objectID]sets.Set[types.NamespacedName]{},
	}
	w.SyncingSource = source.Kind[client.Object](secrets.cache, secretMetadata(), w.wakeReaders(secretKind))
	return w
}

func (w *watcher) Start(ctx context.Context, q queue) error {
	w.mu.Lock()
	w.queue = q
	w.mu.Unlock()
	return w.SyncingSource.Start(ctx, q)
}

func (*watcher) String() string { return "Secrets, references, and changes in the background" }

// wake enqueues an object. Unless that is urgent, it takes its place among the routine checks.
func (w *watcher) wake(object types.NamespacedName, urgent bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	request := reconcile.Request{NamespacedName: object}
	if ranked, ok := w.queue.(priorityqueue.PriorityQueue[reconcile.Request]); ok && !urgent {
		ranked.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, request)
	} else if w.queue != nil {
		w.queue.Add(request)
	}
}

// wakeReaders enqueues the readers of each object of a kind that changes.
func (w *watcher) wakeReaders(kind schema.GroupKind) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, changed client.Object) (requests []reconcile.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for object := range w.readers[objectID{kind, client.ObjectKeyFromObject(changed)}] {
			requests = append(requests, reconcile.Request{NamespacedName: object})
		}
		return requests
	})
}

// follow begins to watch the metadata of sample's kind, unless it has already. A new watch
// reports every object, so it may begin after a read. It should, since one that is not
// allowed would keep the manager's cache from ever being in sync.
func (w *watcher) follow(ctx context.Context, c client.Client, sample client.Object) error {
	gvk, err := c.GroupVersionKindFor(sample)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || w.queue == nil || w.followed.Has(gvk.GroupKind()) {
		return err
	}
	informer, err := w.objects.GetInformer(ctx, kube.Metadata(gvk), cache.BlockUntilSynced(false))
	if err == nil {
		// The watch outlives the pass, and ends with the manager's cache.
		err = (&source.Informer{Informer: informer, Handler: w.wakeReaders(gvk.GroupKind())}).Start(context.Background(), w.queue)
	}
	if err != nil {
		return fmt.Errorf("watch %s: %w", gvk.GroupKind(), err)
	}
	w.followed.Insert(gvk.GroupKind())
	return nil
}

// watch has object woken when input changes.
func (w *watcher) watch(object types.NamespacedName, input objectID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inputs[object] == nil {
		w.inputs[object] = map[objectID]bool{}
	}
	if w.readers[input] == nil {
		w.readers[input] = sets.New[types.NamespacedName]()
	}
	w.inputs[object][input] = true
	w.readers[input].Insert(object)
}

// sweep ends a pass. An input that it did not get to cannot change how it ends.
func (w *watcher) sweep(object types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for input, read := range w.inputs[object] {
		if w.inputs[object][input] = false; !read {
			w.unwatch(object, input)
		}
	}
}

func (w *watcher) forget(object types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for input := range w.inputs[object] {
		w.unwatch(object, input)
	}
	delete(w.inputs, object)
}

func (w *watcher) unwatch(object types.NamespacedName, input objectID) {
	delete(w.inputs[object], input)
	if w.readers[input].Delete(object).Len() == 0 {
		if delete(w.readers, input); input.kind == secretKind {
			w.secrets.drop(input.name)
		}
	}
}
