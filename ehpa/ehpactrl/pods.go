package ehpactrl

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/ehpa"
)

// needsRequests spares a cluster without Utilization targets a cache of its pods.
func needsRequests(e *ehpa.EffectiveHorizontalPodAutoscaler) bool {
	return len(e.Spec.Metrics) == 0 || slices.ContainsFunc(e.Spec.Metrics, func(m autoscalingv2.MetricSpec) bool {
		return m.Resource != nil && m.Resource.Target.Type == autoscalingv2.UtilizationMetricType ||
			m.ContainerResource != nil && m.ContainerResource.Target.Type == autoscalingv2.UtilizationMetricType
	})
}

func (p *pass) pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	if selector == "" { // it would match every pod
		return nil, errors.New("the workload's scale has no selector")
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	// The first list waits for the cache to fill, which a missing permission
	// would make it do for ever.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var pods corev1.PodList
	err = p.client.List(ctx, &pods, client.InNamespace(p.e.Namespace), client.MatchingLabelsSelector{Selector: parsed}, client.UnsafeDisableDeepCopy)
	// A message that names a pod's container must not vary with the cache's order.
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods.Items, err
}
