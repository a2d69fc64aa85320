package ehpactrl

import (
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// An Option configures the controllers.
type Option func(*settings)

type settings struct {
	kube.Settings

	config     ehpa.Config
	prometheus promv1.API
	clock      clock.PassiveClock
}

// WithPrometheus sets where history is read. Whoever may create a
// TimeSeriesPrediction can then run any query there. So can whoever may create an
// autoscaler, without the admission policy in config/rbac/ehpa.yaml. By default
// there is none: cron windows work, and an autoscaler that asks for a prediction
// is told why it has none.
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
	return func(s *settings) { s.Registerer = r }
}

// WithClock sets the clock for windows and forecasts. The default is the real one.
func WithClock(c clock.PassiveClock) Option {
	return func(s *settings) { s.clock = c }
}

// WithResync sets how often each workload's scale is read, since a scale cannot
// be watched. The default is 15 seconds, as for an HPA.
func WithResync(period time.Duration) Option {
	return func(s *settings) { s.Resync = period }
}

// WithWorkers sets how many objects each controller reconciles at once. The
// default is 8.
func WithWorkers(n int) Option {
	return func(s *settings) { s.Workers = n }
}

func newSettings(opts []Option) settings {
	s := settings{Settings: kube.DefaultSettings(), clock: clock.RealClock{}}
	s.Resync = 15 * time.Second
	kube.Configure(&s, opts)
	return s
}
