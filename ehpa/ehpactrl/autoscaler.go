package ehpactrl

import (
	"context"
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// EffectiveHPAController gives each EffectiveHorizontalPodAutoscaler its HPA,
// its Substitute and its TimeSeriesPrediction, and keeps the HPA at the floor.
type EffectiveHPAController struct {
	settings settings
	client   client.Client
	uncached client.Reader
	recorder events.EventRecorder
	metrics  *collectors
	shadows  shadows
}

// NewEffectiveHPAController returns a controller that is yet to be set up.
func NewEffectiveHPAController(opts ...Option) *EffectiveHPAController {
	return &EffectiveHPAController{settings: newSettings(opts), shadows: shadows{all: map[client.ObjectKey]*shadow{}}}
}

// SetupWithManager makes mgr run the controller.
func (c *EffectiveHPAController) SetupWithManager(mgr manager.Manager) (err error) {
	if err := c.settings.prepare(mgr); err != nil {
		return err
	}
	c.client, c.uncached, c.recorder = mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("settle-ehpa")
	if c.metrics, err = newCollectors(c.settings.Registerer); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		Named("settle-ehpa").
		WithOptions(c.settings.ControllerOptions()).
		For(&ehpa.EffectiveHorizontalPodAutoscaler{}). // unfiltered, since labels and annotations matter
		Owns(&autoscalingv2.HorizontalPodAutoscaler{}, builder.WithPredicates(ignoreReadings)).
		Watches(&autoscalingv2.HorizontalPodAutoscaler{}, handler.EnqueueRequestsFromMapFunc(borrower), builder.WithPredicates(ignoreReadings)).
		Owns(&ehpa.Substitute{}).
		Owns(&ehpa.TimeSeriesPrediction{}).
		Complete(c)
}

// ignoreReadings drops the updates in which an HPA only records new values of
// its metrics, as a busy one does on every sync.
var ignoreReadings = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	rest := func(obj client.Object) autoscalingv2.HorizontalPodAutoscaler {
		hpa := *obj.(*autoscalingv2.HorizontalPodAutoscaler)
		hpa.ResourceVersion, hpa.ManagedFields, hpa.Status.CurrentMetrics = "", nil, nil
		return hpa
	}
	return !equality.Semantic.DeepEqual(rest(e.ObjectOld), rest(e.ObjectNew))
}}

// Reconcile settles one autoscaler, and asks to be called again at the next edge
// of a window, or sooner.
func (c *EffectiveHPAController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	e, now := &ehpa.EffectiveHorizontalPodAutoscaler{}, c.settings.clock.Now()
	if err := c.client.Get(ctx, req.NamespacedName, e); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err != nil || e.DeletionTimestamp != nil {
		e = nil
		c.metrics.forget(req.NamespacedName) // the children go by garbage collection
	}
	if e == nil || e.Spec.ScaleStrategy != ehpa.ScaleStrategyShadow {
		c.shadows.forget(req.NamespacedName)
		c.metrics.forgetShadow(req.NamespacedName)
	}

	wait, err := c.handBack(ctx, req.NamespacedName, e, now)
	if e != nil && !apierrors.IsConflict(err) {
		var next time.Duration
		next, err = c.makePass(ctx, e, err, now)
		wait = sooner(sooner(wait, next), c.settings.Resync)
	}
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil // no fault of the autoscaler's
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: min(wait, c.settings.Resync)}, nil
}

// makePass makes one pass, unless an HPA could not be handed back, and records the
// outcome. It returns when the floor may next change.
func (c *EffectiveHPAController) makePass(ctx context.Context, e *ehpa.EffectiveHorizontalPodAutoscaler, handBackErr error, now time.Time) (time.Duration, error) {
	p := &pass{EffectiveHPAController: c, e: e, before: e.Status.DeepCopy(), now: now}
	var outcome *failure
	if handBackErr != nil {
		outcome = failed(ehpa.ReasonFailedReconcileHPA, handBackErr)
	} else {
		outcome = p.run(ctx)
	}
	if outcome != nil && apierrors.IsConflict(outcome.err) {
		return 0, outcome.err
	}
	err := p.updateStatus(ctx, outcome)
	c.metrics.record(e)
	if outcome != nil && outcome.retry {
		err = errors.Join(err, outcome.err)
	}
	return p.decision.RequeueAfter, err
}

// sooner returns the shorter of two waits, where 0 means for ever.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
