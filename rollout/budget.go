package rollout

import (
	"maps"
	"math"
	"slices"

	"k8s.io/utils/ptr"
)

func (pods Pods) occupied() int64 {
	return int64(max(pods.Requested, pods.Live)) + int64(pods.Terminating)
}

// serving returns the ready pods that are not about to be taken away.
func (pods Pods) serving() int32 {
	return min(pods.Ready, pods.Requested)
}

func (p *planner) shrinksFirst() bool {
	return p.Settings.Strategy == StrategyResourceUtil && !p.atOnce()
}

// budget returns how many pods growth may bring all revisions to.
func (p *planner) budget() int64 {
	largest := p.size.largest(p.current, p.goal)
	switch {
	case p.atOnce():
		return math.MaxInt64
	case p.Settings.Strategy == StrategyAvailability:
		return max(largest, p.size.total(p.current)) + int64(p.surge())
	case p.stage != nil:
		// The current split may be an interim one, which rounds up on both
		// sides. Counting it would spend a pod that is not there.
		return max(largest, p.size.total(p.stage.split))
	}
	return max(largest, p.size.total(p.current))
}

// wants returns the pods that each revision should have now, budget aside.
func (p *planner) wants() map[string]int32 {
	stopped := ptr.Equal(p.Orchestrator.Spec.Replicas, new(int32(0))) && p.stage == nil && maps.Equal(p.current, p.goal)
	wants := make(map[string]int32, len(p.names))
	for _, name := range p.names {
		requested, want := p.Observed.Revisions[name].Requested, p.size.pods(name, p.current)
		switch direction := p.stage.direction(name); {
		case direction == DirectionUp:
			want = p.size.pods(name, p.stage.split)
		case p.size.fleet == 0 && p.size.scales[name].min == 0 && (requested == 0 || stopped):
			want = 0 // an idle service wakes only the revision that it has to prove
		case direction == DirectionDown && p.shrinksFirst():
			want = max(min(want, requested), p.size.pods(name, p.stage.split)) // what it gave up stays given up
		}
		wants[name] = want
	}
	return wants
}

// lacksRoom reports whether the receiver can only grow once the donor shrinks.
func (p *planner) lacksRoom(wants map[string]int32) bool {
	if !p.shrinksFirst() || maps.Equal(p.current, p.stage.split) {
		return false
	}
	var total int64
	for _, want := range wants {
		total += int64(want)
	}
	return total > p.budget()
}

// request shrinks each revision to its want, and grows it as far toward it as
// the budget allows. Pods make room only once they are seen to be gone.
func (p *planner) request(wants map[string]int32) {
	room := p.budget()
	var others, receivers []string
	for _, name := range p.names {
		room -= p.Observed.Revisions[name].occupied()
		if p.stage.direction(name) == DirectionUp {
			receivers = append(receivers, name)
		} else {
			others = append(others, name)
		}
	}
	p.replicas = make(map[string]int32, len(p.names))
	for _, name := range slices.Concat(others, receivers) { // today's traffic comes first
		pods := p.Observed.Revisions[name]
		growth := max(0, min(int64(wants[name]-pods.Requested), room))
		if pods.Live > pods.Requested {
			// Pods that are about to be deleted would pass for the new ones.
			growth = 0
		}
		room -= growth
		p.replicas[name] = min(wants[name], pods.Requested+int32(growth))
	}
}
