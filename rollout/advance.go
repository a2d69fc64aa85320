package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// advance makes whatever move is due, and returns what the rollout waits for.
func (p *planner) advance() wait {
	if p.status.Finished {
		return p.health()
	}
	if w := p.rescue(); w.reason != "" {
		p.keepUp()
		return w
	}
	if w := p.followRouter(); w.reason != "" {
		p.keepUp()
		return w
	}
	p.endRescue()
	if w := p.judge(); w.reason != "" {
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
	if !p.resized {
		p.closeStage()
	}
	p.stage = p.nextStage()
	turn := p.takeTurn()
	wants := p.wants()
	p.request(wants)
	return cmp.Or(turn, p.waitForPods(p.stage.receivers, wants), wait{reason: ReasonScalingUp, message: "the next stage leads to " + p.stage.split.String()}).soon()
}

// followRouter waits until the router has served the written split for the
// drain period, and then makes that the current one.
func (p *planner) followRouter() wait {
	if len(p.written) == 0 && len(p.current) == 0 {
		return wait{}
	}
	moved := !maps.Equal(p.written, p.current)
	confirmed := p.Observed.Confirmed && len(p.written) > 0
	if moved && p.canWriteBack(confirmed) {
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
	if left := p.status.ConfirmedAt.Add(p.Settings.Drain).Sub(p.Now); left > 0 && p.mustDrain() {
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

// mustDrain reports whether to wait for older requests. An abort does not if no revision
// has a ready pod to lose. That goes for one that it leads back to as well, whose turn to
// grow may come only in a later stage.
func (p *planner) mustDrain() bool {
	return !p.aborted() || slices.ContainsFunc(p.names, func(name string) bool {
		return p.Observed.Revisions[name].Ready > p.size.pods(name, p.written)
	})
}

// canWriteBack reports whether the written split should give way to the current
// one: no stage asks for it, and the current one's pods are still there. One
// that the router has confirmed is undone only if that serves an abort.
func (p *planner) canWriteBack(confirmed bool) bool {
	switch {
	case p.held || len(p.current) == 0:
		return false
	case len(p.written) == 0:
		return true
	case confirmed && (!p.aborted() || distance(p.current, p.goal) >= distance(p.written, p.goal)):
		return false
	}
	for name, percent := range p.current {
		short := p.down(name) || confirmed && p.status.RescueReason == "" && p.Observed.Revisions[name].serving() < p.size.pods(name, p.current)
		if percent > p.written[name] && short {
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
	turn := p.takeTurn()
	wants := p.wants()
	if turn.reason != "" {
		p.request(wants)
		return turn
	}
	growing := p.waitForPods(p.stage.receivers, wants)
	if p.aborted() && p.overdue() && !slices.ContainsFunc(p.stage.receivers, p.down) {
		growing = wait{} // an abort goes on with the pods that it could get
	}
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
	if p.rescuedPastHold() {
		return p.waitForGate()
	}
	p.status.Finished, p.status.RescueReason, p.replicas, p.held = true, "", nil, false
	return p.health()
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
	if w := p.waitForPods(p.names, wants); w.reason != "" {
		return w
	}
	for _, name := range p.names {
		if p.current[name] > 0 && p.down(name) {
			return wait{reason: ReasonNoPods, message: fmt.Sprintf("%s has %d%% of the traffic and no replicas: scale the orchestrator to give it some", name, p.current[name])}
		}
	}
	return wait{}
}
