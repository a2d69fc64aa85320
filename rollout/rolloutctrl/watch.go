package rolloutctrl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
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

func workloadKey(name string) string { return "workload/" + name }

func orchestratorKey(name string) string { return "orchestrator/" + name }

// queueKey is held by those that wait for a shared budget, or have its pods.
func queueKey(budget string) string { return "queue/" + budget }

func routeKey(kind, name string) string { return kind + "/" + name }

func routeOf(ro *rollout.RolloutOrchestrator) rollout.RouteRef {
	if ro.Spec.RouteRef == nil {
		return rollout.RouteRef{Kind: rollout.KindKnativeService, Name: ro.Name}
	}
	return *ro.Spec.RouteRef
}

func routesOf(ro *rollout.RolloutOrchestrator) []rollout.RouteRef {
	return append([]rollout.RouteRef{routeOf(ro)}, ro.Spec.AdditionalRouteRefs...)
}

func keysRead(obj client.Object) []string {
	ro := obj.(*rollout.RolloutOrchestrator)
	keys := []string{orchestratorKey(ro.Name)}
	for _, ref := range routesOf(ro) {
		keys = append(keys, routeKey(ref.Kind, ref.Name))
	}
	if routeOf(ro).Kind == rollout.KindHTTPRoute {
		keys = append(keys, anyServiceKey)
	}
	if ref := ro.Spec.WorkloadRef; ref != nil {
		keys = append(keys, workloadKey(ref.Name), revisionKey(ref.Name))
	}
	if shared := ro.Spec.SharedBudget; shared != nil && ro.Status.Turn != nil {
		keys = append(keys, queueKey(shared.Name))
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
	case *rollout.RolloutOrchestrator: // its rivals
		return slices.DeleteFunc(keysRead(obj), func(key string) bool {
			return key == anyServiceKey || key == anyWorkloadKey || strings.HasPrefix(key, queueKey(""))
		})
	case *corev1.Pod:
		return []string{revisionKey(deploymentOf(obj)), knative}
	case *appsv1.Deployment:
		return []string{revisionKey(obj.Name), orchestratorKey(obj.Labels[labelOrchestrator]), knative, anyWorkloadKey}
	case *corev1.Service:
		return []string{anyServiceKey}
	case *autoscalingv2.HorizontalPodAutoscaler:
		return []string{revisionKey(obj.Spec.ScaleTargetRef.Name), orchestratorKey(obj.Spec.ScaleTargetRef.Name), anyWorkloadKey}
	case *gatewayv1.HTTPRoute:
		keys := []string{routeKey(rollout.KindHTTPRoute, obj.Name)}
		for _, r := range obj.Spec.Rules {
			for _, b := range r.BackendRefs {
				keys = append(keys, revisionKey(string(b.Name)))
			}
		}
		return keys
	case *unstructured.Unstructured:
		if obj.GroupVersionKind() == ehpaKind {
			return []string{orchestratorKey(scaleTargetOf(obj).Name)}
		}
	}
	return []string{knative, routeKey(rollout.KindKnativeService, obj.GetName())}
}

func queueOf(obj client.Object) []string {
	if shared := obj.(*rollout.RolloutOrchestrator).Spec.SharedBudget; shared != nil {
		return []string{queueKey(shared.Name)}
	}
	return nil
}

func turnChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*rollout.RolloutOrchestrator), e.ObjectNew.(*rollout.RolloutOrchestrator)
	return before.Generation != after.Generation || !equality.Semantic.DeepEqual(before.Status.Turn, after.Status.Turn)
}

func (r *reconciler) watch(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &rollout.RolloutOrchestrator{}, readsIndex, keysRead); err != nil {
		return fmt.Errorf("index RolloutOrchestrators: %w", err)
	}
	if _, ok := r.drivers[rollout.KindHTTPRoute]; ok {
		if err := mgr.GetFieldIndexer().IndexField(ctx, &gatewayv1.HTTPRoute{}, backendsIndex, backendKeys); err != nil {
			return fmt.Errorf("index HTTPRoutes: %w", err)
		}
	}
	byKeys := func(keysOf func(client.Object) []string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
			for _, key := range keysOf(obj) {
				requests = append(requests, r.requests(ctx, client.InNamespace(obj.GetNamespace()), client.MatchingFields{readsIndex: key})...)
			}
			return requests
		})
	}
	readers := byKeys(keysOf)

	b := builder.ControllerManagedBy(mgr).Named(controllerName).WithOptions(r.ControllerOptions()).
		For(&rollout.RolloutOrchestrator{}).
		Watches(&rollout.RolloutOrchestrator{}, readers, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&rollout.RolloutOrchestrator{}, byKeys(queueOf), builder.WithPredicates(predicate.Funcs{UpdateFunc: turnChanged})).
		WatchesRawSource(source.Func(r.analyst.start))
	var objects []client.Object
	for _, d := range r.drivers {
		objects = append(objects, d.watches()...)
	}
	if len(objects) > 0 {
		objects = slices.Concat(objects, r.autoscalers.watches(), []client.Object{&appsv1.Deployment{}, &corev1.Pod{}})
	}
	for _, obj := range objects {
		b.Watches(obj, readers)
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
