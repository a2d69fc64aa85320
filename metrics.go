package settle

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/metrics"
)

type storeMetrics struct {
	duration  *prometheus.HistogramVec
	failures  *prometheus.CounterVec
	processes *prometheus.GaugeVec
	restarts  *prometheus.CounterVec
}

func newMetrics() *storeMetrics {
	m := &storeMetrics{
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: metrics.Namespace, Name: "operation_duration_seconds",
			Help:    "How long workspace operations took, whether they succeeded or not.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 12), // to 70 minutes
		}, []string{"operation", "engine", "mode"}),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: metrics.Namespace, Name: "operation_failures_total",
			Help: "Workspace operations that ended with an error.",
		}, []string{"operation", "engine"}),
		processes: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Namespace: metrics.Namespace, Name: "running_processes",
			Help: "The CLI and provider processes that settle has started and that still run.",
		}, []string{"type"}),
		restarts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: metrics.Namespace, Name: "provider_restarts_total",
			Help: "Providers that were started in place of one that expired, crashed or was interrupted.",
		}, []string{"reason"}),
	}
	m.processes.WithLabelValues("cli")
	m.processes.WithLabelValues("provider")
	return m
}

func (m *storeMetrics) register(r prometheus.Registerer) error {
	return errors.Join(
		metrics.Register(r, &m.duration), metrics.Register(r, &m.failures),
		metrics.Register(r, &m.processes), metrics.Register(r, &m.restarts),
	)
}
