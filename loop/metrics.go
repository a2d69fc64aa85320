package loop

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/metrics"
)

// instruments have no label for a configuration's name, which has no bound.
// Gauges are only added to, so that loops can share a registerer.
type instruments struct {
	passes, commands *prometheus.HistogramVec
	waits            prometheus.Observer
	running, drifted prometheus.Gauge
	configurations   *prometheus.GaugeVec
	listErrors       prometheus.Counter
}

func newInstruments(r prometheus.Registerer) (*instruments, error) {
	set := metrics.Set{Registerer: r, Subsystem: "loop"}
	seconds := prometheus.ExponentialBuckets(0.125, 2, 16) // to 68 minutes
	m := &instruments{
		passes:         set.Histogram("pass_duration_seconds", "Time taken by passes.", seconds, "outcome"),
		commands:       set.Histogram("cli_duration_seconds", "Time taken by CLI runs.", seconds, "command"),
		waits:          set.Histogram("wait_duration_seconds", "Time from when a pass was due until it started.", seconds).WithLabelValues(),
		running:        set.Gauge("running_clis", "CLI processes that are running.").WithLabelValues(),
		drifted:        set.Gauge("drifted_resources", "Resources with drift that is not repaired.").WithLabelValues(),
		configurations: set.Gauge("configurations", "Configurations, by the outcome of their last pass.", "outcome"),
		listErrors:     set.Counter("list_errors_total", "Failures to list the source.").WithLabelValues(),
	}
	return m, set.Err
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
