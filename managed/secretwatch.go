package managed

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/kube"
)

// A secretWatch knows the [revision] of each Secret that the controller may read, records
// included, and keeps the last copy that was read of each that an object depends on.
type secretWatch struct {
	// cache holds only names and versions. The manager's own would hold every record whole.
	cache cache.Cache
	// home is the namespace in which records are watched. If the storage is elsewhere, the
	// watch confirms none of its versions.
	home    string
	started atomic.Bool

	mu sync.Mutex
	// pulses has one for each of the cache's informers, once they have been started.
	pulses []*pulse
	copies map[types.NamespacedName]*corev1.Secret
}

// newSecretWatch watches the controller's namespace, home, and the others, which are all if
// none is named.
func newSecretWatch(mgr manager.Manager, home string, others []string) (*secretWatch, error) {
	if len(others) == 0 {
		others = []string{cache.AllNamespaces}
	}
	namespaces := map[string]cache.Config{}
	for _, namespace := range others {
		namespaces[namespace] = cache.Config{FieldSelector: fields.OneTermNotEqualSelector("type", string(recordType))}
	}
	namespaces[home] = cache.Config{}
	w := &secretWatch{home: home, copies: map[types.NamespacedName]*corev1.Secret{}}
	var err error
	w.cache, err = cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(), DefaultNamespaces: namespaces,
		NewInformer: w.newInformer,
		DefaultTransform: func(obj any) (any, error) {
			if secret, ok := obj.(*metav1.PartialObjectMetadata); ok {
				// kubectl apply keeps a copy of the data in an annotation.
				secret.Annotations, secret.Labels, secret.ManagedFields, secret.OwnerReferences = nil, nil, nil, nil
			}
			return obj, nil
		},
	})
	if err != nil {
		return nil, err
	}
	return w, mgr.Add(earlyCache{w.cache})
}

func (w *secretWatch) newInformer(source toolscache.ListerWatcher, sample runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	informer := toolscache.NewSharedIndexInformer(source, sample, resync, indexers)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pulses = append(w.pulses, &pulse{informer: informer})
	return informer
}

// longestSilence is how long a watch is believed that has heard nothing, not even the
// bookmark that an API server sends every minute.
const longestSilence = 5 * time.Minute

// A pulse tells an informer that has stalled from one whose Secrets have not changed.
type pulse struct {
	informer interface {
		HasSynced() bool
		LastSyncResourceVersion() string
	}
	// heard is the last resourceVersion, and since is when that was first noticed.
	heard string
	since time.Time
}

func (p *pulse) isAlive() bool {
	if heard := p.informer.LastSyncResourceVersion(); heard != p.heard {
		p.heard, p.since = heard, time.Now()
	}
	return p.informer.HasSynced() && time.Since(p.since) < longestSilence
}

// isAlive reports whether the watch has filled its cache, and has not stalled. It starts the
// watch if need be, and does not wait for it. A pass asks once, before it relies on the watch.
func (w *secretWatch) isAlive(ctx context.Context) bool {
	if !w.started.Load() {
		if _, err := w.cache.GetInformer(ctx, secretMetadata(), cache.BlockUntilSynced(false)); err != nil {
			return false
		}
		w.started.Store(true)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return !slices.ContainsFunc(w.pulses, func(p *pulse) bool { return !p.isAlive() })
}

// earlyCache is started with the manager's own cache. One of several namespaces
// would otherwise wait for the Lease, and a standby that warms up would time out.
type earlyCache struct{ cache.Cache }

func (c earlyCache) GetCache() cache.Cache { return c.Cache }

func secretMetadata() *metav1.PartialObjectMetadata {
	return kube.Metadata(secretKind.WithVersion("v1"))
}

// record returns the name of the Secret that a [SecretStorage] at home has for a key.
func (w *secretWatch) record(key string) types.NamespacedName {
	return types.NamespacedName{Namespace: w.home, Name: recordName(key)}
}

// revision returns the last one that the watch heard of a Secret, or "" if there is no such
// Secret. It would block on a watch that has never been alive.
func (w *secretWatch) revision(ctx context.Context, name types.NamespacedName) (_ string, known bool) {
	secret := secretMetadata()
	if err := w.cache.Get(ctx, name, secret); err != nil {
		return "", apierrors.IsNotFound(err)
	}
	return revision(secret), true
}

// has reports whether the watch knows a Secret by this revision.
func (w *secretWatch) has(ctx context.Context, name types.NamespacedName, revision string) bool {
	watched, _ := w.revision(ctx, name)
	return watched != "" && watched == revision
}

// lacks reports whether the watch knows that there is no such Secret.
func (w *secretWatch) lacks(ctx context.Context, name types.NamespacedName) bool {
	watched, known := w.revision(ctx, name)
	return known && watched == ""
}

// keep has copyOf return secret from now on.
func (w *secretWatch) keep(name types.NamespacedName, secret *corev1.Secret) {
	kept := secret.DeepCopy()
	kept.ManagedFields = nil // an update with none leaves them as they are
	w.mu.Lock()
	defer w.mu.Unlock()
	w.copies[name] = kept
}

// copyOf returns nil if no copy is kept. The caller must not change it.
func (w *secretWatch) copyOf(name types.NamespacedName) *corev1.Secret {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.copies[name]
}

func (w *secretWatch) drop(name types.NamespacedName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.copies, name)
}
