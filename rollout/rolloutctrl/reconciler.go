package rolloutctrl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

type reconciler struct {
	settings
	client      client.Client
	cache, live client.Reader
	config      cache.Cache // nil without a ConfigMap
	drivers     map[string]driver
	recorder    events.EventRecorder
	metrics     *collectors
}

// decision is a step, and the writes that carry it out.
type decision struct {
	rollout.Step
	writes  []write
	refused bool
}

// Reconcile decides twice. The cache is enough to find that there is nothing to
// do, but it may lag behind our own last write, and acting on it could overspend
// the budget or stop pods that have just been given traffic.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ro := &rollout.RolloutOrchestrator{}
	if err := r.cache.Get(ctx, req.NamespacedName, ro); err != nil || ro.DeletionTimestamp != nil {
		r.metrics.setReason(req.NamespacedName, "")
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	r.metrics.setReason(req.NamespacedName, readyOf(&ro.Status).Reason)

	d, err := r.decide(ctx, r.cache, ro, rollout.Gate{})
	if err != nil {
		return reconcile.Result{}, err
	}
	if (d.Status.Finished || d.refused) && len(d.writes) == 0 && equality.Semantic.DeepEqual(d.Status, ro.Status) {
		return reconcile.Result{}, nil
	}

	var gate rollout.Gate
	if !ro.Status.Finished || !d.Status.Finished || d.refused {
		gate = r.askGate(ctx, ro)
	}
	var latest rollout.RolloutOrchestrator
	if err := r.live.Get(ctx, req.NamespacedName, &latest); err != nil || latest.ResourceVersion != ro.ResourceVersion {
		return reconcile.Result{}, client.IgnoreNotFound(err) // the newer one is on its way through the watch
	}
	if d, err = r.decide(ctx, r.live, ro, gate); err != nil {
		return reconcile.Result{}, err
	}

	switch err := r.act(ctx, ro, d); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil
	case err != nil:
		return reconcile.Result{}, err
	case r.gate != nil && !d.Status.Finished && !d.refused:
		return reconcile.Result{RequeueAfter: min(r.gateInterval, cmp.Or(d.RequeueAfter, r.gateInterval))}, nil
	}
	return reconcile.Result{RequeueAfter: d.RequeueAfter}, nil
}

// act stores the decision before it carries it out, so that whatever stops it
// halfway, the next pass goes on from the same stage.
func (r *reconciler) act(ctx context.Context, ro *rollout.RolloutOrchestrator, d decision) error {
	before := ro.Status
	ro.Status = d.Status
	if err := kube.UpdateStatus(ctx, r.client, ro, &before, &ro.Status); err != nil {
		return err
	}
	r.report(ro, &before)
	for _, w := range d.writes {
		log.FromContext(ctx).V(1).Info("writing", "change", w.what)
		if err := w.do(ctx); err != nil {
			err = fmt.Errorf("%s: %w", w.what, err)
			if !apierrors.IsConflict(err) {
				kube.Event(r.recorder, ro, corev1.EventTypeWarning, "WriteFailed", err.Error())
			}
			return err
		}
	}
	return nil
}

// decide plans a step, or turns the reason why it cannot into a condition.
func (r *reconciler) decide(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, gate rollout.Gate) (decision, error) {
	d, err := r.plan(ctx, reader, ro.DeepCopy(), gate)
	var reason string
	switch refusal, ok := errors.AsType[*refusalError](err); {
	case ok:
		reason = refusal.reason
	case errors.Is(err, rollout.ErrInvalidSpec):
		reason = rollout.ReasonInvalidSpec
	case errors.Is(err, rollout.ErrInvalidConfig):
		reason = rollout.ReasonInvalidConfig
	default:
		return d, err
	}
	status := ro.Status.DeepCopy()
	status.ObservedGeneration = ro.Generation
	kube.SetCondition(&status.Conditions, ro, rollout.ConditionReady, false, reason, err.Error())
	return decision{Step: rollout.Step{Status: *status}, refused: true}, nil
}

func (r *reconciler) plan(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, gate rollout.Gate) (decision, error) {
	ref := routeOf(ro)
	driver, ok := r.drivers[ref.Kind]
	if !ok {
		return decision{}, refuse(rollout.ReasonRouteMissing, "the CRD of %s was not installed when the controller started", routerName(ref))
	}
	if err := cmp.Or(checkNames(ro), r.checkRivals(ctx, ro)); err != nil {
		return decision{}, err
	}
	v, err := driver.observe(ctx, reader, ro)
	if err != nil {
		return decision{}, err
	}
	settings, err := r.readSettings(ctx, ro, v.service)
	if err != nil {
		return decision{}, err
	}
	if gate, err = withAnnotation(gate, ro); err != nil {
		return decision{}, err
	}
	step, err := rollout.Plan(rollout.Input{Orchestrator: ro, Settings: settings, Observed: v.Observed, Gate: gate, Now: time.Now()})
	if err != nil {
		return decision{}, err
	}

	// A revision that has no part left to play may be deleted.
	for _, e := range slices.Concat(step.Status.Goal(), step.Traffic) {
		if object, ok := v.missing[e.RevisionName]; ok && (*e.Percent > 0 || e.Tag != "") {
			return decision{}, refuse(rollout.ReasonRevisionMissing, "%s %s does not exist", object, e.RevisionName)
		}
	}
	warnOfBypass(&step, ro, v.service)
	writes, err := v.writes(step)
	return decision{Step: step, writes: writes}, err
}

func (r *reconciler) readSettings(ctx context.Context, ro *rollout.RolloutOrchestrator, service *rollout.Service) (rollout.Settings, error) {
	var configMap corev1.ConfigMap
	if r.config != nil {
		err := r.config.Get(ctx, client.ObjectKey{Namespace: r.configNamespace, Name: rollout.ConfigMapName}, &configMap)
		if client.IgnoreNotFound(err) != nil {
			return rollout.Settings{}, err
		}
	}
	return rollout.ReadSettings(ro, service, configMap.Data)
}
