package rollout

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// planner is the state of one call to Plan.
type planner struct {
	Input
	status RolloutOrchestratorStatus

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
