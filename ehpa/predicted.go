package ehpa

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// shelfLife is how long after its origin a forecast is used.
const shelfLife = 15 * time.Minute

// MetricForecast is the stored forecast of one metric, turned into replicas.
type MetricForecast struct {
	// Identifier names the metric, such as "resource.cpu".
	Identifier string
	// Peak is the total load that is expected.
	Peak float64
	// PerPod is the load that one pod should carry.
	PerPod resource.Quantity
	// Replicas is Peak over PerPod, rounded up.
	Replicas int32
}

// setback is why a metric has no fresh forecast.
type setback struct{ reason, message string }

// applyForecasts raises the floor to that of each usable forecast.
func (d *Decision) applyForecasts(e *EffectiveHorizontalPodAutoscaler, observed Observed, now time.Time) {
	metrics := predictables(e)
	if len(metrics) == 0 {
		d.PredictionReason = ReasonNoPredictableMetric
		d.PredictionMessage = "a forecast needs a Resource, ContainerResource, Pods or External metric with a Utilization or AverageValue target"
		return
	}
	stored := observed.Prediction
	if stored == nil || !stored.answers(NewPredictionObject(e).Spec) {
		d.PredictionReason, d.PredictionMessage = ReasonStale, "there is no forecast for this spec yet"
		return
	}

	var problems []string
	for _, m := range metrics {
		if failed := d.applyForecast(m, stored, observed.Pods, now); failed != nil {
			d.PredictionReason = cmp.Or(d.PredictionReason, failed.reason)
			problems = append(problems, m.id+": "+failed.message)
		}
	}
	d.PredictionMessage = strings.Join(problems, "; ")
	switch {
	case len(problems) == 0:
		d.PredictionReason, d.PredictionMessage = ReasonPredicted, "every forecast is in use"
	case len(problems) < len(metrics):
		d.PredictionReason = ReasonPredictPartial
	}
}

// answers reports whether the status was worked out for spec.
func (p *TimeSeriesPrediction) answers(spec TimeSeriesPredictionSpec) bool {
	ready := meta.FindStatusCondition(p.Status.Conditions, ConditionReady)
	return ready != nil && ready.ObservedGeneration == p.Generation && equality.Semantic.DeepEqual(p.Spec, spec)
}

// applyForecast uses a metric's forecast for as long as it lasts, even if the
// attempt to renew it has failed.
func (d *Decision) applyForecast(m predictable, stored *TimeSeriesPrediction, pods []corev1.Pod, now time.Time) *setback {
	statuses := stored.Status.PredictionMetrics
	i := slices.IndexFunc(statuses, func(s PredictionMetricStatus) bool { return s.ResourceIdentifier == m.id })
	if i < 0 {
		return &setback{ReasonStale, "there is no forecast yet"}
	}
	status := statuses[i]
	notRenewed := &setback{cmp.Or(status.Reason, ReasonQueryFailed), cmp.Or(status.Message, "there is no forecast")}
	if len(status.Prediction) == 0 || len(status.Prediction[0].Samples) == 0 {
		return notRenewed
	}
	f, expiry, unusable := m.forecast(status.Prediction[0].Samples[0], pods, now)
	if unusable == nil {
		d.Forecasts = append(d.Forecasts, f)
		d.requeueWithin(expiry.Sub(now))
		d.raise(f.Replicas, "forecast of "+m.id)
		notRenewed.message += " (the last forecast is used until " + expiry.Format(time.RFC3339) + ")"
	}
	if !status.Ready {
		return notRenewed
	}
	return unusable
}

func (m predictable) forecast(sample Sample, pods []corev1.Pod, now time.Time) (f MetricForecast, expiry time.Time, failed *setback) {
	peak, err := strconv.ParseFloat(sample.Value, 64)
	if err != nil || !finite(peak) || peak < 0 {
		return f, expiry, &setback{ReasonQueryFailed, fmt.Sprintf("the forecast %q is not a load", sample.Value)}
	}
	origin := time.Unix(sample.Timestamp, 0).UTC()
	if now.Sub(origin).Abs() >= shelfLife {
		return f, expiry, &setback{ReasonStale, "the forecast dates from " + origin.Format(time.RFC3339)}
	}
	perPod, err := m.milliPerPod(pods)
	if err != nil {
		return f, expiry, &setback{ReasonNoPodRequests, err.Error()}
	}
	return MetricForecast{
		Identifier: m.id,
		Peak:       peak,
		PerPod:     *resource.NewMilliQuantity(int64(min(math.Ceil(perPod), 1<<62)), resource.DecimalSI),
		Replicas:   int32(min(math.Ceil(math.Round(peak*1000)/perPod), math.MaxInt32)),
	}, origin.Add(shelfLife), nil
}

// milliPerPod returns the metric's target as a load, in thousandths.
func (s source) milliPerPod(pods []corev1.Pod) (float64, error) {
	if s.target.Type == autoscalingv2.AverageValueMetricType {
		return milli(*s.target.AverageValue), nil
	}
	var sum, count float64
	for i := range pods {
		pod := &pods[i]
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		request, err := s.milliRequest(&pod.Spec)
		if err != nil {
			return 0, err
		}
		// A pod of another revision may lack the metric's container.
		if request > 0 {
			sum, count = sum+request, count+1
		}
	}
	if count == 0 {
		return 0, errors.New("the workload has no pod with a request to take the utilization of")
	}
	return sum * float64(*s.target.AverageUtilization) / (100 * count), nil
}

// milliRequest counts as the HPA does: a pod's own request if it has one, or
// else those of its containers and sidecars, none of which may be missing.
func (s source) milliRequest(pod *corev1.PodSpec) (float64, error) {
	name := corev1.ResourceName(s.name)
	if request, ok := ptr.Deref(pod.Resources, corev1.ResourceRequirements{}).Requests[name]; ok && s.container == "" {
		return milli(request), nil
	}
	var sum float64
	for i, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		running := i < len(pod.Containers) || ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if !running || s.container != "" && s.container != c.Name {
			continue
		}
		request, ok := c.Resources.Requests[name]
		if !ok {
			return 0, fmt.Errorf("container %s has no %s request", c.Name, name)
		}
		sum += milli(request)
	}
	return sum, nil
}

// milli is a float because thousandths of a large quantity overflow an int64.
// Like Quantity.MilliValue, it makes no positive quantity zero.
func milli(q resource.Quantity) float64 {
	return max(float64(q.Sign()), math.Round(q.AsApproximateFloat64()*1000))
}
