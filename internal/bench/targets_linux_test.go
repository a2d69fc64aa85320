package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const kib, mib = 1 << 10, 1 << 20

// target is one promise, with what was measured of it.
type target struct {
	measure, goal, measured string
	met                     bool
	// profile says where the time goes, for a target that is missed.
	profile string
}

// bound is what a ratio must keep to.
type bound struct {
	text   string
	admits func(ratio float64) bool
}

func atMost(limit float64) bound {
	return bound{fmt.Sprintf("at most %g×", limit), func(r float64) bool { return r <= limit }}
}

func below(limit float64) bound {
	return bound{fmt.Sprintf("below %g×", limit), func(r float64) bool { return r < limit }}
}

func fasterBy(factor float64) bound {
	return bound{fmt.Sprintf("%g× faster", factor), func(r float64) bool { return r >= factor }}
}

func quotient(a, b time.Duration) float64 { return float64(a) / float64(b) }

type targets []target

// ratio judges a against b, in wall and in CPU time, if both were measured.
func (ts *targets) ratio(measure string, a, b cost, goal bound) {
	if a.ops == 0 || b.ops == 0 {
		return
	}
	wall, cpu := quotient(a.wall, b.wall), quotient(a.cpu, b.cpu)
	measured := fmt.Sprintf("%s× wall, %s× CPU", figure(wall), figure(cpu))
	ts.add(measure, goal.text, measured, goal.admits(wall) && goal.admits(cpu))
}

func (ts *targets) add(measure, goal, measured string, met bool) {
	*ts = append(*ts, target{measure: measure, goal: goal, measured: measured, met: met})
}

// explain gives the last target its profile.
func (ts targets) explain(profile string) { ts[len(ts)-1].profile = profile }

func (ts targets) table(title string) string {
	var judged [][]string
	for _, t := range ts {
		verdict := "met"
		if !t.met {
			verdict = strings.TrimSuffix("**missed**: "+t.profile, ": ")
		}
		judged = append(judged, []string{t.measure, t.goal, t.measured, verdict})
	}
	return table(title, []string{"Measure", "Target", "Measured", "Result"}, judged)
}

// profiled is ratio, with what profile returns as the cause of a miss.
func (ts *targets) profiled(measure string, a, b cost, goal bound, profile func() string) {
	if a.ops > 0 && b.ops > 0 {
		ts.ratio(measure, a, b, goal)
		ts.explain(profile())
	}
}

// reuseTarget judges a check that reuses its plan against one that does not.
func (ts *targets) reuseTarget(measure string, reuse, whole, read cost, goal bound) {
	ts.profiled(measure, reuse, whole, goal, func() string {
		return fmt.Sprintf("the read alone is %s× wall, %s× CPU", figure(quotient(read.wall, whole.wall)), figure(quotient(read.cpu, whole.cpu)))
	})
}

