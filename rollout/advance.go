package rollout

import (
	"cmp"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
