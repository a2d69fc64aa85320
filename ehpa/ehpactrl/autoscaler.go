package ehpactrl

import (
	"cmp"
	"context"
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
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
}

// NewEffectiveHPAController returns a controller that is yet to be set up.
func NewEffectiveHPAController(opts ...Option) *EffectiveHPAController {
	return &EffectiveHPAController{settings: newSettings(opts)}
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
	e := &ehpa.EffectiveHorizontalPodAutoscaler{}
	if err := c.client.Get(ctx, req.NamespacedName, e); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err != nil || e.DeletionTimestamp != nil {
		c.metrics.forget(req.NamespacedName) // the children go by garbage collection
		return reconcile.Result{}, nil
	}

	p := &pass{EffectiveHPAController: c, e: e, before: e.Status.DeepCopy(), now: c.settings.clock.Now()}
	failed := p.run(ctx)
	if failed != nil && apierrors.IsConflict(failed.err) {
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil // no fault of the autoscaler's
	}
	err := p.updateStatus(ctx, failed)
	c.metrics.record(e)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil
	}
	if failed != nil && failed.retry {
		err = errors.Join(failed.err, err)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	resync := c.settings.Resync
	return reconcile.Result{RequeueAfter: min(resync, cmp.Or(p.decision.RequeueAfter, resync))}, nil
}
