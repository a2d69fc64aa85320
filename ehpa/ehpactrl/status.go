package ehpactrl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// observeReplicas records the real workload's count.
func (p *pass) observeReplicas(replicas int32) {
	status := &p.e.Status
	if status.CurrentReplicas != nil && *status.CurrentReplicas != replicas {
		status.LastScaleTime = &metav1.Time{Time: p.now}
	}
	status.CurrentReplicas = &replicas
}

// observeHPA copies what the autoscaler's HPA says, or clears it if hpa is nil.
func (p *pass) observeHPA(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	status := &p.e.Status
	var conditions []autoscalingv2.HorizontalPodAutoscalerCondition
	switch {
	case hpa == nil:
		status.ExpectReplicas = nil
	case status.Floor != nil && *status.Floor == 0:
		status.ExpectReplicas, conditions = new(int32(0)), hpa.Status.Conditions
	default:
		// An HPA that has never had its metrics desires 0, and still keeps its bounds.
		status.ExpectReplicas, conditions = new(withinBounds(hpa, hpa.Status.DesiredReplicas)), hpa.Status.Conditions
	}
	for _, t := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive, autoscalingv2.ScalingLimited} {
		i := slices.IndexFunc(conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == t })
		if i < 0 || conditions[i].Status == corev1.ConditionUnknown {
			meta.RemoveStatusCondition(&status.Conditions, string(t))
			continue
		}
		c := conditions[i]
		kube.SetCondition(&status.Conditions, p.e, string(t), c.Status == corev1.ConditionTrue, cmp.Or(c.Reason, string(t)), c.Message)
	}
}

func withinBounds(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) int32 {
	return min(max(replicas, ptr.Deref(hpa.Spec.MinReplicas, 1)), hpa.Spec.MaxReplicas)
}

// updateStatus records the outcome of the pass. What is news becomes an event,
// but only once it is stored, so that a retry does not repeat it.
func (p *pass) updateStatus(ctx context.Context, outcome *failure) error {
	e, d := p.e, p.decision
	var news []string
	set := func(conditionType string, holds bool, reason, message string) {
		if kube.SetCondition(&e.Status.Conditions, e, conditionType, holds, reason, message) {
			news = append(news, conditionType)
		}
	}
	switch floor := fmt.Sprintf("floor %d from %s", d.Floor, d.Reason); {
	case outcome != nil:
		set(ehpa.ConditionReady, false, outcome.reason, outcome.err.Error())
	case d.Paused:
		set(ehpa.ConditionReady, true, ehpa.ReasonPaused, floor)
	default:
		set(ehpa.ConditionReady, true, ehpa.ReasonReconciled, floor)
	}
	switch {
	case e.Spec.Prediction == nil:
		meta.RemoveStatusCondition(&e.Status.Conditions, ehpa.ConditionPredictionReady)
	case d.PredictionReason != "": // the pass got as far as a plan
		set(ehpa.ConditionPredictionReady, d.PredictionReason == ehpa.ReasonPredicted, d.PredictionReason, d.PredictionMessage)
	}

	if err := kube.UpdateStatus(ctx, p.client, e, p.before, &e.Status); err != nil {
		return err
	}
	for _, c := range e.Status.Conditions {
		switch {
		case !slices.Contains(news, c.Type):
		case c.Status == metav1.ConditionTrue:
			kube.Event(p.recorder, e, corev1.EventTypeNormal, c.Reason, c.Message)
		default:
			kube.Event(p.recorder, e, corev1.EventTypeWarning, c.Reason, c.Message)
		}
	}
	return nil
}
