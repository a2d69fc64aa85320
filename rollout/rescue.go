package rollout

import (
	"fmt"
	"maps"
	"slices"
)

// A rescue moves traffic outside any stage, and past any hold. The split that it
// writes becomes the current one at once, so the revisions that took the traffic
// grow to carry it, and the rollout then goes on from there.

// down reports whether every request to a revision would fail.
func (p *planner) down(name string) bool {
	pods := p.Observed.Revisions[name]
	return pods.serving() == 0 && !pods.OnDemand
}

// capacity returns the millionths of all traffic that a revision has pods for.
func (p *planner) capacity(name string) int64 {
	if p.down(name) {
		return 0
	}
	return max(1, int64(max(1, p.Observed.Revisions[name].serving()))*1e6/int64(p.size.full(name)))
}

// carriers returns the capacity of the revisions that a rescue may give traffic
// to. Those that have some already come first, except that an abort prefers its
// goal. The goal's and the last rollout's are used only if all of those are down.
func (p *planner) carriers() map[string]int64 {
	serving := maps.Clone(p.current)
	maps.Copy(serving, p.written)
	tiers := []Split{serving, p.goal, p.previous}
	if p.aborted() {
		tiers = []Split{p.goal, serving}
	}
	carriers := map[string]int64{}
	for _, tier := range tiers {
		for name := range tier {
			if !p.down(name) {
				carriers[name] = p.capacity(name)
			}
		}
		if len(carriers) > 0 {
			break
		}
	}
	return carriers
}

// overloaded returns the revisions that cannot carry their share of s, each with
// the percent that it can. One that is down can carry none. During a rollout, one
// that has lost more than half of its pods is overloaded too, if each of the rest
// gets more than twice the load that it would under an even spread.
func (p *planner) overloaded(s Split) map[string]int64 {
	all := p.carriers()
	for name := range s {
		all[name] = p.capacity(name)
	}
	var total int64
	for _, capacity := range all {
		total += capacity
	}
	shares := map[string]int64{}
	for name, percent := range s {
		pods, even := p.Observed.Revisions[name], 100*all[name]/max(1, total)
		crippled := !p.status.Finished && !pods.OnDemand && 2*int64(pods.serving()) < int64(min(pods.Requested, p.size.pods(name, s)))
		if p.down(name) || crippled && percent > 2*even && (!p.aborted() || percent > p.goal[name]) {
			shares[name] = even
		}
	}
	return shares
}

// overreached returns a revision to which somebody else has given more traffic
// than it has ready pods for, as a route that is applied again does.
func (p *planner) overreached() (name string, ok bool) {
	for _, name := range slices.Sorted(maps.Keys(p.written)) {
		raised := len(p.status.WrittenSplit) > 0 && p.written[name] > max(p.current[name], p.status.WrittenSplit[name])
		if raised && p.Observed.Revisions[name].serving() < p.size.pods(name, p.written) {
			return name, true
		}
	}
	return "", false
}

// diversion returns the split that rescues the written one, and why it needs to
// be rescued. It is nil if it does not, or if no revision could do better.
func (p *planner) diversion() (Split, string) {
	if back := p.goal.without(p.down); p.rejected && len(back) > 0 {
		return back, p.status.AbortReason
	}
	if p.stopped() {
		return nil, ""
	}
	describe := func(name string) string {
		pods := p.Observed.Revisions[name]
		return because(fmt.Sprintf("%s had %d ready pods for %d%% of the traffic", name, pods.serving(), p.written[name]), pods.Cause)
	}
	if name, ok := p.overreached(); ok && len(p.current) > 0 && len(p.overloaded(p.current)) == 0 {
		return p.current, describe(name)
	}

	shares, carriers := p.overloaded(p.written), p.carriers()
	maps.DeleteFunc(carriers, func(name string, _ int64) bool { _, ok := shares[name]; return ok })
	if len(shares) == 0 || len(carriers) == 0 {
		return nil, ""
	}
	var freed int64
	for name, share := range shares {
		freed += p.written[name] - share
	}
	to := apportion(freed, carriers)
	for name, percent := range p.written {
		if share, ok := shares[name]; ok {
			percent = share
		}
		if percent > 0 {
			to[name] += percent
		}
	}
	return to, describe(slices.Min(slices.Collect(maps.Keys(shares))))
}

// rescue writes the diversion, if one is called for.
func (p *planner) rescue() wait {
	to, reason := p.diversion()
	servesNobody := func(name string) bool { return p.written[name] > 0 && p.down(name) }
	switch {
	case to == nil || maps.Equal(to, p.written):
		return wait{}
	case p.stage != nil && maps.Equal(to, p.stage.split) && !p.held && slices.ContainsFunc(p.names, servesNobody):
		return p.write(to) // the stage was about to, as after resourceUtil has stopped a last pod
	case !maps.Equal(to, p.current):
		p.closeStage()
		p.names = revisionNames(p.names, to.TargetRevisions())
		p.status.StageRevisionStatus, p.current = p.entries(to), to
		if a := p.status.Analysis; a != nil {
			a.Split, a.Since, a.Passed = nil, nil, nil
		}
	}
	p.status.RescueReason = reason
	return p.write(to)
}

// endRescue notes that the current split, which the router serves, has its pods.
func (p *planner) endRescue() {
	short := func(name string) bool { return p.Observed.Revisions[name].serving() < p.need(name, p.current) }
	if !slices.ContainsFunc(p.names, short) && !p.rescuedPastHold() {
		p.status.RescueReason = ""
	}
}

// rescuedPastHold reports whether only a rescue has brought a held rollout to
// its target. It does not finish then, so that it can still be aborted.
func (p *planner) rescuedPastHold() bool {
	return p.held && p.status.RescueReason != "" && maps.Equal(p.current, p.goal) && !maps.Equal(p.goal, SplitOf(p.status.InitialRevisions))
}

// needsRepair reports whether a finished rollout must begin again, because its
// traffic needs a rescue or its revisions have lost replicas that are not theirs
// to lose.
func (p *planner) needsRepair() bool {
	to, _ := p.diversion()
	for name := range p.current {
		requested, want := p.Observed.Revisions[name].Requested, max(p.need(name, p.current), p.kept(name))
		emptied := p.Orchestrator.Spec.Replicas != nil && requested == 0 && p.down(name)
		if requested != want && (p.OwnsReplicas || emptied) {
			return true
		}
	}
	return to != nil
}
