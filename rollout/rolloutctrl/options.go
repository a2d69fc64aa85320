package rolloutctrl

import (
	"fmt"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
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
	prometheus      promv1.API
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

// WithPrometheus sets where the queries of an analysis run. Whoever may write a
// query can learn from the status what it returns, so config/rbac/rollout.yaml
// asks for a right of its own for that. By default there is no Prometheus, and an
// analysis with metrics is refused.
func WithPrometheus(api promv1.API) Option {
	return func(s *settings) { s.prometheus = api }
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
	kube.Configure(&s, opts)
	if s.gate != nil && s.gateInterval <= 0 {
		return s, fmt.Errorf("the gate's interval must be positive, not %s", s.gateInterval)
	}
	return s, s.Validate()
}
