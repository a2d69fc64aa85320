package spacectrl

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/space"
)

// throttle shares a Pacer among the workers, and wakes each Space in its turn.
type throttle struct {
	namespace string
	waiting   prometheus.Gauge

	mu    sync.Mutex
	pacer space.Pacer
	queue queue // nil until the controller starts
}

// Start makes the throttle a source of the controller.
func (t *throttle) Start(_ context.Context, q queue) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = q
	return nil
}

func (t *throttle) admit(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pacer.Admit(name, time.Now())
}

// passed ends a Space's pass, and sets the alarm for whichever is first in line.
func (t *throttle) passed(name string, keepPlace bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !keepPlace {
		t.pacer.Leave(name)
	}
	t.waiting.Set(float64(t.pacer.Waiting()))
	if next, due := t.pacer.Next(); next != "" && t.queue != nil {
		enqueue(t.queue, priorityNormal, time.Until(due), requests(t.namespace, next)...)
	}
}

// LastExecutedUpdate returns when a Space was last let through to a change in
// its tier, or the zero time.
func (r *Reconciler) LastExecutedUpdate() time.Time {
	r.throttle.mu.Lock()
	defer r.throttle.mu.Unlock()
	return r.throttle.pacer.Last()
}

// NextScheduledUpdate returns when the last Space now in line is due, which is
// when a tier update should end. With none in line it is LastExecutedUpdate.
func (r *Reconciler) NextScheduledUpdate() time.Time {
	r.throttle.mu.Lock()
	defer r.throttle.mu.Unlock()
	pacer := &r.throttle.pacer
	return pacer.Last().Add(time.Duration(pacer.Waiting()) * pacer.Interval)
}
