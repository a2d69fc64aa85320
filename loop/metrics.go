package loop

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/metrics"
)

// instruments have no label for a configuration's name, which has no bound.
// Gauges are only added to, so that loops can share a registerer.
type instruments struct {
	passes, commands *prometheus.HistogramVec
	waits            prometheus.Histogram
	running, drifted prometheus.Gauge
	configurations   *prometheus.GaugeVec
	listErrors       prometheus.Counter
}

func newInstruments(r prometheus.Registerer) (*instruments, error) {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: metrics.Namespace, Subsystem: "loop", Name: name, Help: help}
	}
	seconds := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{
			Namespace: metrics.Namespace, Subsystem: "loop", Name: name, Help: help,
			Buckets: prometheus.ExponentialBuckets(0.125, 2, 16),
		}
	}
	m := &instruments{
		passes:   prometheus.NewHistogramVec(seconds("pass_duration_seconds", "Time taken by passes."), []string{"outcome"}),
		commands: prometheus.NewHistogramVec(seconds("cli_duration_seconds", "Time taken by CLI runs."), []string{"command"}),
		waits:    prometheus.NewHistogram(seconds("wait_duration_seconds", "Time from when a pass was due until it started.")),
		running:  prometheus.NewGauge(prometheus.GaugeOpts(opts("running_clis", "CLI processes that are running."))),
		drifted:  prometheus.NewGauge(prometheus.GaugeOpts(opts("drifted_resources", "Resources with drift that is not repaired."))),
		configurations: prometheus.NewGaugeVec(
			prometheus.GaugeOpts(opts("configurations", "Configurations, by the outcome of their last pass.")), []string{"outcome"}),
		listErrors: prometheus.NewCounter(prometheus.CounterOpts(opts("list_errors_total", "Failures to list the source."))),
	}
	return m, errors.Join(
		metrics.Register(r, &m.passes), metrics.Register(r, &m.commands), metrics.Register(r, &m.waits),
		metrics.Register(r, &m.running), metrics.Register(r, &m.drifted),
		metrics.Register(r, &m.configurations), metrics.Register(r, &m.listErrors),
	)
}

func (m *instruments) process(command string) (ended func()) {
	start := time.Now()
	m.running.Inc()
	return func() {
		m.running.Dec()
		m.commands.WithLabelValues(command).Observe(time.Since(start).Seconds())
	}
}

// count adds a configuration's latest result to the gauges, or with a sign of
// -1, takes it off again.
func (m *instruments) count(result Result, sign float64) {
	if result.Outcome == "" {
		return
	}
	m.configurations.WithLabelValues(string(result.Outcome)).Add(sign)
	if result.Outcome != OutcomeApplied {
		m.drifted.Add(sign * float64(len(result.Drift)))
	}
}
