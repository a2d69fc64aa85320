package rollout_test

import (
	"fmt"
	"log"
	"time"

	"github.com/settle/settle/rollout"
)

// Replace three pods with room for four. A real driver reads the pods and the
// router from a cluster; here they obey at once.
func ExamplePlan() {
	ro := &rollout.RolloutOrchestrator{Spec: rollout.RolloutOrchestratorSpec{
		TargetRevisions: rollout.Split{"v2": 100}.TargetRevisions(),
	}}
	observed := rollout.Observed{
		Revisions: map[string]rollout.Pods{"v1": {Requested: 3, Live: 3, Ready: 3}},
		Traffic:   rollout.Split{"v1": 100}.TargetRevisions(),
		Confirmed: true,
	}

	for now := time.Now(); !ro.Status.Finished; now = now.Add(time.Minute) {
		step, err := rollout.Plan(rollout.Input{Orchestrator: ro, Observed: observed, Now: now})
		if err != nil {
			log.Fatal(err)
		}
		if step.Status.FinishedStages > ro.Status.FinishedStages {
			fmt.Println(rollout.SplitOf(step.Traffic), step.Replicas)
		}

		ro.Status = step.Status
		for name, n := range step.Replicas {
			observed.Revisions[name] = rollout.Pods{Requested: n, Live: n, Ready: n}
		}
		observed.Traffic = step.Traffic
	}
	// Output:
	// v1=67,v2=33 map[v1:2 v2:1]
	// v1=33,v2=67 map[v1:1 v2:2]
	// v2=100 map[v1:0 v2:3]
}

func ExampleReadSettings() {
	ro := &rollout.RolloutOrchestrator{}
	ro.Annotations = map[string]string{rollout.OverConsumptionRatioKey: "25%"}

	settings, _ := rollout.ReadSettings(ro, nil, map[string]string{"stage-rollout-timeout": "5"})
	fmt.Println(settings.Ratio, settings.StageTimeout)

	_, err := rollout.ReadSettings(ro, nil, map[string]string{"drain-seconds": "ten"})
	fmt.Println(err)
	// Output:
	// 25 5m0s
	// invalid setting: ConfigMap config-rolloutorchestrator: drain-seconds is "ten", and must be 0 or more seconds, or a duration such as 1m
}

func ExampleGetFinalTargetRevision() {
	service := &rollout.Service{}
	service.Name = "web"
	service.Spec.Traffic = []rollout.TargetRevision{
		{RevisionName: "web-00001", Percent: new(int64(90))},
		{LatestRevision: new(true), Percent: new(int64(10)), Tag: "canary"},
	}
	config := &rollout.Configuration{}
	config.Generation = 2

	target := rollout.GetFinalTargetRevision(service, config, nil)
	ro := rollout.NewInitialFinalTargetRev(nil, target, service)
	fmt.Println(ro.Name, rollout.SplitOf(ro.Spec.TargetRevisions))
	// Output: web web-00001=90,web-00002=10
}
