package ehpa

import (
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Observed is what a plan needs from the cluster. Any of it may be missing.
type Observed struct {
	// HPA is the one that the autoscaler owns.
	HPA *autoscalingv2.HorizontalPodAutoscaler
	// Prediction is the one that the autoscaler owns.
	Prediction *TimeSeriesPrediction
	// Pods are the workload's. Their requests turn a Utilization target into a
	// load per pod.
	Pods []corev1.Pod
}

// Decision is what an autoscaler asks for at one instant.
type Decision struct {
	// Floor is the least number of replicas that the workload should have. It
	// lies within the spec's minReplicas and maxReplicas.
	Floor int32
	// Reason names what set the floor, such as "cron window office-hours".
	Reason string
	// Scheduled is what the floor would be without forecasts.
	Scheduled int32
	// RequeueAfter is when the floor may next change with time alone: at the edge
	// of a window, or as a forecast goes stale. Zero means never.
	RequeueAfter time.Duration

	// InvalidWindows names each cron window that was left out, and why.
	InvalidWindows error

	// Forecasts are the ones in use.
	Forecasts []MetricForecast
	// PredictionReason and PredictionMessage are for the PredictionReady
	// condition. They are empty if the spec asks for no prediction.
	PredictionReason, PredictionMessage string
}

// Plan works out an autoscaler's floor at now. A bad spec gives [ErrInvalidSpec],
// and then nothing should be changed.
//
// An invalid cron window is no error. It is reported in the decision, the other
// windows apply, and the floor stays at least where it was, since the broken
// window may be the one that is holding it up. A forecast that is stale or
// missing just contributes nothing, and one that could not be renewed is used
// until it is stale.
func Plan(e *EffectiveHorizontalPodAutoscaler, observed Observed, now time.Time) (Decision, error) {
	if e == nil || now.IsZero() {
		return Decision{}, errors.New("a plan needs an autoscaler and a time")
	}
	if err := e.Validate(); err != nil {
		return Decision{}, err
	}
	d := Decision{Floor: e.Spec.minReplicas(), Reason: "minReplicas"}
	d.applyWindows(&e.Spec, now)
	if d.InvalidWindows != nil {
		d.raise(lastFloor(e, observed.HPA), "the last floor, held while a cron window is invalid")
	}
	d.Scheduled = min(d.Floor, e.Spec.MaxReplicas)
	if e.Spec.Prediction != nil {
		d.applyForecasts(e, observed, now)
	}
	if d.Floor > e.Spec.MaxReplicas {
		d.Floor, d.Reason = e.Spec.MaxReplicas, d.Reason+", capped by maxReplicas"
	}
	return d, nil
}

func (d *Decision) raise(replicas int32, reason string) {
	if replicas > d.Floor {
		d.Floor, d.Reason = replicas, reason
	}
}

func (d *Decision) requeueWithin(wait time.Duration) {
	if d.RequeueAfter == 0 || wait < d.RequeueAfter {
		d.RequeueAfter = wait
	}
}

// lastFloor asks the HPA too, because a status can lag, or be lost in a restore.
func lastFloor(e *EffectiveHorizontalPodAutoscaler, hpa *autoscalingv2.HorizontalPodAutoscaler) int32 {
	var onHPA int32
	if hpa != nil {
		onHPA = ptr.Deref(hpa.Spec.MinReplicas, 1)
	}
	if e.Status.Floor != nil && onHPA == 1 {
		return *e.Status.Floor // an HPA also says 1 for a floor of 0
	}
	return max(onHPA, ptr.Deref(e.Status.Floor, 0))
}

// DirectReplicas says when the workload, now at current replicas, must be scaled
// directly because its HPA cannot do it: to pin it under Preview, and to take it
// to zero and back under Auto. Nothing is taken to zero while a window is
// invalid, since that one may be open.
func DirectReplicas(e *EffectiveHorizontalPodAutoscaler, d Decision, current int32) (replicas int32, needed bool) {
	replicas = current
	switch {
	case e.Spec.ScaleStrategy == ScaleStrategyPreview:
		replicas = ptr.Deref(e.Spec.SpecificReplicas, current)
	case e.Spec.minReplicas() == 0 && (current == 0 || d.Floor == 0 && d.InvalidWindows == nil):
		replicas = d.Floor
	}
	return replicas, replicas != current
}

func (s *EffectiveHorizontalPodAutoscalerSpec) minReplicas() int32 {
	return ptr.Deref(s.MinReplicas, 1)
}

// cronOnly reports whether the windows alone decide the number of replicas.
func (s *EffectiveHorizontalPodAutoscalerSpec) cronOnly() bool {
	return len(s.Crons) > 0 && len(s.Metrics) == 0
}
