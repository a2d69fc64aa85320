package settle

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/metrics"
)

type storeMetrics struct {
	duration  *prometheus.HistogramVec
	failures  *prometheus.CounterVec
	processes *prometheus.GaugeVec
	restarts  *prometheus.CounterVec
}

func newMetrics(r prometheus.Registerer) (*storeMetrics, error) {
	set := metrics.Set{Registerer: r}
	seconds := prometheus.ExponentialBuckets(0.001, 4, 12) // to 70 minutes
	m := &storeMetrics{
		duration:  set.Histogram("operation_duration_seconds", "Time taken by operations, whether they succeeded or not.", seconds, "operation", "engine", "mode"),
		failures:  set.Counter("operation_failures_total", "Operations that ended with an error.", "operation", "engine"),
		processes: set.Gauge("running_processes", "CLI and provider processes that are running.", "type"),
		restarts:  set.Counter("provider_restarts_total", "Providers started in place of one that expired, crashed or was interrupted.", "reason"),
	}
	m.processes.WithLabelValues("cli")
	m.processes.WithLabelValues("provider")
	return m, set.Err
}
