package managed

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/metrics"
)

// tally counts how passes end, for metrics and for back-off.
type tally struct {
	passes *prometheus.CounterVec
	census *prometheus.GaugeVec

	mu      sync.Mutex
	objects map[types.NamespacedName]standing
}

type standing struct {
	reason  string
	retries int
}

func newTally(registerer prometheus.Registerer, kind string) (*tally, error) {
	set, ofKind := metrics.Set{Registerer: registerer, Subsystem: "managed"}, prometheus.Labels{"kind": kind}
	t := &tally{
		passes:  set.Counter("passes_total", "Passes over an object, by the reason that they gave its Synced condition.", "kind", "reason").MustCurryWith(ofKind),
		census:  set.Gauge("objects", "This replica's objects, by the reason of their Synced condition.", "kind", "reason").MustCurryWith(ofKind),
		objects: map[types.NamespacedName]standing{},
	}
	return t, set.Err
}

// count notes how a pass ended, and returns how many have called for a retry
// since the last success. The queue's own count would start anew whenever a slow
// change went to the background, and one that always fails would never be backed off.
func (t *tally) count(object types.NamespacedName, v verdict) (retries int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passes.WithLabelValues(v.reason).Inc()
	last, known := t.objects[object]
	if last.reason != v.reason {
		t.census.WithLabelValues(v.reason).Inc()
		if known {
			t.census.WithLabelValues(last.reason).Dec()
		}
	}
	switch {
	case v.retry:
		retries = last.retries + 1
	case v.reason != ReasonReconciled && v.reason != ReasonDrifted:
		retries = last.retries
	}
	t.objects[object] = standing{v.reason, retries}
	return retries
}

func (t *tally) forget(object types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, known := t.objects[object]; known {
		t.census.WithLabelValues(last.reason).Dec()
		delete(t.objects, object)
	}
}
