package ehpactrl

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// An HPA that is taken over stays the same object, so there is no moment with no
// HPA or with two, and Kubernetes keeps its memory of it. It gets no owner, which
// would have it deleted with the autoscaler or with the CRDs. All that is needed
// to hand it back is in one annotation on it, and the autoscaler needs no finalizer.
const loanAnnotation = "autoscaling.settle.dev/taken-over"

// handoverHold is how long an HPA that changes hands keeps the replicas that it
// had. That is time for a first forecast, and a default stabilization window.
const handoverHold = 5 * time.Minute

// A loan records that an autoscaler has taken an HPA over. It is the value of loanAnnotation.
type loan struct {
	// By is the autoscaler's name.
	By string `json:"by"`
	// Spec is the HPA's own.
	Spec autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec"`
	// Returned is set once the HPA has its spec back, but for the held replicas.
	Returned bool `json:"returned,omitempty"`
	// Replicas are held until HoldUntil.
	Replicas  int32       `json:"replicas"`
	HoldUntil metav1.Time `json:"holdUntil"`
}

// loanOf returns nil for an HPA that is not taken over.
func loanOf(hpa client.Object) *loan {
	var l loan
	if json.Unmarshal([]byte(hpa.GetAnnotations()[loanAnnotation]), &l) != nil || l.By == "" {
		return nil
	}
	return &l
}

func (l *loan) record(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	encoded, _ := json.Marshal(l) // an API type always encodes
	metav1.SetMetaDataAnnotation(&hpa.ObjectMeta, loanAnnotation, string(encoded))
}

// hold keeps a decision from taking pods away just after a takeover.
func (l *loan) hold(e *ehpa.EffectiveHorizontalPodAutoscaler, d *ehpa.Decision, now time.Time) {
	if replicas := min(l.Replicas, e.Spec.MaxReplicas); now.Before(l.HoldUntil.Time) && replicas > d.Floor && !d.Paused {
		d.Floor, d.Reason = replicas, "the replicas at the takeover, held until "+l.HoldUntil.UTC().Format(time.RFC3339)
		d.RequeueAfter = sooner(d.RequeueAfter, l.HoldUntil.Sub(now))
	}
}

// giveBack restores an HPA's own spec, with room for the replicas to be held.
func (l *loan) giveBack(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32, now time.Time) {
	l.Returned, l.Replicas, l.HoldUntil = true, replicas, metav1.NewTime(now.Add(handoverHold).Truncate(time.Second))
	hpa.Spec = *l.Spec.DeepCopy()
	hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas = new(max(ptr.Deref(l.Spec.MinReplicas, 1), replicas)), max(l.Spec.MaxReplicas, replicas)
	l.record(hpa)
}

// end restores the bounds of an HPA that was given back, unless its owner has set
// others since, and removes every trace of the autoscaler.
func (l *loan) end(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	if ptr.Deref(hpa.Spec.MinReplicas, 1) == l.Replicas {
		hpa.Spec.MinReplicas = l.Spec.MinReplicas
	}
	if hpa.Spec.MaxReplicas == l.Replicas {
		hpa.Spec.MaxReplicas = max(l.Spec.MaxReplicas, ptr.Deref(hpa.Spec.MinReplicas, 1))
	}
	maps.DeleteFunc(hpa.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, ehpa.GroupVersion.Group+"/") })
}

// borrower maps an HPA to the autoscaler that has taken it over, or had. That is
// how one whose autoscaler went while the controller was down is handed back.
func borrower(_ context.Context, hpa client.Object) []reconcile.Request {
	if l := loanOf(hpa); l != nil {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: hpa.GetNamespace(), Name: l.By}}}
	}
	return nil
}

// wants reports whether an autoscaler, which may be nil, asks for this HPA.
func wants(e *ehpa.EffectiveHorizontalPodAutoscaler, hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return e != nil && isAuto(e) && e.Spec.TakeOver == hpa.Name && sameWorkload(hpa.Spec.ScaleTargetRef, e.Spec.ScaleTargetRef)
}

