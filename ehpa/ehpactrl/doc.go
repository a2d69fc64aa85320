// Package ehpactrl runs the decisions of package ehpa in a controller-runtime
// manager.
//
// [Setup] adds four controllers. They communicate only through the API server, so each can
// also be run alone, or replaced:
//
//   - [EffectiveHPAController] keeps an HPA at each autoscaler's floor, or
//     scores the autoscaler beside someone else's.
//   - [PredictionController] reads history from Prometheus and stores forecasts.
//     It has its own workers, so a slow Prometheus delays no scaling.
//   - [SubstituteController] keeps each Substitute, which an HPA scales in a preview,
//     in step with its workload.
//   - [HPAObserverController] exports metrics about every HPA in the cluster.
//
// The cluster needs the CRDs of autoscaling.settle.dev from config/crd, and the
// manager needs the role in config/rbac/ehpa.yaml.
package ehpactrl
