package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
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

// Input is all that [Next] decides from.
type Input struct {
	// Orchestrator holds the spec, with a name in every entry, and the status
	// of the last Step.
	Orchestrator *RolloutOrchestrator
	Settings     Settings // from [ReadSettings]
	Observed     Observed
	Gate         Gate
	Now          time.Time
}

// Step is what to do next. Store Status first: it is then harmless to stop
// after any write and to plan again.
type Step struct {
	Status Status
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

// Next plans the next step of a rollout. It changes nothing in its input, and
// equal inputs give equal steps.
//
// An error wraps [ErrInvalidSpec] or [ErrInvalidConfig]. Leave pods and traffic
// as they are until its cause is put right.
func Next(in Input) (Step, error) {
	err := cmp.Or(validateSpec(&in.Orchestrator.Spec), validateEntries("the router's traffic", in.Observed.Traffic), in.Settings.validate())
	if err != nil {
		return Step{}, err
	}
	p := &planner{Input: in, status: *in.Orchestrator.Status.DeepCopy(), written: SplitOf(in.Observed.Traffic)}
	p.Now = in.Now.Truncate(time.Microsecond) // as it will be stored
	p.takeSpec()
	return p.step(p.advance()), nil
}

// planner is the state of one call to Next.
type planner struct {
	Input
	status Status

	current, written, goal Split  // confirmed by the router, given to it, and wanted
	stage                  *stage // nil if none is open
	size                   sizer
	names                  []string // of every revision in the budget
	held                   bool
	replicas               map[string]int32
}

// takeSpec brings the status up to date with the spec and the gate.
func (p *planner) takeSpec() {
	spec, status := &p.Orchestrator.Spec, &p.status
	first := len(status.TargetRevisions) == 0
	if first && len(status.StageRevisionStatus) == 0 {
		status.StageRevisionStatus = normalize(spec.InitialRevisions)
		if len(spec.InitialRevisions) == 0 {
			status.StageRevisionStatus = normalize(p.Observed.Traffic)
		}
	}
	p.current = SplitOf(status.StageRevisionStatus)

	target := normalize(spec.TargetRevisions)
	retargeted := !maps.Equal(SplitOf(target), SplitOf(status.TargetRevisions))
	resized := spec.Replicas != nil && !ptr.Equal(spec.Replicas, status.Replicas)
	edited := resized || p.Orchestrator.Generation != status.ObservedGeneration || !equality.Semantic.DeepEqual(target, status.TargetRevisions)
	begins := first || status.Finished && (edited || !maps.Equal(p.written, p.current))
	if begins || retargeted {
		status.Finished, status.FinishedStages = false, 0
		status.InitialRevisions = cloneEntries(status.StageRevisionStatus)
	}
	if retargeted {
		status.AbortReason = ""
		if p.Observed.Confirmed && len(p.written) > 0 && !maps.Equal(p.written, p.current) {
			status.InitialRevisions = withScales(normalize(p.Observed.Traffic), status.TargetRevisions, status.StageRevisionStatus)
		}
	}
	status.TargetRevisions = target

	redirected := p.takeGate() || retargeted
	p.goal = SplitOf(status.Goal())
	p.names = slices.AppendSeq(slices.Clone(status.Revisions), maps.Keys(p.written))
	p.names = revisionNames(p.names, status.Goal(), status.StageRevisionStatus, status.StageTargetRevisions)
	p.size.scales = scalesOf(status.Goal(), target, status.StageRevisionStatus, status.InitialRevisions, p.Observed.Traffic)
	switch {
	case spec.Replicas != nil:
		p.size.fleet = *spec.Replicas
	case begins || status.Replicas == nil:
		p.size.fleet = p.measureFleet()
	default:
		p.size.fleet = *status.Replicas
	}
	status.Replicas = new(p.size.fleet)

	if !resized {
		p.stage = p.storedStage()
	}
	if p.stage == nil && (redirected || len(status.StageTargetRevisions) > 0) {
		p.closeStage()
	}
}

// takeGate reports whether the gate has just aborted the rollout. Nothing holds
// up the way back.
func (p *planner) takeGate() (aborted bool) {
	status := &p.status
	if status.Finished || status.AbortReason != "" {
		return false
	}
	initial := SplitOf(status.InitialRevisions)
	if p.Gate.Abort && len(initial) > 0 && !maps.Equal(initial, SplitOf(status.TargetRevisions)) {
		status.AbortReason = p.gateReason()
		return true
	}
	p.held = p.Gate.Hold || p.Gate.Abort
	return false
}

// measureFleet returns the replicas that carry the load now. Summing rounded
// shares would add a pod with each rollout, so the last figure stands while it
// still explains them.
func (p *planner) measureFleet() int32 {
	last := sizer{ptr.Deref(p.status.Replicas, 0), p.size.scales}
	explained := p.status.Replicas != nil && len(p.current) > 0
	var sum int64
	for _, name := range p.names {
		if p.current[name] > 0 || p.written[name] > 0 || len(p.current) == 0 {
			requested := p.Observed.Revisions[name].Requested
			sum += int64(requested)
			explained = explained && requested == last.pods(name, p.current)
		}
	}
	if explained {
		return last.fleet
	}
	return int32(min(sum, math.MaxInt32))
}

// advance makes whatever move is due, and returns what the rollout waits for.
func (p *planner) advance() wait {
	if p.status.Finished {
		return p.health()
	}
	if w := p.followRouter(); w.reason != "" {
		return w
	}
	switch {
	case p.stage != nil:
		return p.runStage()
	case maps.Equal(p.current, p.goal):
		return p.finish()
	case p.held:
		p.request(p.wants())
		return p.waitForGate()
	}
	p.closeStage()
	p.stage = p.nextStage()
	wants := p.wants()
	p.request(wants)
	return cmp.Or(p.waitForPods(p.stage.receivers, wants), wait{reason: ReasonScalingUp, message: "the next stage leads to " + p.stage.split.String()}).soon()
}

// followRouter waits until the router has served the written split for the
// drain period, and then makes that the current one.
func (p *planner) followRouter() wait {
	if len(p.written) == 0 && len(p.current) == 0 {
		return wait{}
	}
	moved := !maps.Equal(p.written, p.current)
	confirmed := p.Observed.Confirmed && len(p.written) > 0
	if moved && !confirmed && p.canWriteBack() {
		return p.write(p.current)
	}
	// A confirmation of the current split outlives other changes to the route,
	// such as a receiver listed at 0 percent that is not ready yet.
	if moved && !confirmed || !maps.Equal(p.written, p.status.WrittenSplit) {
		p.status.ConfirmedAt = nil
	}
	if p.status.ConfirmedAt == nil {
		if !confirmed {
			return p.waitForRouter()
		}
		p.status.ConfirmedAt = &metav1.MicroTime{Time: p.Now}
	}
	if left := p.status.ConfirmedAt.Add(p.Settings.Drain).Sub(p.Now); left > 0 {
		return wait{reason: ReasonWaitingForRouter, message: fmt.Sprintf("the router serves %s, and older requests are draining", p.written), after: left}
	}
	if moved {
		p.status.StageRevisionStatus = p.entries(p.written)
		p.current = p.written
		if p.stage != nil && p.storedStage() == nil {
			p.closeStage()
		}
	}
	return wait{}
}

// canWriteBack reports whether an unconfirmed split should give way to the
// current one: no stage asks for it, and the current one's pods are still there.
func (p *planner) canWriteBack() bool {
	switch {
	case p.held || len(p.current) == 0:
		return false
	case len(p.written) == 0:
		return true
	}
	for name, percent := range p.current {
		if percent > p.written[name] && p.Observed.Revisions[name].Requested == 0 && p.size.fleet > 0 {
			return false
		}
	}
	return p.stage == nil
}

func (p *planner) write(s Split) wait {
	p.written, p.status.ConfirmedAt = s, nil
	return p.waitForRouter()
}

// runStage grows the receivers, then shifts their traffic, then ends the stage.
func (p *planner) runStage() wait {
	wants := p.wants()
	growing := p.waitForPods(p.stage.receivers, wants)
	if growing.reason != "" && p.lacksRoom(wants) {
		return p.shrinkFirst(wants)
	}
	p.request(wants)
	switch {
	case growing.reason != "":
		return p.waitForPods(p.stage.receivers, wants)
	case maps.Equal(p.current, p.stage.split):
		p.closeStage()
		p.status.FinishedStages++
		return wait{reason: ReasonScalingDown, message: fmt.Sprintf("stage %d has reached %s", p.status.FinishedStages, p.current)}.soon()
	case p.held:
		return p.waitForGate()
	}
	return p.write(p.stage.split)
}

// shrinkFirst takes the donor's pods away to make room for the receiver's.
// Before that it spreads their joint traffic over the pods that will be left.
func (p *planner) shrinkFirst(wants map[string]int32) wait {
	if p.held {
		p.request(wants)
		return p.waitForGate()
	}
	receiver, donor := p.stage.receivers[0], p.stage.donors[0]
	ready, left := int64(p.Observed.Revisions[receiver].serving()), p.size.pods(donor, p.stage.split)
	if ready > 0 {
		share := (p.current[receiver] + p.current[donor]) * ready / (ready + int64(left))
		if points := min(share, p.stage.split[receiver]) - p.current[receiver]; points > 0 {
			p.request(wants)
			return p.write(shifted(p.current, donor, receiver, points))
		}
	}
	wants[donor] = min(wants[donor], left)
	p.request(wants)
	return p.waitForPods(p.stage.receivers, wants)
}

func (p *planner) closeStage() {
	p.stage, p.status.TargetFinishTime = nil, nil
}

// finish ends the rollout once the pods are seen to be what the goal needs.
func (p *planner) finish() wait {
	wants := p.wants()
	p.request(wants)
	if w := cmp.Or(p.waitForPods(p.names, wants), p.waitForSurplus(wants)); w.reason != "" {
		return w
	}
	if !p.Observed.Confirmed {
		return p.waitForRouter()
	}
	p.status.Finished, p.replicas, p.held = true, nil, false
	return wait{}
}

// health watches a finished rollout, whose replicas others may now change.
func (p *planner) health() wait {
	if !p.Observed.Confirmed {
		return p.waitForRouter()
	}
	wants := map[string]int32{}
	for name := range p.current {
		wants[name] = min(p.Observed.Revisions[name].Requested, p.size.pods(name, p.current))
	}
	return p.waitForPods(p.names, wants)
}

// entries returns a split with the tags and scales that go with it.
func (p *planner) entries(s Split) []TargetRevision {
	if len(s) == 0 {
		return nil
	}
	entries := spread(s, p.status.Goal(), p.status.StageRevisionStatus, p.Observed.Traffic)
	for i := range entries {
		p.size.scales[entries[i].RevisionName].setOn(&entries[i])
	}
	return entries
}

// step puts the planner's state into the form that the caller acts on.
func (p *planner) step(w wait) Step {
	step := Step{Replicas: p.replicas, Traffic: p.entries(p.written), Surge: p.surge()}
	if p.held {
		step.Traffic = normalize(p.Observed.Traffic)
	}

	status := &p.status
	status.ObservedGeneration = p.Orchestrator.Generation
	status.WrittenSplit = maps.Clone(p.written)
	status.StageTargetRevisions = nil
	if p.stage != nil {
		status.StageTargetRevisions = p.stageEntries()
	}
	status.StageRevisionStatus = p.entries(p.current)
	listed := revisionNames(nil, status.Goal(), status.StageRevisionStatus, status.StageTargetRevisions, step.Traffic)
	status.Revisions = slices.DeleteFunc(slices.Clone(p.names), func(name string) bool {
		return !slices.Contains(listed, name) && p.Observed.Revisions[name].occupied() == 0
	})

	w = p.applyDeadline(w)
	p.setConditions(w)
	step.Status, step.RequeueAfter = *status, w.after
	return step
}
