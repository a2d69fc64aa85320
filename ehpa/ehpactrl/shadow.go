package ehpactrl

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/ehpa"
)

// shadowInterval is how often a shadow is scored: as often as an HPA takes a reading.
const shadowInterval = 15 * time.Second

// shadows holds the simulation of each autoscaler under Shadow. Only the worker
// that is reconciling an autoscaler touches its simulation.
type shadows struct {
	mu  sync.Mutex
	all map[client.ObjectKey]*shadow
}

type shadow struct {
	ehpa.Shadow
	uid types.UID
}

func (s *shadows) of(e *ehpa.EffectiveHorizontalPodAutoscaler) *shadow {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(e)
	if known := s.all[key]; known == nil || known.uid != e.UID {
		s.all[key] = &shadow{uid: e.UID}
	}
	return s.all[key]
}

func (s *shadows) forget(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, key)
}

// runShadow scores the autoscaler beside the workload's own HPA. It writes to
// neither the workload nor that HPA.
func (p *pass) runShadow(ctx context.Context, target *scale) *failure {
	e := p.e
	p.observeHPA(nil)
	p.metrics.keepOnly(client.ObjectKeyFromObject(e), nil)
	// These may be left from another strategy.
	if _, err := reconcileChild[autoscalingv2.HorizontalPodAutoscaler](ctx, p, nil, nil); err != nil {
		return failed(ehpa.ReasonFailedReconcileHPA, err)
	}
	if err := p.reconcileSubstitute(ctx, target); err != nil {
		return failed(ehpa.ReasonFailedReconcileSubstitute, err)
	}

	others, err := p.otherHPAs(ctx)
	if err != nil {
		return failed(ehpa.ReasonFailedReconcileHPA, err)
	}
	if len(others) == 0 {
		return &failure{reason: ehpa.ReasonNothingToShadow, err: fmt.Errorf("%s has no HPA, and nothing scales it: create one, or use another scaleStrategy", target)}
	}
	var report ehpa.ShadowReport
	if outcome := p.plan(ctx, others[0], target, func(observed ehpa.Observed) (ehpa.Decision, error) {
		report, err = p.shadows.of(e).Observe(e, observed, p.now)
		return report.Decision, err
	}); outcome != nil {
		return outcome
	}
	p.decision.RequeueAfter = sooner(p.decision.RequeueAfter, shadowInterval)
	e.Status.Floor, e.Status.ExpectReplicas, e.Status.Shadow = new(p.decision.Floor), new(report.Replicas), &report.Status
	p.metrics.recordShadow(e, report)

	switch {
	case p.decision.InvalidWindows != nil:
		return &failure{reason: ehpa.ReasonInvalidCron, err: p.decision.InvalidWindows}
	case report.LoadErr != nil:
		return &failure{reason: ehpa.ReasonNothingToShadow, err: errors.Join(report.LoadErr, p.podsErr)}
	}
	return nil
}
