package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/rollout"
)

func (w *world) crash(name string) {
	w.edit(name, func(p *rollout.Pods) { p.Ready, p.Cause = 0, "CrashLoopBackOff" })
}

// heldAtStage stops a rollout of four pods from a to b, once its pods have settled.
func heldAtStage(t *testing.T, stage int32) *world {
	w := newWorld(t, "a=100", "b=100", 4)
	w.untilStage(stage)
	w.Gate.Hold = true
	w.untilReason(rollout.ReasonHeld)
	return w
}

func TestTrafficLeavesARevisionThatIsDownAtOnceThoughTheRolloutIsHeld(t *testing.T) {
	w := heldAtStage(t, 3)
	w.crash("b")
	w.plan()
	assert.Equal(t, "a=100", w.traffic())
	assert.Contains(t, w.ready().Message, "b had 0 ready pods for 75% of the traffic: CrashLoopBackOff")
	assert.Equal(t, map[string]int32{"a": 2}, w.requested(), "b's pods go undrained, and a grows into the room that there is")

	w.untilReason(rollout.ReasonHeld, "b")
	assert.Equal(t, map[string]int32{"a": 4}, w.requested())
	assert.Empty(t, w.status().RescueReason)

	w.Gate.Hold = false
	w.finish()
	assert.Equal(t, "b=100", w.traffic())
}

func TestARevisionThatHasLostMostOfItsPodsKeepsOnlyAnEvenShare(t *testing.T) {
	w := newWorld(t, "a=100", "b=100", 100)
	w.untilStage(3)
	w.edit("b", func(p *rollout.Pods) { p.Ready = 16 })
	w.plan()
	assert.Equal(t, "a=70,b=30", w.traffic())
	w.edit("b", func(p *rollout.Pods) { p.Ready = 5 })
	w.plan()
	assert.Equal(t, "a=94,b=6", w.traffic())
}

func TestARescueIsAnnouncedThoughItLeadsWhereTheStageDoes(t *testing.T) {
	w := newWorld(t, "a=10,b=90", "b=100", 2000)
	w.until(func() bool { return len(w.status().StageTargetRevisions) > 0 })
	w.edit("a", func(p *rollout.Pods) { p.Ready = 1 })
	w.edit("b", func(p *rollout.Pods) { p.Ready = 1800 })
	w.plan()
	assert.Equal(t, "b=100", w.traffic())
	assert.Equal(t, "a had 1 ready pods for 10% of the traffic", w.status().RescueReason)
}

func TestAnAbortDrainsARevisionThatItLeadsBackToOnlyInALaterStage(t *testing.T) {
	w := newWorld(t, "a=76,b=17,c=7", "c=100", 1)
	w.Settings.Ratio = 5
	w.until(func() bool { return w.traffic() == "c=100" })
	w.Gate.Abort = true
	w.setPods("a", 1)
	w.setPods("b", 0)
	w.Orchestrator.Status.StageRevisionStatus, w.Observed.Traffic, w.Observed.Confirmed = entries("a=100"), entries("a=100"), true
	w.plan()
	assert.Equal(t, rollout.ReasonWaitingForRouter, w.ready().Reason)
	assert.Positive(t, w.requested()["c"], "requests that the router gave to c are still on their way")
}

func TestAReappliedRouteIsWrittenBackAtOnce(t *testing.T) {
	w := heldAtStage(t, 3)
	w.Observed.Traffic = entries("a=100")
	w.plan()
	assert.Equal(t, "a=25,b=75", w.traffic())
	assert.Equal(t, map[string]int32{"a": 1, "b": 3}, w.requested())
}

func TestARescueToTheTargetDoesNotFinishAHeldRollout(t *testing.T) {
	w := heldAtStage(t, 1)
	w.crash("a")
	w.untilReason(rollout.ReasonHeld, "a")
	assert.Equal(t, "b=100", w.traffic())

	w.Gate = rollout.Gate{Abort: true}
	w.finish()
	assert.Equal(t, "a=100", w.traffic())
}

func TestAFinishedRolloutIsNotReadyWithoutPods(t *testing.T) {
	emptied := func() *world {
		w := newWorld(t, "a=100", "b=100", 4)
		w.finish()
		w.setPods("b", 0)
		return w
	}

	w := emptied()
	assert.Nil(t, w.plan().Replicas)
	assert.Equal(t, rollout.ReasonNoPods, w.ready().Reason)

	w.setPods("a", 1)
	w.plan()
	assert.Equal(t, "a=100", w.traffic(), "the last rollout's revision is better than none")
	w.finish()
	assert.Equal(t, map[string]int32{"b": 4}, w.requested())

	w = emptied()
	w.Orchestrator.Spec.Replicas = new(int32(4))
	w.finish()
	assert.Equal(t, map[string]int32{"b": 4}, w.requested(), "the spec asks for pods")

	w = emptied()
	w.edit("b", func(p *rollout.Pods) { p.OnDemand = true })
	w.plan()
	assert.Equal(t, rollout.ReasonComplete, w.ready().Reason)
}