func (r *report) targets() (ts targets) {
	for _, s := range subjects {
		check := r.compared[s.kind].check
		native, floor := check[wayNative], check[wayFloor]
		ts.profiled("Check against the floor, `"+s.kind+"`", native, floor, atMost(1.15), func() string {
			return fmt.Sprintf("of the floor's CPU time, the provider takes %s× and settle %s×",
				figure(quotient(native.cpu-native.own, floor.cpu)), figure(quotient(native.own, floor.cpu)))
		})
	}
	for _, kind := range []string{randomString, certificate, deployment} {
		check := r.compared[kind].check
		ts.reuseTarget("Check with plan reuse against the floor, `"+kind+"`", check[wayReuse], check[wayFloor], check[wayRead], atMost(0.5))
	}
	for _, kind := range []string{sdkSmall, sdkWide} {
		check := r.compared[kind].check
		ts.reuseTarget("Linked check with plan reuse against one without, `"+kind+"`", check[wayLinkedReuse], check[wayLinked], check[wayLinkedRead], atMost(0.4))
	}
	random, twin := r.compared[randomString], r.compared[twinString]
	ts.ratio("Check against the baseline, `random_string`", random.check[wayBaseline], random.check[wayNative], fasterBy(150))
	ts.ratio("Linked check against the floor, `twin_string`", twin.check[wayLinked], twin.check[wayFloor], below(1))
	ts.ratio("Create against the baseline, `random_string`", random.create[wayBaseline], random.create[wayNative], fasterBy(30))
	ts.profiled("Create against the floor, `random_string`", random.create[wayNative], random.create[wayFloor], atMost(2), func() string {
		return fmt.Sprintf("its two saves take %s× the floor's wall time", figure(quotient(random.saving, random.create[wayFloor].wall)))
	})
	if random.syncs > 0 {
		ts.add("Syncs in that create", "at most 7", fmt.Sprint(random.syncs), random.syncs <= 7)
	}
	r.cliTargets(&ts)

	idle := func(which string, heap int) {
		ts.add("Heap per idle workspace, "+which, "at most 16 KiB", size(heap), 0 < heap && heap <= 16*kib) // at or below 0, something else was freed meanwhile
	}
	for _, s := range subjects {
		if heap := r.compared[s.kind].idleHeap; heap != 0 {
			idle("`"+s.kind+"`", heap)
		}
	}
	if f := r.fleet; f != nil {
		idle("1,000 that the store created", f.createdHeap)
		idle("10,000 that it loaded", f.loadedHeap)
		ts.add("Goroutines and open files that those add", "none",
			fmt.Sprintf("%d and %d", f.idle.goroutines, f.idle.files), f.idle.goroutines <= 0 && f.idle.files <= 0)
		ts.ratio("Check at 10,000 workspaces against 1,000", f.large, f.small, atMost(1.1))
		ts.ratio("First sweep after a restart against a warm one", f.restarted, f.large, atMost(2.5))
		ts.add("Writes in those two sweeps", "none", fmt.Sprint(f.writes), f.writes == 0)
	}
	flat := func(measure string, s *soakResult) {
		ts.add(measure, "flat: grows under 1 MiB", size(s.early)+" to "+size(s.late), s.late-s.early < mib)
	}
	if s := r.soak; s != nil {
		flat("Heap from check 10,000 to 100,000", s)
		ts.add("The provider's peak resident memory in that run", "under 200 MiB", size(s.provider), s.provider > 0 && s.provider < 200*mib)
	}
	if s := r.linkedSoak; s != nil {
		flat("Heap from check 10,000 to 100,000, linked", s)
	}
	if b := r.busy; b != nil {
		ratio := quotient(b.busy.median, b.idle.median)
		ts.add("Median check beside 100 slow applies, against idle", "at most 2×", figure(ratio)+"×", ratio <= 2)
	}
	return ts
}

// cliTargets judges the CLI engine's check by the type on which it does worst.
func (r *report) cliTargets(ts *targets) {
	worst := func(measure, engine, baseline string) {
		var highest float64
		var kind string
		for _, s := range subjects {
			costs := r.compared[s.kind].check
			if a, b := costs[engine], costs[baseline]; a.ops > 0 && b.ops > 0 {
				if ratio := max(quotient(a.wall, b.wall), quotient(a.cpu, b.cpu)); ratio > highest {
					highest, kind = ratio, s.kind
				}
			}
		}
		a, b := r.compared[kind].check[engine], r.compared[kind].check[baseline]
		ts.profiled(measure+", at worst (`"+kind+"`)", a, b, atMost(1), func() string {
			return fmt.Sprintf("the CLI and the provider alone take %s× the baseline's CPU time", figure(quotient(a.cpu-a.own, b.cpu)))
		})
	}
	worst("CLI engine's check against the baseline's", wayCLI, wayBaseline)
	worst("The same, both shared", wayCLIShared, wayBaselineShared)
}

func TestATargetIsMetOnlyInBothWallAndCPUTime(t *testing.T) {
	floor := cost{ops: 1, wall: 100, cpu: 100}
	for native, met := range map[[2]time.Duration]bool{{115, 115}: true, {116, 100}: false, {100, 116}: false} {
		r := report{compared: map[string]comparison{randomString: {
			check: map[string]cost{wayFloor: floor, wayNative: {ops: 1, wall: native[0], cpu: native[1]}},
		}}}
		if judged := r.targets(); assert.Len(t, judged, 1, "what was not measured is not judged") {
			assert.Equal(t, met, judged[0].met, judged[0].measured)
		}
	}
}
