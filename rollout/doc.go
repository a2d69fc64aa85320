// Package rollout moves a service from any traffic split to any other in
// stages, with a bounded number of extra pods.
//
// Starting a new revision at full size needs twice the pods. Here each stage
// grows one revision by a few pods, waits until they are ready, shifts the
// traffic that they can carry, waits for the router, and only then shrinks the
// revision that gave the traffic up. Replacing 100 pods peaks at 110.
//
// The package only decides. It has no client and no clock, and package
// rolloutctrl runs it on Deployments behind an HTTPRoute, or on Knative Serving.
// To drive it yourself, call [Plan] whenever something changes, store the
// [Step]'s status, and then apply its replicas and traffic.
//
// [GetFinalTargetRevision], [GetInitialTargetRevision],
// [NewInitialFinalTargetRev] and [UpdateInitialFinalTargetRev] keep a
// [RolloutOrchestrator] in step with a Knative Service. They, and the
// annotations that [ReadSettings] reads, have the names that Knative's
// serving-progressive-rollout extension gave them.
package rollout
