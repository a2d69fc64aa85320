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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

// pollInterval is how often quotas and endpoints are read while they are waited for.
const pollInterval = 500 * time.Millisecond

type reconciler struct {
	settings
	client      client.Client
	cache, live client.Reader
	config      cache.Cache // nil without a ConfigMap
	drivers     map[string]driver
	autoscalers autoscalers
	budgets     *budgets
	analyst     *analyst
	recorder    events.EventRecorder
	metrics     *collectors
}

// readers say where a decision's inputs come from: the cache or the API server.
type readers struct {
	own   client.Reader // the router and the revisions
	peers client.Reader // the others that share its budget
}

// decision is a step, and the writes that carry it out.
type decision struct {
	rollout.Step
	writes []write
}

// standStill is the decision for an orchestrator that may touch nothing. It keeps
// no place in a shared budget's queue.
func standStill(ro *rollout.RolloutOrchestrator) decision {
	d := decision{Step: rollout.Step{Status: *ro.Status.DeepCopy()}}
	d.Status.Turn = nil
	return d
}

// Reconcile decides twice. The cache is enough to find that there is nothing to
// do, but it may lag behind our own last write, and acting on it could overspend
// the budget or stop pods that have just been given traffic. For the same reason,
// a decision that takes pods of a shared budget is made a third time, from the
// peers' latest turns, while none of them may take any.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ro := &rollout.RolloutOrchestrator{}
	if err := r.cache.Get(ctx, req.NamespacedName, ro); err != nil || ro.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(ro, finalizer) {
		r.metrics.setReason(req.NamespacedName, "")
		r.analyst.forget(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	r.metrics.setReason(req.NamespacedName, readyOf(&ro.Status).Reason)

	d, err := r.decide(ctx, readers{r.cache, r.cache}, ro, rollout.Gate{})
	if err != nil {
		return reconcile.Result{}, err
	}
	idle := len(d.writes) == 0 && equality.Semantic.DeepEqual(d.Status, ro.Status)
	gated := r.gate != nil && ro.DeletionTimestamp == nil && (!ro.Status.Finished || !d.Status.Finished)
	if idle && !gated {
		r.analyst.measure(ro, d.Queries)
		return reconcile.Result{RequeueAfter: d.RequeueAfter}, nil
	}

	var gate rollout.Gate
	switch {
	case gated && d.isUrgent(&ro.Status):
		gate = rollout.Gate{Hold: true, Reason: "it has not been asked yet"} // it may be slow to answer
	case gated:
		gate = r.askGate(ctx, ro)
	}
	var latest rollout.RolloutOrchestrator
	if err := r.live.Get(ctx, req.NamespacedName, &latest); err != nil || latest.ResourceVersion != ro.ResourceVersion {
		return reconcile.Result{}, client.IgnoreNotFound(err) // the newer one is on its way through the watch
	}
	d, err = r.decide(ctx, readers{r.live, r.cache}, ro, gate)
	if err == nil && d.takesTurn(&ro.Status) {
		defer r.budgets.lock(ro)()
		d, err = r.decide(ctx, readers{r.live, r.live}, ro, gate)
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	switch err := r.act(ctx, ro, d); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil
	case err != nil:
		return reconcile.Result{}, err
	case gated && !d.Status.Finished:
		d.returnWithin(r.gateInterval)
	}
	return reconcile.Result{RequeueAfter: d.RequeueAfter}, nil
}

// isUrgent reports whether the decision begins a rescue or an abort.
func (d *decision) isUrgent(before *rollout.RolloutOrchestratorStatus) bool {
	after := &d.Status
	return after.RescueReason != "" && after.RescueReason != before.RescueReason || after.AbortReason != "" && before.AbortReason == ""
}

// takesTurn reports whether the decision is granted pods of a shared budget.
func (d *decision) takesTurn(before *rollout.RolloutOrchestratorStatus) bool {
	last, next := ptr.Deref(before.Turn, rollout.Turn{}), ptr.Deref(d.Status.Turn, rollout.Turn{})
	return next.Granted && (!last.Granted || next.Pods > last.Pods)
}

func (d *decision) returnWithin(limit time.Duration) {
	d.RequeueAfter = min(limit, cmp.Or(d.RequeueAfter, limit))
}

// act stores the decision before it carries it out, so that whatever stops it
// halfway, the next pass goes on from the same stage. A write that fails does not
// keep the others back, since one of them may be a rescue.
func (r *reconciler) act(ctx context.Context, ro *rollout.RolloutOrchestrator, d decision) error {
	before := ro.Status
	ro.Status = d.Status
	if err := kube.UpdateStatus(ctx, r.client, ro, &before, &ro.Status); err != nil {
		return err
	}
	r.report(ro, &before)
	r.analyst.measure(ro, d.Queries)

	var failure, conflict error
	for _, w := range d.writes {
		log.FromContext(ctx).V(1).Info("writing", "change", w.what)
		switch err := w.do(ctx); {
		case apierrors.IsConflict(err):
			conflict = err
		case err != nil:
			err = fmt.Errorf("%s: %w", w.what, err)
			kube.Event(r.recorder, ro, corev1.EventTypeWarning, "WriteFailed", err.Error())
			failure = errors.Join(failure, err)
		}
	}
	return cmp.Or(conflict, failure)
}

// decide plans a step. If something is refused, it plans only a rescue, and turns
// the refusal into a condition.
func (r *reconciler) decide(ctx context.Context, from readers, ro *rollout.RolloutOrchestrator, gate rollout.Gate) (decision, error) {
	d, err := standStill(ro), r.checkRivals(ctx, ro)
	if _, ok := r.drivers[routeOf(ro).Kind]; !ok {
		err = refuse(rollout.ReasonRouteMissing, "the CRD of %s was not installed when the controller started", routerName(routeOf(ro)))
	}
	if err == nil {
		d, err = r.plan(ctx, from, ro, gate)
	}
	if apierrors.IsForbidden(err) { // no retry mends that, and the status says nothing of it
		kube.Event(r.recorder, ro, corev1.EventTypeWarning, "ReadFailed", err.Error())
	}
	reason := reasonOf(err)
	if reason == "" {
		return d, err
	}
	// The planner has set Ready too, and must not move its time.
	ready := readyOf(&ro.Status)
	if i := slices.IndexFunc(d.Status.Conditions, isReadyCondition); i >= 0 && ready.Type != "" {
		d.Status.Conditions[i] = ready
	}
	d.Status.ObservedGeneration = ro.Generation
	kube.SetCondition(&d.Status.Conditions, ro, rollout.ConditionReady, false, reason, err.Error())
	return d, nil
}

// reasonOf returns the reason for Ready if err is a refusal, and otherwise nothing.
func reasonOf(err error) string {
	switch refusal, ok := errors.AsType[*refusalError](err); {
	case ok:
		return refusal.reason
	case errors.Is(err, rollout.ErrInvalidSpec):
		return rollout.ReasonInvalidSpec
	case errors.Is(err, rollout.ErrInvalidConfig):
		return rollout.ReasonInvalidConfig
	}
	return ""
}

// plan returns a decision beside a refusal too.
func (r *reconciler) plan(ctx context.Context, from readers, stored *rollout.RolloutOrchestrator, gate rollout.Gate) (decision, error) {
	ro := stored.DeepCopy()
	badName := dropBadNames(ro)
	v, err := r.drivers[routeOf(ro).Kind].observe(ctx, from.own, ro)
	if err != nil {
		return standStill(stored), err
	}
	peers, quotaLags, err := r.budgets.peers(ctx, from.peers, ro)
	if err != nil {
		return decision{}, err
	}
	settings, badSettings := r.readSettings(ctx, ro, v.service)
	if badSettings != nil && reasonOf(badSettings) == "" {
		return decision{}, badSettings
	}
	gate, badGate := withAnnotation(gate, ro)
	badConfig := cmp.Or(badSettings, badGate, r.analyst.check(ro))
	if ro.DeletionTimestamp != nil {
		gate, badConfig = rollout.Gate{}, nil // nothing of the kind keeps a workload from being handed back
	}

	in := rollout.Input{
		Orchestrator: ro, Settings: settings, Observed: v.Observed, Gate: gate, Now: time.Now(),
		Measurements: r.analyst.latest(ro), Peers: peers, OwnsReplicas: v.ownsReplicas,
	}
	var d decision
	d.Step, err = rollout.Plan(in)
	refusal := cmp.Or(badName, v.refusal, badConfig, err, checkMissing(d.Step, v.missing))
	if refusal == nil {
		warnOfBypass(&d.Step, ro, v.service)
		d.writes, refusal = v.writes(d.Step)
	}
	if refusal != nil {
		var acts bool
		if d.Step, acts = rollout.Rescue(in); !acts {
			d = standStill(stored)
			d.Status.ConfirmedAt = ro.Status.ConfirmedAt
		}
		d.writes, _ = v.writes(d.Step) // the refusal is known
	}
	d.Status.Selector = v.selector(d.Status.Revisions)
	if quotaLags || v.unwatched {
		d.returnWithin(pollInterval)
	}
	own, err := r.ownWrites(ctx, stored, d.Status, v.holdsWorkload)
	d.writes = append(own, d.writes...)
	return d, cmp.Or(err, refusal)
}

// ownWrites returns the changes to the orchestrator itself, besides its status.
func (r *reconciler) ownWrites(ctx context.Context, ro *rollout.RolloutOrchestrator, status rollout.RolloutOrchestratorStatus, holdsWorkload bool) ([]write, error) {
	var writes []write
	edit := func(what string, change func()) {
		writes = append(writes, write{what, func(ctx context.Context) error {
			base := kube.LockedPatch(ro.DeepCopy())
			change()
			return r.client.Patch(ctx, ro, base)
		}})
	}
	switch has := controllerutil.ContainsFinalizer(ro, finalizer); {
	case holdsWorkload && !has:
		edit("add the finalizer", func() { controllerutil.AddFinalizer(ro, finalizer) })
	case !holdsWorkload && has && ro.DeletionTimestamp != nil:
		edit("remove the finalizer", func() { controllerutil.RemoveFinalizer(ro, finalizer) })
		return writes, nil
	}

	// The scale subresource cannot be read while the spec has no replicas.
	if ro.Spec.Replicas != nil || status.Replicas == nil {
		return writes, nil
	}
	autoscaled, err := r.autoscalers.targets(ctx, ro)
	if autoscaled {
		edit("set replicas for an autoscaler", func() { ro.Spec.Replicas = new(max(1, *status.Replicas)) })
	}
	return writes, err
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
