package rollout

import (
	"cmp"
	"errors"
	"time"
)

// Pods counts one revision's pods. The revision occupies
// max(Requested, Live) + Terminating of the budget.
type Pods struct {
	Requested   int32 // its replicas
	Live        int32 // those that exist and are not terminating
	Ready       int32 // those of Live that can serve
	Terminating int32
	// Cause says why pods are missing or not ready, if that is known.
	Cause string
}

// Observed is the state of the pods and the router.
type Observed struct {
	// Revisions holds the pods of [RolloutOrchestrator.RevisionNames] and of
	// the revisions in Traffic. One that is left out has none.
	Revisions map[string]Pods
	// Traffic is the split that is written in the router, if any.
	Traffic []TargetRevision
	// Confirmed means that the router reports that it serves Traffic.
	Confirmed bool
	// Cause says why it does not, if that is known.
	Cause string
}

// AnnotationGate on an orchestrator, set to "hold" or "abort", is how a person
// gives package rolloutctrl a [Gate].
const AnnotationGate = "rollout.settle.dev/gate"

// Gate is a caller's verdict on a rollout that is under way, from a metric or
// a person. The zero Gate lets it proceed.
//
// A stage is in the status for at least one call before any of its traffic
// moves, and so is the end of a stage before the next one opens.
type Gate struct {
	// Hold opens no stage and moves no traffic, for as long as it is given.
	Hold bool
	// Abort leads back to the initial split, in stages. It needs to be given
	// only once, and lasts until the target's split changes. A rollout that
	// has nowhere to go back to is held instead.
	Abort bool
	// Reason is shown in the Ready condition.
	Reason string
}

// Input is all that [Plan] decides from.
type Input struct {
	// Orchestrator holds the spec, with a name in every entry, and the status
	// of the last Step.
	Orchestrator *RolloutOrchestrator
	// Settings may be zero, or come from [ReadSettings].
	Settings Settings
	Observed Observed
	Gate     Gate
	Now      time.Time
}

// Step is what to do next. Store Status first: it is then harmless to stop
// after any write and to plan again.
type Step struct {
	// Status has Finished once the rollout is over. Until then, its Ready
	// condition says what is being waited for.
	Status RolloutOrchestratorStatus
	// Replicas is what to request for each revision. It is nil when replicas
	// must be left alone.
	Replicas map[string]int32
	// Traffic is what the router should hold, often what it holds already. It
	// is nil until there is a split to write.
	Traffic []TargetRevision
	// Surge is the most pods that a stage adds to a revision.
	Surge int32
	// RequeueAfter is when to plan again if nothing is seen to change sooner.
	// Zero means never.
	RequeueAfter time.Duration
}

// Plan decides the next step of a rollout. It changes nothing in its input, and
// equal inputs give equal steps. The first one waits out [Settings.Drain], since
// the router may only just have begun to serve its split.
//
// A bad spec gives [ErrInvalidSpec], and bad settings [ErrInvalidConfig]. Leave
// pods and traffic as they are until the cause is put right.
func Plan(in Input) (Step, error) {
	if in.Orchestrator == nil || in.Now.IsZero() {
		return Step{}, errors.New("the Input needs an Orchestrator and Now")
	}
	in.Settings = in.Settings.withDefaults()
	err := cmp.Or(validateSpec(&in.Orchestrator.Spec), validateEntries("the router's traffic", in.Observed.Traffic), in.Settings.validate())
	if err != nil {
		return Step{}, err
	}
	p := &planner{Input: in, status: *in.Orchestrator.Status.DeepCopy(), written: SplitOf(in.Observed.Traffic)}
	p.Now = in.Now.Truncate(time.Microsecond) // as it will be stored
	p.takeSpec()
	return p.step(p.advance()), nil
}
