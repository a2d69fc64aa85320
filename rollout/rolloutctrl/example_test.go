package rolloutctrl_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/settle/settle/rollout"
	"github.com/settle/settle/rollout/rolloutctrl"
)

func ExampleSetup() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := rolloutctrl.Setup(mgr, rolloutctrl.WithConfigMap("settle-system")); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// A person approves each stage by raising a number in an annotation. The stage's
// pods start meanwhile, so its traffic moves as soon as they do.
func ExampleWithGate() {
	approval := func(_ context.Context, ro *rollout.RolloutOrchestrator) (rollout.Gate, error) {
		approved, err := strconv.Atoi(ro.Annotations["example.com/approved-stages"])
		if err != nil {
			return rollout.Gate{}, err
		}
		stage := int(ro.Status.FinishedStages) + 1
		return rollout.Gate{
			Hold:   len(ro.Status.StageTargetRevisions) > 0 && stage > approved,
			Reason: fmt.Sprintf("stage %d is not approved", stage),
		}, nil
	}

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := rolloutctrl.Setup(mgr, rolloutctrl.WithGate(approval, time.Minute)); err != nil {
		log.Fatal(err)
	}
}
