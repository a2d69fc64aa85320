package managed

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watcher is the source that enqueues an object when it is woken, and when a
// Secret that it uses changes.
type watcher struct {
	source.SyncingSource

	mu    sync.Mutex
	queue queue
	// secrets has those that each object uses, and is true for the ones that it
	// has read since the last sweep. readers is the reverse.
	secrets map[types.NamespacedName]map[types.NamespacedName]bool
	readers map[types.NamespacedName]sets.Set[types.NamespacedName]
}

// newWatcher watches Secrets in a cache of its own, which holds only their names.
// The manager's would hold every record, and hear of every write to one.
func newWatcher(mgr manager.Manager, own string, namespaces []string) (*watcher, error) {
	options := cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
		DefaultFieldSelector: fields.OneTermNotEqualSelector("type", string(recordType)),
		DefaultTransform: func(obj any) (any, error) {
			if secret, ok := obj.(*metav1.PartialObjectMetadata); ok {
				// kubectl apply keeps a copy of the data in an annotation.
				secret.Annotations, secret.Labels, secret.ManagedFields, secret.OwnerReferences = nil, nil, nil, nil
			}
			return obj, nil
		},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{own: {}}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	secrets, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	w := &watcher{
		secrets: map[types.NamespacedName]map[types.NamespacedName]bool{},
		readers: map[types.NamespacedName]sets.Set[types.NamespacedName]{},
	}
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	w.SyncingSource = source.Kind[client.Object](secrets, secret, handler.EnqueueRequestsFromMapFunc(w.readersOf))
	return w, mgr.Add(earlyCache{secrets})
}

// earlyCache is started with the manager's own cache. One of several namespaces
// would otherwise wait for the Lease, and a standby that warms up would time out.
type earlyCache struct{ cache.Cache }

func (c earlyCache) GetCache() cache.Cache { return c.Cache }

func (w *watcher) Start(ctx context.Context, q queue) error {
	w.mu.Lock()
	w.queue = q
	w.mu.Unlock()
	return w.SyncingSource.Start(ctx, q)
}

func (*watcher) String() string { return "Secrets, and changes in the background" }

func (w *watcher) wake(object types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		w.queue.Add(reconcile.Request{NamespacedName: object})
	}
}

func (w *watcher) readersOf(_ context.Context, secret client.Object) (requests []reconcile.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for object := range w.readers[client.ObjectKeyFromObject(secret)] {
		requests = append(requests, reconcile.Request{NamespacedName: object})
	}
	return requests
}

func (w *watcher) watch(object, secret types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.secrets[object] == nil {
		w.secrets[object] = map[types.NamespacedName]bool{}
	}
	if w.readers[secret] == nil {
		w.readers[secret] = sets.New[types.NamespacedName]()
	}
	w.secrets[object][secret] = true
	w.readers[secret].Insert(object)
}

// sweep ends a pass. A Secret that it did not get to cannot change how it ends.
func (w *watcher) sweep(object types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for secret, read := range w.secrets[object] {
		if w.secrets[object][secret] = false; !read {
			w.unwatch(object, secret)
		}
	}
}

func (w *watcher) forget(object types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for secret := range w.secrets[object] {
		w.unwatch(object, secret)
	}
	delete(w.secrets, object)
}

func (w *watcher) unwatch(object, secret types.NamespacedName) {
	delete(w.secrets[object], secret)
	if w.readers[secret].Delete(object).Len() == 0 {
		delete(w.readers, secret)
	}
}
