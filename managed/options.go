package managed

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kube"
)

// An Option configures a [Reconciler]. A nil Option is ignored.
type Option func(*settings)

type settings struct {
	kube.Settings

	storage    settle.Storage
	store      []settle.WorkspaceStoreOption
	shard      Shard
	namespaces []string
	asyncAfter time.Duration
	drain      time.Duration
	// hasWorkers means that Workers is known to be the number of passes at once.
	hasWorkers bool
}

// WithStoreOptions configures the reconciler's store, above all where it finds
// providers. By default it has the manager's logger, the reconciler's
// registerer and a grace period of 10 seconds, and nothing else.
func WithStoreOptions(opts ...settle.WorkspaceStoreOption) Option {
	return func(s *settings) { s.store = append(s.store, opts...) }
}

// WithStorage sets where records are kept. The default is a [SecretStorage] in
// the controller's namespace.
func WithStorage(storage settle.Storage) Option {
	return func(s *settings) { s.storage = storage }
}

// WithShard limits the reconciler to one shard. Give the manager that shard's
// [Shard.LeaseName]. By default it has every object.
func WithShard(shard Shard) Option {
	return func(s *settings) { s.shard = shard }
}

// WithNamespaces watches Secrets only in these namespaces and the controller's,
// to match a manager that is limited to them. The default is all namespaces.
func WithNamespaces(namespaces ...string) Option {
	return func(s *settings) { s.namespaces = append(s.namespaces, namespaces...) }
}

// WithResync sets how often a quiet object's resources are checked, give or take
// a tenth. It is also the longest that a retry waits. The default is 10 minutes.
func WithResync(period time.Duration) Option {
	return func(s *settings) { s.Resync = period }
}

// WithAsyncAfter sets how long a worker waits for a change before leaving it to
// the background. The default is 5 seconds.
func WithAsyncAfter(wait time.Duration) Option {
	return func(s *settings) { s.asyncAfter = wait }
}

// The drain, the grace period and the release of the Lease fit within the 30 seconds
// that a manager and a pod have to stop by default.
const (
	defaultDrain = 15 * time.Second
	defaultGrace = 10 * time.Second
)

// WithDrain sets how long running changes get to end when the manager stops,
// before they are cancelled. Their replies then get the store's grace period. The
// default is 15 seconds. If you raise either, raise the manager's GracefulShutdownTimeout
// and the pod's terminationGracePeriodSeconds too.
func WithDrain(wait time.Duration) Option {
	return func(s *settings) { s.drain = wait }
}

// defaultWorkers leaves one account as many as the other controllers have in all.
const defaultWorkers = 16

// WithWorkers sets how many objects [Setup]'s controller reconciles at once. Those
// that are calling one account get at most half. The default is 16. With a controller
// of your own, pass its number: by default its accounts have no such limit.
func WithWorkers(n int) Option {
	return func(s *settings) { s.Workers, s.hasWorkers = n, true }
}

// WithRegisterer sets where metrics are registered. The default is
// controller-runtime's registry, which the manager serves.
func WithRegisterer(r prometheus.Registerer) Option {
	return func(s *settings) { s.Registerer = r }
}

func newSettings(opts []Option) (settings, error) {
	s := settings{Settings: kube.DefaultSettings(), asyncAfter: 5 * time.Second, drain: defaultDrain}
	kube.Configure(&s, opts)
	return s, cmp.Or(s.Validate(), s.shard.validate())
}

// storageIn returns the storage of a controller in namespace.
func (s settings) storageIn(c client.Client, namespace string) settle.Storage {
	if s.storage == nil {
		return NewSecretStorage(c, namespace)
	}
	return s.storage
}
