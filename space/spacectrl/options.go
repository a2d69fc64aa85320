package spacectrl

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// An Option configures the host or the member controller.
type Option func(*settings)

type settings struct {
	tierUpdateInterval time.Duration
	resync             time.Duration
	workers            int
	registerer         prometheus.Registerer
	metrics            collectors
}

// WithTierUpdateInterval sets the time between two Spaces when the host rolls
// out a change to a tier. The default is 2 seconds, and 0 updates all at once.
func WithTierUpdateInterval(interval time.Duration) Option {
	return func(s *settings) { s.tierUpdateInterval = interval }
}

// WithResync sets how often each Space or set is checked when nothing happens
// to it. The default is 10 minutes, and 0 means never.
func WithResync(period time.Duration) Option {
	return func(s *settings) { s.resync = period }
}

// WithWorkers sets how many Spaces or sets are reconciled at once. The default
// is 8.
func WithWorkers(n int) Option {
	return func(s *settings) { s.workers = n }
}

// WithRegisterer sets where metrics are registered. The default is
// controller-runtime's registry, which the manager serves.
func WithRegisterer(r prometheus.Registerer) Option {
	return func(s *settings) { s.registerer = r }
}

func newSettings(opts []Option) (settings, error) {
	s := settings{tierUpdateInterval: 2 * time.Second, resync: 10 * time.Minute, workers: 8, registerer: ctrlmetrics.Registry}
	for _, opt := range opts {
		opt(&s)
	}
	switch {
	case s.tierUpdateInterval < 0:
		return s, fmt.Errorf("the tier update interval is negative: %s", s.tierUpdateInterval)
	case s.resync < 0:
		return s, fmt.Errorf("the resync period is negative: %s", s.resync)
	case s.workers < 1:
		return s, fmt.Errorf("the number of workers must be at least 1, not %d", s.workers)
	}
	var err error
	s.metrics, err = newCollectors(s.registerer)
	return s, err
}
