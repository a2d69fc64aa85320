package managed

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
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

	"github.com/settle/settle/internal/metrics"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// tracker is what a reconciler remembers of its objects between passes. None of
// it needs to outlive the process.
type tracker struct {
	passes *prometheus.CounterVec
	census *prometheus.GaugeVec

	mu      sync.Mutex
	queue   queue
	objects map[types.NamespacedName]*tracked
	// readers has the objects that use each Secret.
	readers map[types.NamespacedName]sets.Set[types.NamespacedName]
}

type tracked struct {
	reason   string
	failures int
	// secrets has those in use, and is true for the ones that this pass has read.
	secrets map[types.NamespacedName]bool
}

func newTracker(registerer prometheus.Registerer, kind string) (*tracker, error) {
	labels, fixed := []string{"reason"}, prometheus.Labels{"kind": kind}
	t := &tracker{
		passes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: metrics.Namespace, Subsystem: "managed", Name: "passes_total", ConstLabels: fixed,
			Help: "Passes over an object, by the reason that they gave its Synced condition.",
		}, labels),
		census: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Namespace: metrics.Namespace, Subsystem: "managed", Name: "objects", ConstLabels: fixed,
			Help: "This replica's objects, by the reason of their Synced condition.",
		}, labels),
		objects: map[types.NamespacedName]*tracked{},
		readers: map[types.NamespacedName]sets.Set[types.NamespacedName]{},
	}
	return t, errors.Join(metrics.Register(registerer, &t.passes), metrics.Register(registerer, &t.census))
}

// source watches Secrets in a cache of its own, which holds only their names.
// The manager's would hold every record, and hear of every write to one.
func (t *tracker) source(mgr manager.Manager, own string, namespaces []string) (source.Source, error) {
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
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	return trackerSource{source.Kind[client.Object](secrets, secret, handler.EnqueueRequestsFromMapFunc(t.readersOf)), t}, mgr.Add(secrets)
}

// trackerSource also hands its controller's queue to the tracker.
type trackerSource struct {
	source.SyncingSource
	tracker *tracker
}

func (s trackerSource) Start(ctx context.Context, q queue) error {
	s.tracker.mu.Lock()
	s.tracker.queue = q
	s.tracker.mu.Unlock()
	return s.SyncingSource.Start(ctx, q)
}

func (trackerSource) String() string { return "Secrets, and changes in the background" }

func (t *tracker) wake(object types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue != nil {
		t.queue.Add(reconcile.Request{NamespacedName: object})
	}
}

func (t *tracker) readersOf(_ context.Context, secret client.Object) (requests []reconcile.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for object := range t.readers[client.ObjectKeyFromObject(secret)] {
		requests = append(requests, reconcile.Request{NamespacedName: object})
	}
	return requests
}

func (t *tracker) entry(object types.NamespacedName) *tracked {
	if t.objects[object] == nil {
		t.objects[object] = &tracked{secrets: map[types.NamespacedName]bool{}}
	}
	return t.objects[object]
}

func (t *tracker) watch(object, secret types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entry(object).secrets[secret] = true
	if t.readers[secret] == nil {
		t.readers[secret] = sets.New[types.NamespacedName]()
	}
	t.readers[secret].Insert(object)
}

func (t *tracker) unwatch(object, secret types.NamespacedName) {
	if t.readers[secret].Delete(object).Len() == 0 {
		delete(t.readers, secret)
	}
}

// finish notes how a pass ended, and returns how many have failed since the last
// success. The queue's own count would start anew whenever a slow change went to
// the background, and one that always fails would never be backed off.
func (t *tracker) finish(object types.NamespacedName, v verdict) (failures int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(object)
	t.passes.WithLabelValues(v.reason).Inc()
	t.recount(entry, v.reason)
	if v.retry {
		entry.failures++
	} else if v.reason == reasonReconciled {
		entry.failures = 0
	}
	// A Secret that the pass did not get to cannot change how it ends.
	for secret, read := range maps.Clone(entry.secrets) {
		if entry.secrets[secret] = false; !read {
			delete(entry.secrets, secret)
			t.unwatch(object, secret)
		}
	}
	return entry.failures
}

func (t *tracker) recount(entry *tracked, reason string) {
	if entry.reason == reason {
		return
	}
	if entry.reason != "" {
		t.census.WithLabelValues(entry.reason).Dec()
	}
	if entry.reason = reason; reason != "" {
		t.census.WithLabelValues(reason).Inc()
	}
}

func (t *tracker) forget(object types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.entry(object)
	t.recount(entry, "")
	for secret := range entry.secrets {
		t.unwatch(object, secret)
	}
	delete(t.objects, object)
}
