package main

import (
	"strconv"
	"time"

	"github.com/settle/settle/rollout"
)

// stage is the state at the end of a stage. Stage 0 is the start.
type stage struct {
	Stage     int32      `json:"stage"`
	Peak      int64      `json:"peak"`
	Revisions []revision `json:"revisions"`
}

type revision struct {
	Name    string `json:"name"`
	Percent int64  `json:"percent"`
	Pods    int32  `json:"pods"`
}

func (s stage) label() string {
	if s.Stage == 0 {
		return "start"
	}
	return strconv.Itoa(int(s.Stage))
}

// simulate is a whole driver: observe, plan, store the status, act.
func simulate(ro *rollout.RolloutOrchestrator) ([]stage, error) {
	settings, err := rollout.ReadSettings(ro, nil, nil)
	if err != nil {
		return nil, err
	}
	c := newCluster(ro)
	stages := []stage{c.endStage(0)}
	for now := time.Now(); !ro.Status.Finished; now = now.Add(time.Second) {
		step, err := rollout.Plan(rollout.Input{Orchestrator: ro, Settings: settings, Observed: c.Observed, Now: now})
		if err != nil {
			return nil, err
		}
		ro.Status = step.Status
		c.obey(step)
		if int(ro.Status.FinishedStages) == len(stages) {
			stages = append(stages, c.endStage(ro.Status.FinishedStages))
		}
	}
	return stages, nil
}

// cluster is pods that take a second to become ready and another to stop, behind
// a router that obeys at once.
type cluster struct {
	rollout.Observed
	names []string
	peak  int64
}

func newCluster(ro *rollout.RolloutOrchestrator) *cluster {
	c := &cluster{names: ro.RevisionNames()}
	c.Observed = rollout.Observed{Revisions: map[string]rollout.Pods{}, Traffic: ro.Spec.InitialRevisions, Confirmed: true}
	for name, percent := range rollout.SplitOf(c.Traffic) {
		n := rollout.PodsFor(*ro.Spec.Replicas, percent)
		c.Revisions[name] = rollout.Pods{Requested: n, Live: n, Ready: n}
		c.peak += int64(n)
	}
	return c
}

func (c *cluster) obey(step rollout.Step) {
	c.Traffic = step.Traffic
	var alive int64
	for _, name := range c.names {
		live := c.Revisions[name].Live
		n, ok := step.Replicas[name]
		if !ok {
			n = live
		}
		c.Revisions[name] = rollout.Pods{Requested: n, Live: n, Ready: min(n, live), Terminating: max(0, live-n)}
		alive += int64(max(n, live))
	}
	c.peak = max(c.peak, alive)
}

func (c *cluster) endStage(number int32) stage {
	s, split := stage{Stage: number, Peak: c.peak}, rollout.SplitOf(c.Traffic)
	for _, name := range c.names {
		s.Revisions = append(s.Revisions, revision{name, split[name], c.Revisions[name].Live})
	}
	c.peak = 0
	return s
}
