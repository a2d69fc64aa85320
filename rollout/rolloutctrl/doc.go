// Package rolloutctrl runs package rollout's planner in a controller-runtime
// manager.
//
// It has two drivers, and an orchestrator's routeRef picks one: Deployments
// behind a Gateway API HTTPRoute, or a stock Knative Service. Both store each
// step before they act on it, write only differences, and never delete a pod.
// Deleting an orchestrator leaves workloads and traffic as they stand.
//
// The cluster needs the RolloutOrchestrator CRD of config/crd, and the manager
// needs the role in config/rbac/rollout.yaml. A driver runs if its router's
// CRDs were installed when [Setup] was called.
package rolloutctrl

// +kubebuilder:rbac:groups=rollout.settle.dev,resources=rolloutorchestrators,verbs=get;list;watch
// +kubebuilder:rbac:groups=rollout.settle.dev,resources=rolloutorchestrators/status,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=deployments/scale,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=config-rolloutorchestrator,verbs=list;watch
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list;watch
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=httproutes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=serving.knative.dev,resources=services;revisions,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=serving.knative.dev,resources=routes,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
