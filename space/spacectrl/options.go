package spacectrl

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/kube"
)

// An Option configures the host or the member controller. A nil Option is ignored.
type Option func(*settings)

type settings struct {
	kube.Settings

	tierUpdateInterval time.Duration
	// requestTimeout is how long a cluster that has stopped answering can hold a
	// worker.
	requestTimeout time.Duration
	metrics        collectors
}

// WithTierUpdateInterval sets the least time between two Spaces when the host rolls
// out a change to a tier. The default is 2 seconds. With 0 it updates all at
// once, and so cannot stop at the first that fails.
func WithTierUpdateInterval(interval time.Duration) Option {
	return func(s *settings) { s.tierUpdateInterval = interval }
}

// WithResync sets how often each Space or set is checked when nothing happens
// to it. The default is 10 minutes.
func WithResync(period time.Duration) Option {
	return func(s *settings) { s.Resync = period }
}

// WithWorkers sets how many Spaces or sets are reconciled at once. The default
// is 8.
func WithWorkers(n int) Option {
	return func(s *settings) { s.Workers = n }
}

// WithRegisterer sets where metrics are registered. The default is
// controller-runtime's registry, which the manager serves.
func WithRegisterer(r prometheus.Registerer) Option {
	return func(s *settings) { s.Registerer = r }
}

func newSettings(opts []Option) (settings, error) {
	s := settings{Settings: kube.DefaultSettings(), tierUpdateInterval: 2 * time.Second, requestTimeout: 5 * time.Second}
	kube.Configure(&s, opts)
	if s.tierUpdateInterval < 0 {
		return s, fmt.Errorf("the tier update interval must not be negative, and is %s", s.tierUpdateInterval)
	}
	if err := s.Validate(); err != nil {
		return s, err
	}
	var err error
	s.metrics, err = newCollectors(s.Registerer)
	return s, err
}
