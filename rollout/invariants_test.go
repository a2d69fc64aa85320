package rollout_test

import (
	"encoding/json"
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/rollout"
)

var rollouts = flag.Int("rollouts", 25, "how many rollouts each invariant is checked on")

// met counts the steps that put an invariant to the test. With none, the
// generator has stopped reaching that case.
func met(t *testing.T, what string) *int {
	n := new(0)
	t.Cleanup(func() { assert.Positive(t, *n, "no rollout had %s", what) })
	return n
}

func TestEverySplitSumsTo100(t *testing.T) {
	eachRollout(t, 1, func(c *chaos, step rollout.Step) {
		c.require(step.Traffic != nil, step, "no traffic")
		for _, list := range [][]rollout.TargetRevision{step.Traffic, step.Status.StageRevisionStatus, step.Status.StageTargetRevisions} {
			var sum int64
			for _, e := range list {
				c.require(*e.Percent >= 0 && *e.Percent <= 100, step, "%s has %d percent", e.RevisionName, *e.Percent)
				sum += *e.Percent
			}
			c.require(list == nil || sum == 100, step, "a split sums to %d", sum)
		}
	}, nil)
}

func TestNoGrowthPassesTheBudget(t *testing.T) {
	full := met(t, "growth that filled the budget beside terminating pods")
	eachRollout(t, 2, func(c *chaos, step rollout.Step) {
		var grew bool
		var occupied, terminating int32
		for _, name := range revisions {
			pods := c.Observed.Revisions[name]
			grew = grew || step.Replicas[name] > pods.Requested
			occupied += max(step.Replicas[name], pods.Requested, pods.Live) + pods.Terminating
			terminating += pods.Terminating
		}
		if grew && !c.Settings.AllAtOnce {
			c.require(occupied <= c.budget(step), step, "%d pods in a budget of %d", occupied, c.budget(step))
			if occupied == c.budget(step) && terminating > 0 {
				*full++
			}
		}
	}, nil)
}

func TestTrafficGoesOnlyWherePodsAreAndPodsStayWhereTrafficIs(t *testing.T) {
	interims, writeBacks := met(t, "an interim split"), met(t, "a split written back")
	eachRollout(t, 3, func(c *chaos, step rollout.Step) {
		current, stage, _ := splits(step)
		before, written := rollout.SplitOf(c.Observed.Traffic), rollout.SplitOf(step.Traffic)
		for _, name := range revisions {
			pods := c.Observed.Revisions[name]
			switch {
			case written[name] <= before[name] || pods.Ready >= c.need(step, name, written):
			case maps.Equal(written, current):
				c.require(!c.Observed.Confirmed, step, "a confirmed split was undone without pods")
			default:
				c.require(c.Settings.Strategy == rollout.StrategyResourceUtil, step, "%s got traffic without pods", name)
				c.require(pods.Ready > 0 && written[name] <= stage[name], step, "the interim gives %s too much", name)
				*interims++
			}
			if written[name] > before[name] && maps.Equal(written, current) {
				*writeBacks++
			}

			floor := max(c.need(step, name, current), c.need(step, name, written), c.need(step, name, before))
			if c.shrinksFirst(step, name) {
				floor = c.need(step, name, stage)
			}
			if n, ok := step.Replicas[name]; ok && n < pods.Requested && !c.stopped(step) {
				c.require(n >= floor, step, "%s shrank to %d, below %d", name, n, floor)
			}
		}
	}, nil)
}

func TestPodsGoOnlyAfterTheRouterHasMovedAndDrained(t *testing.T) {
	shrinks := met(t, "a revision that shrank")
	eachRollout(t, 4, func(c *chaos, step rollout.Step) {
		inUse := []rollout.Split{c.served}
		for _, r := range c.retired {
			if c.Now.Sub(r.at) < c.Settings.Drain {
				inUse = append(inUse, r.split)
			}
		}
		for name, n := range step.Replicas {
			if n >= c.Observed.Revisions[name].Requested || c.shrinksFirst(step, name) || c.stopped(step) {
				continue
			}
			*shrinks++
			for _, s := range inUse {
				c.require(n >= c.need(step, name, s), step, "%s shrank to %d while requests follow %s", name, n, s)
			}
		}
	}, nil)
}