// takeOver returns the HPA that the spec names, with its loan recorded but maybe
// not yet stored. It returns nil if there is no such HPA, as when it has been
// deleted, and the autoscaler then makes its own.
func (p *pass) takeOver(ctx context.Context, target *scale) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	e, hpa := p.e, &autoscalingv2.HorizontalPodAutoscaler{}
	if e.Spec.TakeOver == "" || !isAuto(e) {
		return nil, nil
	}
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.Spec.TakeOver}, hpa); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("get HorizontalPodAutoscaler %s: %w", e.Spec.TakeOver, err)
	}
	refuse := func(format string, args ...any) (*autoscalingv2.HorizontalPodAutoscaler, error) {
		return nil, fmt.Errorf("HorizontalPodAutoscaler %s %w, and cannot be taken over: %s", hpa.Name, errNotOwned, fmt.Sprintf(format, args...))
	}
	l, owner, replicas := loanOf(hpa), metav1.GetControllerOf(hpa), target.Spec.Replicas
	switch {
	case metav1.IsControlledBy(hpa, e):
		return nil, nil
	case owner != nil:
		return refuse("%s %s controls it", owner.Kind, owner.Name)
	case !wants(e, hpa):
		return refuse("it scales %s %s", hpa.Spec.ScaleTargetRef.Kind, hpa.Spec.ScaleTargetRef.Name)
	case l != nil && !l.Returned && l.By != e.Name:
		return refuse("the autoscaler %s has taken it over", l.By)
	case l != nil && !l.Returned:
		p.loan = l
		return hpa, nil
	case replicas > e.Spec.MaxReplicas:
		return refuse("%s has %d replicas, so raise maxReplicas", target, replicas)
	}
	own := hpa.DeepCopy()
	if l != nil {
		l.end(own)
	}
	p.loan = &loan{By: e.Name, Spec: own.Spec, Replicas: replicas, HoldUntil: metav1.NewTime(p.now.Add(handoverHold).Truncate(time.Second))}
	return hpa, nil
}

// handBack returns the HPAs that the named autoscaler has taken over and no longer
// wants. e is nil if the autoscaler is gone. The result says when to call again, if ever.
func (c *EffectiveHPAController) handBack(ctx context.Context, key client.ObjectKey, e *ehpa.EffectiveHorizontalPodAutoscaler, now time.Time) (wait time.Duration, err error) {
	var all autoscalingv2.HorizontalPodAutoscalerList
	if err := c.client.List(ctx, &all, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("list HPAs: %w", err)
	}
	for i := range all.Items {
		l := loanOf(&all.Items[i])
		if l == nil || l.By != key.Name || !l.Returned && wants(e, &all.Items[i]) {
			continue
		}
		hpa, first := all.Items[i].DeepCopy(), !l.Returned
		switch {
		case first:
			// The HPA's status can be a sync behind a floor that was just raised.
			replicas := withinBounds(hpa, hpa.Status.DesiredReplicas)
			if target, err := getScale(ctx, c.client, hpa.Namespace, hpa.Spec.ScaleTargetRef); err == nil {
				replicas = max(replicas, target.Spec.Replicas)
			}
			l.giveBack(hpa, replicas, now)
		case now.Before(l.HoldUntil.Time):
			wait = sooner(wait, l.HoldUntil.Sub(now))
			continue
		default:
			l.end(hpa)
		}
		if err := c.client.Update(ctx, hpa); err != nil {
			return 0, fmt.Errorf("hand back HorizontalPodAutoscaler %s: %w", hpa.Name, err)
		}
		if first {
			kube.Event(c.recorder, hpa, corev1.EventTypeNormal, "HandedBack",
				fmt.Sprintf("The autoscaler %s handed this HPA back. It keeps %d replicas until %s", l.By, l.Replicas, l.HoldUntil.UTC().Format(time.RFC3339)))
			wait = sooner(wait, handoverHold)
		}
	}
	return wait, nil
}
