package rolloutctrl

import (
	"context"
	"fmt"
	"strings"

	"github.com/settle/settle/rollout"
)

// GateFunc judges a rollout that is under way. In ro's status,
// StageRevisionStatus is the split being served, and StageTargetRevisions is the
// one about to be, if a stage is open.
//
// It is called often, and for several orchestrators at once, so it should be
// quick. An error holds the rollout, and its text is shown in the Ready
// condition. A pass can be dropped with its verdict, so keep giving Abort until
// ro's status has an AbortReason.
type GateFunc func(ctx context.Context, ro *rollout.RolloutOrchestrator) (rollout.Gate, error)

func (r *reconciler) askGate(ctx context.Context, ro *rollout.RolloutOrchestrator) rollout.Gate {
	if r.gate == nil {
		return rollout.Gate{}
	}
	gate, err := r.gate(ctx, ro.DeepCopy())
	if err != nil {
		return rollout.Gate{Hold: true, Reason: err.Error()}
	}
	return gate
}

// withAnnotation returns the stricter of gate and what ro's annotation asks.
func withAnnotation(gate rollout.Gate, ro *rollout.RolloutOrchestrator) (rollout.Gate, error) {
	value, ok := ro.Annotations[rollout.AnnotationGate]
	verdict := strings.ToLower(strings.TrimSpace(value))
	switch {
	case ok && verdict != "hold" && verdict != "abort":
		return gate, fmt.Errorf("%w: the orchestrator's annotations: %s is %q, and must be hold or abort", rollout.ErrInvalidConfig, rollout.AnnotationGate, value)
	case !ok || gate.Abort:
		return gate, nil
	}
	return rollout.Gate{Hold: true, Abort: verdict == "abort", Reason: rollout.AnnotationGate + " is " + verdict}, nil
}
