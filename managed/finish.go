package managed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/kube"
)

// firstRetry is doubled with each further failure, up to the resync period.
const firstRetry = time.Second

// finish records how the pass ended, in the status if that has changed and in
// events, and returns what Reconcile should.
func (p *Pass[T]) finish(ctx context.Context, err error) (reconcile.Result, error) {
	p.announceChanges()
	switch {
	case p.released:
		p.r.forget(p.name)
		return reconcile.Result{}, err
	case errors.Is(err, errOutdated), errors.Is(ctx.Err(), context.Canceled):
		return reconcile.Result{RequeueAfter: firstRetry}, nil
	}

	v := p.judge(err)
	changed := p.setConditions(v)
	retries := p.r.tally.count(p.name, v)
	p.r.watcher.sweep(p.name)
	if err != nil && v.warning && (changed || v.retry) {
		log.FromContext(ctx).Error(err, "cannot reconcile", "reason", v.reason)
	}
	if err := p.saveStatus(ctx); errors.Is(err, errOutdated) {
		return reconcile.Result{RequeueAfter: firstRetry}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if changed && v.warning {
		kube.Event(p.r.recorder, p.obj, corev1.EventTypeWarning, v.reason, v.message)
	} else if changed {
		kube.Event(p.r.recorder, p.obj, corev1.EventTypeNormal, v.reason, v.message)
	}
	return p.next(v, retries), nil
}

// next says when the next pass is due, if nothing brings it forward.
func (p *Pass[T]) next(v verdict, retries int) reconcile.Result {
	// A requeue keeps its priority unless it is given one, and a person's edit
	// should not wait behind thousands of routine checks.
	wait, priority := p.r.settings.Resync, handler.LowPriority
	if v.retry {
		wait, priority = min(wait, firstRetry<<min(retries-1, 20)), 0
	} else if !v.notBefore.IsZero() {
		wait = min(wait, max(time.Until(v.notBefore), firstRetry))
	}
	// Jitter spreads out objects that were made, or have failed, together.
	return reconcile.Result{RequeueAfter: wait - wait/10 + rand.N(wait/5+1), Priority: &priority}
}

// announceChanges sends one event for them all: the recorder would fold several
// with the same reason into the first.
func (p *Pass[T]) announceChanges() {
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(p.changes)) {
		parts = append(parts, fmt.Sprintf("%s: %s", action, strings.Join(p.changes[action], ", ")))
	}
	if len(parts) > 0 {
		kube.Event(p.r.recorder, p.obj, corev1.EventTypeNormal, "Changed", strings.Join(parts, "; "))
	}
}
