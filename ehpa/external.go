package ehpa

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The External metrics that an HPA reads under [Config.ExternalMetrics].
const (
	// CronMetricName has the value [Decision.Scheduled].
	CronMetricName = "settle_autoscaling_cron"
	// PredictionMetricName has the value [MetricForecast.Peak].
	PredictionMetricName = "settle_autoscaling_prediction"
)

// GetHPAMetrics returns an HPA's metrics under [Config.ExternalMetrics]: the
// spec's own, one for each forecast in use, and one for all the windows.
func GetHPAMetrics(e *EffectiveHorizontalPodAutoscaler, d Decision) []autoscalingv2.MetricSpec {
	var metrics []autoscalingv2.MetricSpec
	if !e.Spec.cronOnly() {
		// The API server would not add its default next to our metrics.
		metrics = slices.Clone(orDefault(e.Spec.Metrics))
	}
	for _, f := range d.Forecasts {
		metrics = append(metrics, externalMetric(e, PredictionMetricName, f.Identifier, f.PerPod))
	}
	return append(metrics, GetCronMetricSpecsForHPA(e)...)
}

// GetCronMetricSpecsForHPA returns the one metric that stands for all of an
// autoscaler's windows, or none if it has no windows.
func GetCronMetricSpecsForHPA(e *EffectiveHorizontalPodAutoscaler) []autoscalingv2.MetricSpec {
	if len(e.Spec.Crons) == 0 {
		return nil
	}
	return []autoscalingv2.MetricSpec{externalMetric(e, CronMetricName, "cron", *resource.NewQuantity(1, resource.DecimalSI))}
}

// ExternalMetricLabels returns the labels by which an autoscaler's HPA selects
// an External metric. The identifier is a forecast's, or "cron".
func ExternalMetricLabels(e *EffectiveHorizontalPodAutoscaler, identifier string) map[string]string {
	return map[string]string{
		"targetKind":         labelValue(e.Spec.ScaleTargetRef.Kind),
		"targetName":         labelValue(e.Spec.ScaleTargetRef.Name),
		"targetNamespace":    e.Namespace,
		"resourceIdentifier": identifier,
	}
}

func externalMetric(e *EffectiveHorizontalPodAutoscaler, name, identifier string, perPod resource.Quantity) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: name, Selector: &metav1.LabelSelector{MatchLabels: ExternalMetricLabels(e, identifier)}},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: &perPod},
		},
	}
}
