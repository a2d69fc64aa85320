// Package metrics registers collectors on a caller's registerer.
package metrics

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

// namespace prefixes the name of every metric.
const namespace = "settle"

// register registers *c. If an equal collector is already registered, *c
// becomes that one, so that several stores or controllers can share a
// registerer. A nil registerer leaves *c working but unobserved.
func register[C prometheus.Collector](r prometheus.Registerer, c *C) error {
	if r == nil {
		return nil
	}
	err := r.Register(*c)
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if existing, ok := taken.ExistingCollector.(C); ok {
			*c = existing
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	return nil
}

// Set makes and registers the metrics named settle_SUBSYSTEM_NAME. They work
// even if that fails, so Err is checked once, after the last.
type Set struct {
	Registerer prometheus.Registerer
	Subsystem  string
	Err        error
}

// Counter returns a counter with labels.
func (s *Set) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Subsystem: s.Subsystem, Name: name, Help: help}, labels)
	s.Err = errors.Join(s.Err, register(s.Registerer, &c))
	return c
}

// Histogram returns a histogram with labels.
func (s *Set) Histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Subsystem: s.Subsystem, Name: name, Help: help, Buckets: buckets}, labels)
	s.Err = errors.Join(s.Err, register(s.Registerer, &h))
	return h
}

// Gauge returns a gauge with labels.
func (s *Set) Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	g := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Subsystem: s.Subsystem, Name: name, Help: help}, labels)
	s.Err = errors.Join(s.Err, register(s.Registerer, &g))
	return g
}
