package ehpactrl

import (
	"context"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// SubstituteController gives each Substitute its workload's selector, and resets
// its replicas to the workload's once in every resync period. An HPA scales from
// the count that it finds, so without the reset a preview would drift away from
// what Auto would do.
type SubstituteController struct {
	settings settings
	client   client.Client
}

// NewSubstituteController returns a controller that is yet to be set up.
func NewSubstituteController(opts ...Option) *SubstituteController {
	return &SubstituteController{settings: newSettings(opts)}
}

// SetupWithManager makes mgr run the controller.
func (c *SubstituteController) SetupWithManager(mgr manager.Manager) error {
	if err := c.settings.prepare(mgr); err != nil {
		return err
	}
	c.client = mgr.GetClient()
	// Answering each of the HPA's writes with a reset would have the two spin.
	retargeted := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*ehpa.Substitute).Spec.SubstituteTargetRef != e.ObjectNew.(*ehpa.Substitute).Spec.SubstituteTargetRef ||
			e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
	}}
	return builder.ControllerManagedBy(mgr).
		Named("settle-ehpa-substitute").
		WithOptions(c.settings.ControllerOptions()).
		For(&ehpa.Substitute{}, builder.WithPredicates(retargeted)).
		Complete(c)
}

// Reconcile gives one Substitute its workload's selector and replicas.
func (c *SubstituteController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	s := &ehpa.Substitute{}
	if err := c.client.Get(ctx, req.NamespacedName, s); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	switch err := c.reset(ctx, s); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil
	case client.IgnoreNotFound(err) != nil: // the autoscaler reports a missing workload
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: c.settings.Resync}, nil
}

func (c *SubstituteController) reset(ctx context.Context, s *ehpa.Substitute) error {
	target, err := getScale(ctx, c.client, s.Namespace, s.Spec.SubstituteTargetRef)
	if err != nil {
		return err
	}
	before := s.Status
	s.Status = ehpa.SubstituteStatus{Replicas: target.Status.Replicas, LabelSelector: target.Status.Selector}
	if err := kube.UpdateStatus(ctx, c.client, s, &before, &s.Status); err != nil {
		return err
	}

	// An HPA that finds a count outside its bounds only moves it to the bound,
	// and never gets to its metrics.
	replicas := max(1, target.Spec.Replicas)
	var hpa autoscalingv2.HorizontalPodAutoscaler
	if err := c.client.Get(ctx, client.ObjectKeyFromObject(s), &hpa); err == nil {
		replicas = withinBounds(&hpa, replicas)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if s.Spec.Replicas == replicas {
		return nil
	}
	s.Spec.Replicas = replicas
	if err := c.client.Update(ctx, s); err != nil {
		return fmt.Errorf("reset Substitute %s: %w", s.Name, err)
	}
	return nil
}