func TestOnlyARescueOrAnAbortGetsPastARefusal(t *testing.T) {
	refused := func() *world {
		w := heldAtStage(t, 2)
		w.Gate, w.Settings.Ratio = rollout.Gate{}, 1000
		w.retarget("a=60,b=60")
		return w
	}
	runOut := func(w *world) {
		for range 100 {
			step, ok := rollout.Rescue(w.Input)
			if !ok {
				return
			}
			w.apply(step)
			for name, pods := range w.Observed.Revisions {
				w.setPods(name, pods.Requested)
			}
			w.Observed.Confirmed, w.Now = true, w.Now.Add(10*time.Second)
		}
		require.FailNow(t, "the rescue does not end")
	}

	w := refused()
	_, ok := rollout.Rescue(w.Input)
	assert.False(t, ok)

	for _, cause := range []func(){func() { w.crash("b") }, func() { w.Gate.Abort = true }} {
		w = refused()
		cause()
		runOut(w)
		assert.Equal(t, "a=100", w.traffic())
		assert.Equal(t, map[string]int32{"a": 4}, w.requested())
	}

	w = refused()
	w.OwnsReplicas, w.Orchestrator.Spec.Replicas = true, new(int32(8))
	step, _ := rollout.Rescue(w.Input)
	assert.Equal(t, map[string]int32{"a": 4, "b": 4}, step.Replicas, "an autoscaler is followed")
}

func TestAnAbortReturnsToTheLastTargetThatWasReached(t *testing.T) {
	w := newWorld(t, "a=100", "b=100", 4)
	w.untilStage(1)
	w.retarget("c=100")
	w.untilStage(2)
	w.Gate.Abort = true
	w.finish()
	assert.Equal(t, "a=100", w.traffic(), "b was given up")

	w = newWorld(t, "a=100", "b=100", 4)
	w.until(func() bool { return w.traffic() == "b=100" })
	w.retarget("c=100")
	w.untilStage(2)
	w.Gate.Abort = true
	w.finish()
	assert.Equal(t, "b=100", w.traffic(), "b was reached, though a's last pod had not gone")

	w = newWorld(t, "a=50,b=50", "c=100", 4)
	w.untilStage(3)
	w.Observed.Revisions["a"] = rollout.Pods{Missing: true}
	w.Gate.Abort = true
	w.finish()
	assert.Equal(t, "b=100", w.traffic(), "a has been deleted")
}

func TestAnAbortDoesNotWaitOutADrainThatServesNoPod(t *testing.T) {
	w := newWorld(t, "a=100", "b=100", 4)
	w.until(func() bool { return w.traffic() == "a=75,b=25" })
	w.plan()
	w.Gate.Abort = true
	w.plan()
	assert.Equal(t, "a=100", w.traffic(), "a still had its pods")

	w = heldAtStage(t, 3)
	w.Settings.Drain = time.Hour
	w.crash("b")
	w.Gate.Abort = true
	start := w.Now
	w.until(func() bool { w.Now = start; return w.status().Finished }, "b")
	assert.Equal(t, map[string]int32{"a": 4}, w.requested())
}

func TestAnAbortThatGetsNoMorePodsGoesOnAtEachDeadline(t *testing.T) {
	w := heldAtStage(t, 2)
	w.Gate.Abort = true
	w.until(func() bool {
		w.edit("a", func(p *rollout.Pods) { p.Live, p.Ready = 2, 2 })
		return w.traffic() == "a=100"
	})
}

func TestARevisionThatAnotherRouteUsesKeepsAPodOutsideTheBudget(t *testing.T) {
	w := newWorld(t, "a=100", "b=100", 4)
	w.edit("a", func(p *rollout.Pods) { p.InUse = true })
	w.finish()
	assert.Equal(t, map[string]int32{"a": 1, "b": 4}, w.requested())
	assert.Equal(t, "serving b=100 (a keeps pods, since another route uses it)", w.ready().Message)

	w.retarget("c=100")
	w.finish()
	assert.Equal(t, map[string]int32{"a": 1, "c": 4}, w.requested())
}

func TestAnAutoscalerIsFollowedWhileTheRouterIsWaitedForAndAfterTheEnd(t *testing.T) {
	w := newWorld(t, "a=100", "b=100", 10)
	w.OwnsReplicas = true
	w.until(func() bool { return w.traffic() == "a=80,b=20" })
	w.Observed.Confirmed, w.Orchestrator.Spec.Replicas = false, new(int32(20))
	w.plan()
	assert.Equal(t, "a=80,b=20", w.traffic())
	assert.Equal(t, map[string]int32{"a": 16, "b": 4}, w.requested())

	w.finish()
	w.setPods("b", 3)
	w.finish()
	assert.Equal(t, map[string]int32{"b": 20}, w.requested())
}
