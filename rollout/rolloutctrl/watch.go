package rolloutctrl

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

// readsIndex finds orchestrators by a key for each thing that they read.
const readsIndex = "rollout.settle.dev/reads"

// An HTTPRoute may be alone in naming a backend, so there are two wider keys.
const (
	// anyServiceKey is held by every orchestrator of an HTTPRoute.
	anyServiceKey = "any-service"
	// anyWorkloadKey is held by those that a Deployment or an HPA may be holding up.
	anyWorkloadKey = "any-workload"
)

func revisionKey(name string) string { return "revision/" + name }

func routeKey(kind, name string) string { return kind + "/" + name }

func routeOf(ro *rollout.RolloutOrchestrator) rollout.RouteRef {
	if ro.Spec.RouteRef == nil {
		return rollout.RouteRef{Kind: rollout.KindKnativeService, Name: ro.Name}
	}
	return *ro.Spec.RouteRef
}

func reads(obj client.Object) []string {
	ro := obj.(*rollout.RolloutOrchestrator)
	ref := routeOf(ro)
	keys := []string{routeKey(ref.Kind, ref.Name)}
	if ref.Kind == rollout.KindHTTPRoute {
		keys = append(keys, anyServiceKey)
	}
	for _, name := range ro.RevisionNames() {
		keys = append(keys, revisionKey(name))
	}
	if reason := readyOf(&ro.Status).Reason; reason == rollout.ReasonRevisionMissing || reason == rollout.ReasonConflict {
		keys = append(keys, anyWorkloadKey)
	}
	return keys
}

// keysOf returns the keys of the orchestrators that obj may matter to.
func keysOf(obj client.Object) []string {
	knative := routeKey(rollout.KindKnativeService, obj.GetLabels()[knativeServiceLabel])
	switch obj := obj.(type) {
	case *rollout.RolloutOrchestrator:
		ref := routeOf(obj)
		return []string{routeKey(ref.Kind, ref.Name)}
	case *corev1.Pod:
		return []string{revisionKey(deploymentOf(obj)), knative}
	case *appsv1.Deployment:
		return []string{revisionKey(obj.Name), knative, anyWorkloadKey}
	case *corev1.Service:
		return []string{anyServiceKey}
	case *autoscalingv2.HorizontalPodAutoscaler:
		return []string{revisionKey(obj.Spec.ScaleTargetRef.Name), anyWorkloadKey}
	case *gatewayv1.HTTPRoute:
		return []string{routeKey(rollout.KindHTTPRoute, obj.Name)}
	}
	return []string{knative, routeKey(rollout.KindKnativeService, obj.GetName())}
}

func (r *reconciler) watch(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &rollout.RolloutOrchestrator{}, readsIndex, reads); err != nil {
		return fmt.Errorf("index RolloutOrchestrators: %w", err)
	}
	readers := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
		for _, key := range keysOf(obj) {
			requests = append(requests, r.requests(ctx, client.InNamespace(obj.GetNamespace()), client.MatchingFields{readsIndex: key})...)
		}
		return requests
	})

	b := builder.ControllerManagedBy(mgr).Named(controllerName).WithOptions(r.ControllerOptions()).
		For(&rollout.RolloutOrchestrator{}).
		Watches(&rollout.RolloutOrchestrator{}, readers, builder.WithPredicates(predicate.GenerationChangedPredicate{})) // rivals
	for _, d := range r.drivers {
		for _, obj := range d.watches() {
			b.Watches(obj, readers)
		}
	}
	if len(r.drivers) > 0 {
		b.Watches(&appsv1.Deployment{}, readers).Watches(&corev1.Pod{}, readers)
	}
	if r.config != nil {
		b.WatchesRawSource(source.Kind(r.config, &corev1.ConfigMap{},
			handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ *corev1.ConfigMap) []reconcile.Request { return r.requests(ctx) })))
	}
	return b.Complete(r)
}

func (r *reconciler) requests(ctx context.Context, opts ...client.ListOption) []reconcile.Request {
	var list rollout.RolloutOrchestratorList
	if err := r.cache.List(ctx, &list, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		log.FromContext(ctx).Error(err, "cannot list the orchestrators that a change affects")
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&list.Items[i])
	}
	return requests
}
