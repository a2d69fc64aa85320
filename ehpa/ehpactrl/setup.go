package ehpactrl

import (
	"fmt"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/ehpa"
)

// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers,verbs=get;list;watch
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers/finalizers,verbs=update
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=substitutes;timeseriespredictions,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=autoscaling.settle.dev,resources=effectivehorizontalpodautoscalers/status;substitutes/status;timeseriespredictions/status,verbs=update
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=*,resources=*/scale,verbs=get;update
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Setup adds all four controllers to mgr, and package ehpa's types to its scheme.
func Setup(mgr manager.Manager, opts ...Option) error {
	for _, c := range []interface{ SetupWithManager(manager.Manager) error }{
		NewEffectiveHPAController(opts...),
		NewPredictionController(opts...),
		NewSubstituteController(opts...),
		NewHPAObserverController(opts...),
	} {
		if err := c.SetupWithManager(mgr); err != nil {
			return err
		}
	}
	return nil
}

// An Option configures the controllers.
type Option func(*settings)

type settings struct {
	config     ehpa.Config
	prometheus promv1.API
	registerer prometheus.Registerer
	clock      clock.PassiveClock
	resync     time.Duration
	workers    int
}

// WithPrometheus sets where history is read. Whoever may create an autoscaler
// can then run any query there. By default there is none: cron windows work,
// and an autoscaler that asks for a prediction is told why it has none.
func WithPrometheus(api promv1.API) Option {
	return func(s *settings) { s.prometheus = api }
}

// WithConfig sets how HPAs are built. By default they inherit no labels or
// annotations, and get the floor as their minReplicas.
func WithConfig(config ehpa.Config) Option {
	return func(s *settings) { s.config = config }
}

// WithRegisterer sets where metrics are registered. The default is
// controller-runtime's registry, which the manager serves.
func WithRegisterer(r prometheus.Registerer) Option {
	return func(s *settings) { s.registerer = r }
}

// WithClock sets the clock for windows and forecasts. The default is the real one.
func WithClock(c clock.PassiveClock) Option {
	return func(s *settings) { s.clock = c }
}

// WithResync sets how often each workload's scale is read, since a scale cannot
// be watched. The default is 15 seconds, as for an HPA.
func WithResync(period time.Duration) Option {
	return func(s *settings) { s.resync = period }
}

// WithWorkers sets how many objects each controller reconciles at once. The
// default is 4.
func WithWorkers(n int) Option {
	return func(s *settings) { s.workers = n }
}

func newSettings(opts []Option) settings {
	s := settings{registerer: ctrlmetrics.Registry, clock: clock.RealClock{}, resync: 15 * time.Second, workers: 4}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// prepare checks the settings, and readies mgr for a controller.
func (s settings) prepare(mgr manager.Manager) error {
	switch {
	case s.resync <= 0:
		return fmt.Errorf("the resync period must be positive, not %s", s.resync)
	case s.workers < 1:
		return fmt.Errorf("the number of workers must be at least 1, not %d", s.workers)
	}
	return ehpa.AddToScheme(mgr.GetScheme())
}

// controllerOptions keeps retries as frequent as resyncs. The usual backoff
// grows to a quarter of an hour, and would sleep through the start of a window.
func (s settings) controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: s.workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](retryDelay, s.resync),
	}
}

// retryDelay is how long a cache is given to catch up after a conflict.
const retryDelay = 200 * time.Millisecond