func TestEveryStageGainsGroundAndTheEndIsQuiet(t *testing.T) {
	eachRollout(t, 5, func(c *chaos, step rollout.Step) {
		current, stage, goal := splits(step)
		if len(stage) == 0 {
			return
		}
		for _, name := range revisions {
			c.require(min(current[name], goal[name]) <= stage[name] && stage[name] <= max(current[name], goal[name]), step, "%s moves away", name)
		}
		opened := !maps.Equal(stage, rollout.SplitOf(c.status().StageTargetRevisions))
		c.require(!opened || !maps.Equal(stage, current), step, "a stage moves nothing")
	}, func(c *chaos) {
		assert.LessOrEqual(t, c.status().FinishedStages, int32(100))
		assert.Equal(t, rollout.SplitOf(c.status().Goal()), c.served)
		c.plan()
		before := snapshot(c.Input)
		c.Now = c.Now.Add(time.Hour)
		step := c.plan()
		assert.Equal(t, before.Orchestrator.Status, step.Status)
		assert.Equal(t, before.Observed, c.Observed)
		assert.Nil(t, step.Replicas)
		assert.Zero(t, step.RequeueAfter)
	})
}

func TestATimeoutChangesOnlyConditions(t *testing.T) {
	timeouts := met(t, "a timeout")
	eachRollout(t, 6, func(c *chaos, step rollout.Step) {
		if meta.FindStatusCondition(step.Status.Conditions, rollout.ConditionReady).Reason != rollout.ReasonStageTimeout {
			return
		}
		*timeouts++
		in := snapshot(c.Input)
		in.Orchestrator.Status.TargetFinishTime.Time = c.Now.Add(time.Minute)
		patient, err := rollout.Plan(in)
		require.NoError(t, err)
		require.NotEqual(t, step.Status.Conditions, patient.Status.Conditions)
		patient.Status.Conditions, patient.Status.TargetFinishTime, patient.RequeueAfter = step.Status.Conditions, step.Status.TargetFinishTime, 0
		require.Equal(t, step, patient)
	}, nil)
}

func TestAnySplitIsReachedWithItsTagsKept(t *testing.T) {
	three, aborts := met(t, "three revisions with traffic"), met(t, "an abort")
	eachRollout(t, 7, func(c *chaos, step rollout.Step) {
		written := rollout.SplitOf(step.Traffic)
		if len(written) >= 3 {
			*three++
		}
		if step.Status.AbortReason != "" {
			*aborts++
		} else if (c.Gate.Hold || c.Gate.Abort) && !step.Status.Finished {
			c.require(text(step.Traffic) == text(c.Observed.Traffic), step, "traffic changed under a hold")
			return
		}
		want := map[string]string{}
		for _, e := range c.status().StageRevisionStatus {
			departing := !slices.ContainsFunc(step.Status.Goal(), func(g rollout.TargetRevision) bool { return g.RevisionName == e.RevisionName })
			if departing && written[e.RevisionName] > 0 {
				want[e.Tag] = e.RevisionName
			}
		}
		for _, e := range step.Status.Goal() {
			want[e.Tag] = e.RevisionName
		}
		got := map[string]string{}
		for _, e := range step.Traffic {
			c.require(e.Tag == "" || got[e.Tag] == "", step, "%s appears twice", e.Tag)
			got[e.Tag] = e.RevisionName
		}
		for tag, name := range want {
			c.require(tag == "" || got[tag] == name, step, "%s lost the tag %s", name, tag)
		}
	}, func(c *chaos) {
		goal := c.Orchestrator.Spec.TargetRevisions
		if c.status().AbortReason != "" {
			goal = c.status().InitialRevisions
		}
		assert.Equal(t, text(goal), text(c.Observed.Traffic))
		step := c.plan()
		for _, name := range revisions {
			if need := c.need(step, name, c.served); *step.Status.Replicas > 0 || need == 0 {
				assert.Equal(t, need, c.Observed.Revisions[name].Requested, name)
			}
		}
	})
}

// Every invariant is checked on rollouts whose controller dies between writes.
// This one adds that a new process, which has only the stored object, plans
// the same.
func TestPlanningIsAPureFunctionOfWhatIsStored(t *testing.T) {
	eachRollout(t, 8, func(c *chaos, step rollout.Step) {
		if c.rng.IntN(4) > 0 {
			return
		}
		stored := marshal(t, c.Input)
		var restarted rollout.Input
		require.NoError(t, json.Unmarshal([]byte(stored), &restarted))
		again, err := rollout.Plan(restarted)
		require.NoError(t, err)
		c.require(equality.Semantic.DeepEqual(step, again), step, "a restart planned %s", marshal(t, again))

		for _, e := range slices.Concat(again.Traffic, again.Status.StageRevisionStatus, again.Status.TargetRevisions, again.Status.InitialRevisions) {
			*e.Percent = -1
		}
		c.require(marshal(t, restarted) == stored, step, "the input was changed, or the step shares memory with it")
	}, nil)
}
