package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kube"
)

// firstRetry is doubled with each further failure, up to the resync period.
const firstRetry = time.Second

// Finish records how the pass ended, in the status if that has changed and in
// events, and returns what Reconcile should. err is shown in the conditions, so
// it must hold no secret. It is not returned: the result has its back-off.
func (p *Pass[T]) Finish(ctx context.Context, err error) (reconcile.Result, error) {
	p.announceChanges()
	switch {
	case p.released:
		p.r.tracker.forget(p.name)
		return reconcile.Result{}, err
	case errors.Is(err, errOutdated), errors.Is(err, settle.ErrClosed), ctx.Err() != nil:
		return reconcile.Result{RequeueAfter: firstRetry}, nil
	}

	v := p.judge(err)
	changed := p.setConditions(v)
	failures := p.r.tracker.finish(p.name, v)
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

	wait := p.r.resync
	if v.retry {
		wait = min(wait, firstRetry<<min(failures-1, 20))
	} else if !v.notBefore.IsZero() {
		wait = min(wait, max(time.Until(v.notBefore), firstRetry))
	}
	// Jitter spreads out objects that were made, or have failed, together.
	return reconcile.Result{RequeueAfter: wait - wait/10 + rand.N(wait/5+1)}, nil
}

// setConditions reports whether Synced has changed.
func (p *Pass[T]) setConditions(v verdict) bool {
	synced := v.reason == reasonReconciled
	ready, keep := synced, false
	switch {
	case v.reason == reasonPaused:
		keep = meta.FindStatusCondition(p.status.Conditions, ConditionReady) != nil
	case v.reason == reasonDrifted:
		ready = !slices.ContainsFunc(p.status.Resources, func(r ResourceStatus) bool { return r.State == StateMissing })
	case v.retry:
		// Failing to look says nothing against what was last seen.
		keep = p.holds(ConditionReady) && !slices.ContainsFunc(p.outcomes, func(o settle.Outcome) bool { return !o.Plan.UpToDate() })
	}
	if v.reason != reasonPaused {
		p.status.ObservedGeneration = p.generation
	}
	if !keep {
		kube.SetCondition(&p.status.Conditions, p.obj, ConditionReady, ready, v.reason, v.message)
	}
	return kube.SetCondition(&p.status.Conditions, p.obj, ConditionSynced, synced, v.reason, v.message)
}

// holds reports whether a condition is true of the present spec.
func (p *Pass[T]) holds(conditionType string) bool {
	c := kube.CurrentCondition(p.status.Conditions, p.obj, conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}

// note puts the outcomes in the status. ensured has the result for each resource
// that was asked for, and the others were being pruned.
func (p *Pass[T]) note(ensured map[string]error, passErr error) {
	failure, _ := errors.AsType[*settle.Error](passErr)
	for _, outcome := range p.outcomes {
		key := p.memberOf(outcome.Plan.Key)
		err, wanted := ensured[key]
		if !wanted && failure != nil && failure.Key == outcome.Plan.Key {
			err = passErr
		}
		if key == "" {
			continue
		}
		resource := p.status.resource(key)
		resource.Type = cmp.Or(outcome.Plan.Type, resource.Type)
		resource.ID = cmp.Or(outcome.Attributes.ID(), resource.ID)
		resource.State = stateOf(outcome, err, wanted, p.spec.ObserveOnly)
		if err != nil || p.spec.ObserveOnly {
			continue
		}
		if resource.Recorded = true; !wanted {
			p.status.drop(func(other string) bool { return other == key })
		}
		if outcome.Action != settle.ActionNone {
			p.changes[outcome.Action] = append(p.changes[outcome.Action], key)
		}
	}
	if passErr == nil && !p.spec.ObserveOnly {
		p.status.drop(func(key string) bool {
			_, wanted := ensured[key]
			return !wanted
		})
	}
}

func stateOf(outcome settle.Outcome, err error, wanted, observeOnly bool) ResourceState {
	waiting := errors.Is(err, settle.ErrPending) || errors.Is(err, settle.ErrBusy)
	switch {
	case waiting && wanted:
		return StatePending
	case waiting:
		return StateDeleting
	case err != nil:
		return StateFailed
	case !observeOnly || outcome.Plan.UpToDate():
		return StateReady
	case outcome.Plan.Action == settle.ActionCreate:
		return StateMissing
	}
	return StateDrifted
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
