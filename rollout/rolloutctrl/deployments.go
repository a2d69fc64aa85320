package rolloutctrl

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

// httpRouteDriver drives revisions that are each a Deployment and a Service of
// one name, behind one rule of an HTTPRoute.
type httpRouteDriver struct {
	client client.Client
	cache  client.Reader
}

func (httpRouteDriver) watches() []client.Object {
	return []client.Object{&gatewayv1.HTTPRoute{}, &corev1.Service{}, &autoscalingv2.HorizontalPodAutoscaler{}}
}

func (d httpRouteDriver) observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*view, error) {
	rule, err := readRule(ctx, reader, ro)
	if err != nil {
		return nil, err
	}
	v := newView()
	v.Traffic, v.Cause = rule.traffic(), rule.objection()
	v.Confirmed = v.Cause == ""

	// Until the orchestrator has a start of its own, the rule's backends are it.
	names := ro.RevisionNames()
	hasStart := len(ro.Spec.InitialRevisions) > 0 || len(ro.Status.TargetRevisions) > 0
	for _, e := range v.Traffic {
		if slices.Contains(names, e.RevisionName) {
			continue
		}
		if hasStart {
			return nil, refuse(rollout.ReasonConflict, "%s sends traffic to %s, which is none of this orchestrator's revisions", rule, e.RevisionName)
		}
		names = append(names, e.RevisionName)
	}

	services, deployments := map[string]*corev1.Service{}, map[string]*appsv1.Deployment{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(rule.backendNames(), names...)))) {
		service := &corev1.Service{}
		if found, err := get(ctx, reader, ro, name, service); err != nil {
			return nil, err
		} else if found {
			services[name] = service
		} else {
			v.missing[name] = "Service"
		}
	}
	for _, name := range names {
		deployment := &appsv1.Deployment{}
		if found, err := get(ctx, reader, ro, name, deployment); err != nil {
			return nil, err
		} else if !found {
			v.missing[name] = "Deployment"
			continue
		}
		deployments[name] = deployment
		if v.Revisions[name], err = countPods(ctx, d.cache, deployment); err != nil {
			return nil, err
		}
	}
	var autoscalers autoscalingv2.HorizontalPodAutoscalerList
	if err := d.cache.List(ctx, &autoscalers, client.InNamespace(ro.Namespace)); err != nil {
		return nil, err
	}

	v.writes = func(step rollout.Step) ([]write, error) {
		if err := checkAutoscalers(autoscalers.Items, step); err != nil {
			return nil, err
		}
		var writes []write
		for _, name := range slices.Sorted(maps.Keys(deployments)) {
			if n, ok := step.Replicas[name]; ok && n != v.Revisions[name].Requested {
				writes = append(writes, d.scale(deployments[name], n))
			}
		}
		split := rollout.SplitOf(step.Traffic)
		patch, err := rule.patch(split, rollout.SplitOf(step.Status.Goal()), services)
		if patch != nil {
			writes = append(writes, write{fmt.Sprintf("set the weights of %s to %s", rule, split), func(ctx context.Context) error {
				return d.client.Patch(ctx, rule.route, client.RawPatch(types.JSONPatchType, patch))
			}})
		}
		return writes, err
	}
	return v, nil
}

// checkAutoscalers refuses to fight an HPA over replicas. Between rollouts they
// are left alone, so one may run then.
func checkAutoscalers(autoscalers []autoscalingv2.HorizontalPodAutoscaler, step rollout.Step) error {
	if step.Status.Finished {
		return nil
	}
	var conflicts []string
	for _, hpa := range autoscalers {
		if ref := hpa.Spec.ScaleTargetRef; ref.Kind == "Deployment" && slices.Contains(step.Status.Revisions, ref.Name) {
			conflicts = append(conflicts, fmt.Sprintf("HorizontalPodAutoscaler %s scales Deployment %s", hpa.Name, ref.Name))
		}
	}
	if len(conflicts) > 0 {
		return refuse(rollout.ReasonConflict, "%s", slices.Min(conflicts))
	}
	return nil
}

func (d httpRouteDriver) scale(deployment *appsv1.Deployment, replicas int32) write {
	return write{fmt.Sprintf("scale Deployment %s to %d", deployment.Name, replicas), func(ctx context.Context) error {
		// It names no resourceVersion, which moves with every pod's readiness.
		scale := &autoscalingv1.Scale{
			ObjectMeta: metav1.ObjectMeta{Name: deployment.Name, Namespace: deployment.Namespace, UID: deployment.UID},
			Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
		}
		return d.client.SubResource("scale").Update(ctx, deployment, client.WithSubResourceBody(scale))
	}}
}
