package rollout_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/rollout"
)

var revisions = []string{"a", "b", "c", "d", "e"}

// chaos is a world with slow and crashing pods, a slow router, a controller
// that dies between writes, a user who keeps changing things, an autoscaler, and
// a tool that applies old manifests again.
type chaos struct {
	*world
	rng    *rand.Rand
	scales map[string][2]int32

	// served is what the router really does, which the planner cannot see.
	served rollout.Split
	// retired holds each split that the router has stopped serving, and when.
	retired []retiredSplit
	// reached holds the split at the start, and each target that was served.
	reached []rollout.Split
	// errors is what the analysis measures, if there is one.
	errors []float64

	invariants []invariant
}

type retiredSplit struct {
	split rollout.Split
	at    time.Time
}

func newChaos(t *testing.T, rng *rand.Rand, invariants []invariant) *chaos {
	c := &chaos{world: newWorld(t, "", "", 0), rng: rng, invariants: invariants, scales: map[string][2]int32{}}
	for _, name := range revisions {
		if rng.IntN(4) == 0 {
			low := rng.Int32N(6)
			c.scales[name] = [2]int32{low, rng.Int32N(2) * (low + rng.Int32N(20))}
		}
	}
	c.Settings.Ratio = pick(rng, 5, 10, 10, 25, 30, 50, 100)
	c.Settings.Strategy = pick(rng, rollout.StrategyAvailability, rollout.StrategyResourceUtil)
	c.Settings.AllAtOnce = rng.IntN(10) == 0
	c.Settings.Drain = pick(rng, -1, 10*time.Second)
	c.Observed.Traffic, c.Observed.Confirmed = c.randomSplit(), true
	c.Orchestrator.Spec.TargetRevisions = c.randomSplit()
	c.served = rollout.SplitOf(c.Observed.Traffic)
	c.reached, c.errors, c.OwnsReplicas = []rollout.Split{c.served}, []float64{0}, rng.IntN(3) == 0
	if rng.IntN(3) == 0 {
		c.Orchestrator.Spec.Analysis = errorsAtMost(0.01)
		c.Orchestrator.Spec.Analysis.Pause = &metav1.Duration{Duration: pick(rng, 0, 15*time.Second)}
		c.Orchestrator.Spec.Analysis.AbortInStages = rng.IntN(3) == 0
		c.metric = func(string) rollout.Measurement { return rollout.Measurement{Values: c.errors} }
	}
	fleet := c.randomFleet()
	for name, percent := range c.served {
		c.setPods(name, pods(c.fullSize(name, fleet), percent))
	}
	return c
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (c *chaos) randomFleet() int32 { return c.rng.Int32N(pick[int32](c.rng, 3, 12, 40, 1000)) }

func (c *chaos) randomSplit() []rollout.TargetRevision {
	list := make([]rollout.TargetRevision, 1+c.rng.IntN(4))
	tags, left := c.rng.Perm(8), int64(100)
	for i := range list {
		name, percent := pick(c.rng, revisions...), c.rng.Int64N(left+1)
		if i == len(list)-1 {
			percent = left
		}
		left -= percent
		list[i] = rollout.TargetRevision{RevisionName: name, Percent: &percent, MinScale: new(c.scales[name][0]), MaxScale: new(c.scales[name][1])}
		if tags[i] < 4 {
			list[i].Tag = fmt.Sprint("tag", tags[i])
		}
	}
	return list
}

// disturb lets one random thing happen.
func (c *chaos) disturb() {
	switch n := c.rng.IntN(200); {
	case n < 70:
		c.reconcile(len(revisions) + 2)
	case n < 80:
		c.reconcile(c.rng.IntN(len(revisions) + 2))
	case n < 105:
		c.movePods(pick(c.rng, revisions...))
	case n < 125:
		for name, pods := range c.Observed.Revisions {
			c.setPods(name, pods.Requested)
			c.edit(name, func(p *rollout.Pods) { p.Terminating = max(0, pods.Live-pods.Requested) })
		}
	case n < 131:
		c.edit(pick(c.rng, revisions...), func(p *rollout.Pods) { p.Ready = c.rng.Int32N(p.Ready + 1) })
	case n < 170:
		c.moveRouter()
	case n < 193:
		c.Now = c.Now.Add(pick(c.rng, time.Second, 11*time.Second, 11*time.Second, 3*time.Minute))
	default:
		c.intervene()
	}
}

// intervene is the user changing something.
func (c *chaos) intervene() {
	switch c.rng.IntN(15) {
	case 10:
		if c.status().TargetRevisions == nil {
			return // the pods that lose their traffic would never have been the orchestrator's
		}
		c.Observed.Traffic, c.Observed.Confirmed = pick(c.rng, c.reached[0].TargetRevisions(), c.randomSplit()), false
		for i, e := range c.Observed.Traffic {
			c.Observed.Traffic[i].MinScale, c.Observed.Traffic[i].MaxScale = new(c.scales[e.RevisionName][0]), new(c.scales[e.RevisionName][1])
		}
	case 11:
		if names := c.status().Revisions; len(names) > 0 {
			c.edit(pick(c.rng, names...), func(p *rollout.Pods) { p.Requested = pick(c.rng, 0, c.randomFleet()) })
		}
	case 12:
		c.errors = pick(c.rng, []float64{0}, []float64{0.5}, nil)
	case 13:
		c.Orchestrator.Spec.Replicas = new(1 + c.randomFleet())
	case 0:
		c.Orchestrator.Spec.TargetRevisions = c.randomSplit()
	case 1:
		if initial := c.status().InitialRevisions; initial != nil {
			c.Orchestrator.Spec.TargetRevisions = initial
		}
	case 2:
		rollout.UpdateInitialFinalTargetRev(c.randomSplit(), c.Orchestrator, nil, c.Observed)
	case 3:
		c.Orchestrator.Spec.Replicas = pick(c.rng, nil, new(c.randomFleet()), new(c.randomFleet()))
	case 4:
		c.Settings.Ratio, c.Settings.Strategy = pick(c.rng, 5, 20, 60), pick(c.rng, rollout.StrategyAvailability, rollout.StrategyResourceUtil)
	default:
		c.Gate = rollout.Gate{Hold: c.rng.IntN(4) == 0, Abort: c.rng.IntN(8) == 0}
	}
}

// movePods takes some of a revision's pods one step along their life.
func (c *chaos) movePods(name string) {
	c.edit(name, func(p *rollout.Pods) {
		p.Terminating -= c.rng.Int32N(p.Terminating + 1)
		p.Ready += c.rng.Int32N(p.Live - p.Ready + 1)
		if p.Live > p.Requested {
			p.Terminating += p.Live - p.Requested
			p.Live, p.Ready = p.Requested, min(p.Ready, p.Requested)
		}
		p.Live += c.rng.Int32N(p.Requested - p.Live + 1)
	})
}

// moveRouter serves what is written, or confirms it if it is served already.
func (c *chaos) moveRouter() {
	if written := rollout.SplitOf(c.Observed.Traffic); !maps.Equal(written, c.served) {
		c.retired = append(c.retired, retiredSplit{c.served, c.Now})
		c.served = written
		return
	}
	c.Observed.Confirmed = true
}

// reconcile plans, and dies after the given number of writes.
func (c *chaos) reconcile(writes int) {
	step, err := rollout.Plan(c.Input)
	require.NoError(c.t, err)
	if c.Observed.Confirmed && (c.status().TargetRevisions == nil || maps.Equal(c.served, rollout.SplitOf(c.status().TargetRevisions))) {
		c.reached = append(c.reached, c.served)
	}
	for _, inv := range c.invariants {
		inv.step(c, step)
	}
	if writes == 0 {
		return
	}
	c.Orchestrator.Status = step.Status
	c.answer(step.Queries)
	for _, i := range c.rng.Perm(len(revisions) + 1)[:writes-1] {
		if i == len(revisions) {
			c.Observed.Confirmed = c.Observed.Confirmed && maps.Equal(rollout.SplitOf(step.Traffic), rollout.SplitOf(c.Observed.Traffic))
			c.Observed.Traffic = step.Traffic
		} else if n, ok := step.Replicas[revisions[i]]; ok {
			c.edit(revisions[i], func(p *rollout.Pods) { p.Requested = n })
		}
	}
}

// heal ends the chaos, and runs the rollout to its end.
func (c *chaos) heal() {
	c.Gate, c.errors = rollout.Gate{}, []float64{0}
	c.Orchestrator.Generation++ // or replicas that were changed after the end would be left alone
	for range 1500 {
		c.reconcile(len(revisions) + 2)
		for name, pods := range c.Observed.Revisions {
			c.setPods(name, pods.Requested)
		}
		c.moveRouter()
		c.moveRouter()
		c.Now = c.Now.Add(max(5*time.Second, c.Settings.Drain))
		if c.status().Finished {
			return
		}
	}
	require.FailNow(c.t, "the rollout is stuck", c.dump())
}

// require fails the test with the whole state of the world.
func (c *chaos) require(ok bool, step rollout.Step, format string, args ...any) {
	if !ok {
		c.t.Helper()
		require.FailNow(c.t, fmt.Sprintf(format, args...), "%s\nstep %s", c.dump(), marshal(c.t, step))
	}
}

func (c *chaos) dump() string {
	return fmt.Sprintf("served %s\ninput %s", c.served, marshal(c.t, c.Input))
}

func marshal(t testing.TB, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func snapshot(in rollout.Input) rollout.Input {
	in.Orchestrator = in.Orchestrator.DeepCopy()
	in.Observed.Revisions = maps.Clone(in.Observed.Revisions)
	in.Observed.Traffic = (&rollout.RolloutOrchestratorSpec{TargetRevisions: in.Observed.Traffic}).DeepCopy().TargetRevisions
	return in
}

// The arithmetic of docs/rollout.md, kept apart from the planner's own.

func pods(n int32, percent int64) int32 {
	p := int32(percent)
	if p < 50 {
		return (n*p + 99) / 100
	}
	return max(n*p/100, n*(p-1)/100+1)
}

func (c *chaos) fullSize(name string, fleet int32) int32 {
	if high := c.scales[name][1]; high > 0 {
		fleet = min(fleet, high)
	}
	return max(fleet, c.scales[name][0], 1)
}

func (c *chaos) need(step rollout.Step, name string, s rollout.Split) int32 {
	return pods(c.fullSize(name, *step.Status.Replicas), s[name])
}

func (c *chaos) budget(step rollout.Step) int32 {
	current, stage, goal := splits(step)
	var largest, now, next int32
	for _, name := range revisions {
		if current[name] > 0 || goal[name] > 0 {
			largest = max(largest, c.fullSize(name, *step.Status.Replicas))
		}
		now, next = now+c.need(step, name, current), next+c.need(step, name, stage)
	}
	if c.Settings.Strategy == rollout.StrategyResourceUtil {
		return max(largest, now, next)
	}
	return max(largest, now) + max(1, (largest*int32(c.Settings.Ratio)+99)/100)
}

func splits(step rollout.Step) (current, stage, goal rollout.Split) {
	return rollout.SplitOf(step.Status.StageRevisionStatus), rollout.SplitOf(step.Status.StageTargetRevisions), rollout.SplitOf(step.Status.Goal())
}

// shrinksFirst reports whether a revision is the donor of a resourceUtil stage.
func (c *chaos) shrinksFirst(step rollout.Step, name string) bool {
	return c.Settings.Strategy == rollout.StrategyResourceUtil && !c.Settings.AllAtOnce &&
		slices.ContainsFunc(step.Status.StageTargetRevisions, func(e rollout.TargetRevision) bool {
			return e.RevisionName == name && e.Direction == rollout.DirectionDown
		})
}

// serving returns a revision's ready pods that are not about to be deleted.
func (c *chaos) serving(name string) int32 {
	return min(c.Observed.Revisions[name].Ready, c.Observed.Revisions[name].Requested)
}

// leaving reports whether a step is part of a rescue or an abort.
func leaving(step rollout.Step) bool {
	return step.Status.RescueReason != "" || step.Status.AbortReason != ""
}

// stopped reports whether the spec asks for no pods at all, with nothing to move.
func (c *chaos) stopped(step rollout.Step) bool {
	current, _, goal := splits(step)
	replicas := c.Orchestrator.Spec.Replicas
	return replicas != nil && *replicas == 0 && maps.Equal(current, goal)
}
