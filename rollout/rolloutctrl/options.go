package rolloutctrl

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/kube"
)

// An Option configures the controller.
type Option func(*settings)

type settings struct {
	kube.Settings

	configNamespace string
	gate            GateFunc
	gateInterval    time.Duration
}

// WithConfigMap reads settings for all orchestrators from the ConfigMap named
// [rollout.ConfigMapName] in namespace, whenever it exists. By default no
// ConfigMap is read.
func WithConfigMap(namespace string) Option {
	return func(s *settings) { s.configNamespace = namespace }
}

// WithGate asks gate before each step of a rollout, and at least once per
// interval while one is under way. By default only [rollout.AnnotationGate] is
// heeded.
func WithGate(gate GateFunc, interval time.Duration) Option {
	return func(s *settings) { s.gate, s.gateInterval = gate, interval }
}

// WithWorkers sets how many orchestrators are reconciled at once. The default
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
	s := settings{Settings: kube.DefaultSettings()}
	for _, opt := range opts {
		opt(&s)
	}
	if s.gate != nil && s.gateInterval <= 0 {
		return s, fmt.Errorf("the gate's interval must be positive, not %s", s.gateInterval)
	}
	return s, s.Validate()
}
