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
// To drive it yourself, call [Plan] whenever something changes:
//
//	step, err := rollout.Plan(rollout.Input{Orchestrator: ro, Observed: observed, Now: now})
//	if err != nil {
//		return err
//	}
//	ro.Status = step.Status // store it first
//	// Request step.Replicas, route step.Traffic, and return after step.RequeueAfter.
//
// Traffic that a revision cannot carry moves at once, even if a gate holds the rollout.
// While you cannot plan, as when the spec or a setting is invalid, call [Rescue] in place
// of Plan, so that such traffic still moves.
//
// An [Analysis] asks for its measurements through [Step.Queries], and a
// [SharedBudget] is decided from [Input.Peers].
//
// # Knative
//
// The rest is of use only with Knative: the types [Service], [Configuration],
// [Revision] and [Route], and the functions that read them.
//
// [GetFinalTargetRevision], [GetInitialTargetRevision],
// [NewInitialFinalTargetRev] and [UpdateInitialFinalTargetRev] keep a
// [RolloutOrchestrator] in step with a Knative Service. They, and the
// annotations that [ReadSettings] reads, have the names that Knative's
// serving-progressive-rollout extension gave them.
package rollout
