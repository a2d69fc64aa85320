// Package rolloutctrl runs package rollout's planner in a controller-runtime
// manager.
//
// It has two drivers, and an orchestrator's routeRef picks one: Deployments
// behind a Gateway API HTTPRoute, or a stock Knative Service. Both save each
// step in the status before they act on it, write only differences, and never delete a pod.
//
// The Deployments are made by hand, or from an ordinary one that the
// orchestrator's workloadRef names. Deleting an orchestrator that has a workloadRef
// moves the traffic back to that Deployment. Deleting any other leaves workloads and
// traffic as they stand.
//
// The cluster needs the RolloutOrchestrator CRD of config/crd, and the manager
// needs the role in config/rbac/rollout.yaml. A driver runs if its router's
// CRDs were installed when [Setup] was called.
package rolloutctrl
