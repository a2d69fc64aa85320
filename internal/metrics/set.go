package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// Set makes and registers the metrics named settle_SUBSYSTEM_NAME. They work
// even if that fails, so Err is checked once, after the last.
type Set struct {
	Registerer prometheus.Registerer
	Subsystem  string
	Err        error
}

// Counter returns a counter with labels.
func (s *Set) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: Namespace, Subsystem: s.Subsystem, Name: name, Help: help}, labels)
	s.Err = errors.Join(s.Err, Register(s.Registerer, &c))
	return c
}

// Gauge returns a gauge with labels.
func (s *Set) Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: Namespace, Subsystem: s.Subsystem, Name: name, Help: help}, labels)
	s.Err = errors.Join(s.Err, Register(s.Registerer, &g))
	return g
}
