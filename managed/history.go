package managed

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/metrics"
)

// history remembers how the last passes over each object ended: for the metrics, for
// back-off, and to tell when a pass is routine.
type history struct {
	passes   *prometheus.CounterVec
	byReason *prometheus.GaugeVec

	mu      sync.Mutex
	objects map[types.NamespacedName]lastPass
}

type lastPass struct {
	reason  string
	retries int
	// foundWork means that the pass did not end as Reconciled, or in a slow check.
	foundWork bool
	// settled is nil unless the pass left nothing to do.
	settled *settledPass
}

// settledPass is what a pass that left nothing to do had found when it began.
type settledPass struct {
	// object is the object's [revision].
	object string
	stored storedRecords
}

func newHistory(registerer prometheus.Registerer, kind string) (*history, error) {
	set, ofKind := metrics.Set{Registerer: registerer, Subsystem: "managed"}, prometheus.Labels{"kind": kind}
	h := &history{
		passes:   set.Counter("passes_total", "Passes over an object, by the reason that they gave its Synced condition.", "kind", "reason").MustCurryWith(ofKind),
		byReason: set.Gauge("objects", "This replica's objects, by the reason of their Synced condition.", "kind", "reason").MustCurryWith(ofKind),
		objects:  map[types.NamespacedName]lastPass{},
	}
	return h, set.Err
}

// add notes how a pass ended, and returns how many have called for a retry
// since the last success. The queue's own count would start anew whenever a slow
// change went to the background, and one that always fails would never be backed off.
func (h *history) add(object types.NamespacedName, v verdict, began settledPass) (retries int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.passes.WithLabelValues(v.reason).Inc()
	last, known := h.objects[object]
	if last.reason != v.reason {
		h.byReason.WithLabelValues(v.reason).Inc()
		if known {
			h.byReason.WithLabelValues(last.reason).Dec()
		}
	}
	switch {
	case v.retry:
		retries = last.retries + 1
	case v.reason != ReasonReconciled && v.reason != ReasonDrifted:
		retries = last.retries
	}
	last = lastPass{reason: v.reason, retries: retries, foundWork: v.reason != ReasonReconciled && !v.slowCheck}
	if v.reason == ReasonReconciled {
		last.settled = &began
	}
	h.objects[object] = last
	return retries
}

// routine returns what the last pass found under obj's name, if that pass left nothing to
// do and nobody has written to obj since it began. Otherwise it returns nil.
func (h *history) routine(obj client.Object) *storedRecords {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.objects[client.ObjectKeyFromObject(obj)].settled; last != nil && last.object == revision(obj) {
		return &last.stored
	}
	return nil
}

// foundWork reports whether the last pass over an object left something to do. Its status
// need not say so, since the write of that can fail.
func (h *history) foundWork(object types.NamespacedName) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.objects[object].foundWork
}

// unsettle keeps the next pass over an object from being routine.
func (h *history) unsettle(object types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last, known := h.objects[object]; known {
		last.settled = nil
		h.objects[object] = last
	}
}

func (h *history) forget(object types.NamespacedName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last, known := h.objects[object]; known {
		h.byReason.WithLabelValues(last.reason).Dec()
		delete(h.objects, object)
	}
}
