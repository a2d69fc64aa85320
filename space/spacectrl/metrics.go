package spacectrl

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/metrics"
)

type collectors struct {
	reconciles   *prometheus.CounterVec
	setWrites    *prometheus.CounterVec
	objectWrites *prometheus.CounterVec
	waiting      prometheus.Gauge
	memberUp     *prometheus.GaugeVec
}

func newCollectors(r prometheus.Registerer) (collectors, error) {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: metrics.Namespace, Subsystem: "space", Name: name, Help: help}
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts(opts(name, help)), labels)
	}
	c := collectors{
		reconciles:   counter("reconciles_total", "Passes of each controller, by the reason of the Ready condition.", "controller", "reason"),
		setWrites:    counter("set_writes_total", "NSTemplateSets that the host wrote, by cause: create, access, tier or delete.", "cause"),
		objectWrites: counter("object_writes_total", "Objects that the member wrote, by action: apply or delete.", "action"),
		waiting:      prometheus.NewGauge(prometheus.GaugeOpts(opts("tier_updates_waiting", "Spaces in line for a change to their tier."))),
		memberUp:     prometheus.NewGaugeVec(prometheus.GaugeOpts(opts("member_up", "Whether the host reaches a member cluster.")), []string{"cluster"}),
	}
	err := errors.Join(
		metrics.Register(r, &c.reconciles),
		metrics.Register(r, &c.setWrites),
		metrics.Register(r, &c.objectWrites),
		metrics.Register(r, &c.waiting),
		metrics.Register(r, &c.memberUp),
	)
	return c, err
}
