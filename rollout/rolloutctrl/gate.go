package rolloutctrl

import (
	"context"
	"fmt"
	"strings"

	"github.com/settle/settle/rollout"
)

// GateAnnotation on an orchestrator lets a person hold or abort its rollout.
// Its value is "hold" or "abort".
const GateAnnotation = "rollout.settle.dev/gate"

// GateFunc judges a rollout that is under way. In ro's status,
// StageRevisionStatus is the split being served, and StageTargetRevisions is the
// one about to be, if a stage is open.
//
// It is called often, from the controller's workers, so it should be quick. An
// error holds the rollout, and its text is shown in the Ready condition. A pass
// can be dropped with its verdict, so keep giving Abort until ro's status has an
// AbortReason.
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
	value, ok := ro.Annotations[GateAnnotation]
	verdict := strings.ToLower(strings.TrimSpace(value))
	switch {
	case ok && verdict != "hold" && verdict != "abort":
		return gate, fmt.Errorf("%w: the orchestrator's annotations: %s is %q, and must be hold or abort", rollout.ErrInvalidConfig, GateAnnotation, value)
	case !ok || gate.Abort:
		return gate, nil
	}
	return rollout.Gate{Hold: true, Abort: verdict == "abort", Reason: GateAnnotation + " is " + verdict}, nil
}
