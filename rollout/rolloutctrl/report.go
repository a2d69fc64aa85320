package rolloutctrl

import (
	"cmp"
	"fmt"
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/internal/metrics"
	"github.com/settle/settle/rollout"
)

func readyOf(status *rollout.Status) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(status.Conditions, rollout.ConditionReady), metav1.Condition{})
}

// report turns a change of the stored status into events and metrics.
func (r *reconciler) report(ro *rollout.RolloutOrchestrator, before *rollout.Status) {
	after, ready := &ro.Status, readyOf(&ro.Status)
	normal := func(reason, message string) { kube.Event(r.recorder, ro, corev1.EventTypeNormal, reason, message) }
	warn := func(reason, message string) { kube.Event(r.recorder, ro, corev1.EventTypeWarning, reason, message) }

	if after.AbortReason != "" && before.AbortReason == "" {
		r.metrics.aborts.Inc()
		warn(rollout.ReasonAborted, fmt.Sprintf("going back to %s, since %s", rollout.SplitOf(after.Goal()), after.AbortReason))
	}
	if stage := rollout.SplitOf(after.StageTargetRevisions); len(stage) > 0 && !maps.Equal(stage, rollout.SplitOf(before.StageTargetRevisions)) {
		normal("StageStarted", fmt.Sprintf("stage %d leads to %s", after.FinishedStages+1, stage))
	}
	if after.FinishedStages > before.FinishedStages {
		r.metrics.stages.Inc()
		normal("StageFinished", fmt.Sprintf("stage %d has reached %s", after.FinishedStages, rollout.SplitOf(after.StageRevisionStatus)))
	}
	if after.Finished && !before.Finished && after.AbortReason == "" && after.FinishedStages > 0 {
		r.metrics.completions.Inc()
		normal(rollout.ReasonComplete, ready.Message)
	}
	if bypassed := meta.FindStatusCondition(after.Conditions, ConditionBudgetBypassed); bypassed != nil &&
		!meta.IsStatusConditionTrue(before.Conditions, ConditionBudgetBypassed) {
		warn(bypassed.Reason, bypassed.Message)
	}

	if ready.Reason == readyOf(before).Reason {
		return
	}
	switch ready.Reason {
	case rollout.ReasonHeld:
		normal(ready.Reason, ready.Message)
	case rollout.ReasonStageTimeout:
		r.metrics.timeouts.Inc()
		warn(ready.Reason, ready.Message)
	case rollout.ReasonDowntime, rollout.ReasonInvalidSpec, rollout.ReasonInvalidConfig,
		rollout.ReasonRevisionMissing, rollout.ReasonRouteMissing, rollout.ReasonConflict:
		warn(ready.Reason, ready.Message)
	}
}

type rolloutMetrics struct {
	stages, timeouts, completions, aborts prometheus.Counter
	orchestrators                         *prometheus.GaugeVec

	mu      sync.Mutex
	reasons map[types.NamespacedName]string
}

func newMetrics(r prometheus.Registerer) (*rolloutMetrics, error) {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Namespace: metrics.Namespace, Subsystem: "rollout", Name: name, Help: help})
	}
	m := &rolloutMetrics{
		stages:      counter("stages_total", "Stages that have ended."),
		timeouts:    counter("stage_timeouts_total", "Stages that passed their deadline."),
		completions: counter("completions_total", "Rollouts that moved traffic and reached their target."),
		aborts:      counter("aborts_total", "Rollouts that a gate aborted."),
		orchestrators: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Namespace: metrics.Namespace, Subsystem: "rollout", Name: "orchestrators",
			Help: "Orchestrators, by the reason of their Ready condition.",
		}, []string{"reason"}),
		reasons: map[types.NamespacedName]string{},
	}
	return m, cmp.Or(metrics.Register(r, &m.stages), metrics.Register(r, &m.timeouts), metrics.Register(r, &m.completions),
		metrics.Register(r, &m.aborts), metrics.Register(r, &m.orchestrators))
}

// setReason moves an orchestrator to another reason. The empty one forgets it.
func (m *rolloutMetrics) setReason(key types.NamespacedName, reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last, ok := m.reasons[key]; ok {
		m.orchestrators.WithLabelValues(last).Dec()
		delete(m.reasons, key)
	}
	if reason != "" {
		m.orchestrators.WithLabelValues(reason).Inc()
		m.reasons[key] = reason
	}
}
