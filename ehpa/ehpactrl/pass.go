package ehpactrl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

// pass is one reconciliation of one autoscaler, at one reading of the clock.
type pass struct {
	*EffectiveHPAController
	e      *ehpa.EffectiveHorizontalPodAutoscaler
	before *ehpa.EffectiveHorizontalPodAutoscalerStatus
	now    time.Time

	decision ehpa.Decision
	loan     *loan // if the HPA is one that is taken over
	podsErr  error
}

// failure is why an autoscaler is not Ready.
type failure struct {
	reason string
	err    error
	retry  bool // false if only a person can put it right
}

// failed classifies an error from the API server.
func failed(reason string, err error) *failure {
	if errors.Is(err, errNotOwned) {
		return &failure{reason: ehpa.ReasonNotOwned, err: err}
	}
	lasting := apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || meta.IsNoMatchError(err)
	return &failure{reason, err, !lasting}
}

func (p *pass) run(ctx context.Context) *failure {
	e := p.e
	if err := e.Validate(); err != nil {
		return &failure{reason: ehpa.ReasonInvalidSpec, err: err}
	}
	if e.Spec.ScaleStrategy != ehpa.ScaleStrategyShadow {
		e.Status.Shadow = nil
	}
	target, err := getScale(ctx, p.client, e.Namespace, e.Spec.ScaleTargetRef)
	if err != nil {
		hpa, _ := getChild[autoscalingv2.HorizontalPodAutoscaler](ctx, p, false) // only for its conditions
		p.observeHPA(hpa)
		return failed(ehpa.ReasonFailedGetScale, err)
	}
	p.observeReplicas(target.Spec.Replicas)
	if e.Spec.ScaleStrategy == ehpa.ScaleStrategyShadow {
		return p.runShadow(ctx, target)
	}

	hpa, err := p.takeOver(ctx, target)
	if hpa == nil && err == nil {
		hpa, err = getChild[autoscalingv2.HorizontalPodAutoscaler](ctx, p, true)
	}
	p.observeHPA(hpa)
	if err != nil {
		return failed(ehpa.ReasonFailedReconcileHPA, err)
	}
	// A rival keeps the autoscaler from starting. One that comes later is only
	// reported, since an HPA that is stopped still enforces its floor.
	rivalry := p.checkRivals(ctx)
	if rivalry != nil {
		if started, err := p.watchesTarget(ctx, hpa); !started {
			return failed(ehpa.ReasonFailedReconcileHPA, cmp.Or(err, rivalry))
		}
	}
	if outcome := p.plan(ctx, hpa, target, func(observed ehpa.Observed) (ehpa.Decision, error) { return ehpa.Plan(e, observed, p.now) }); outcome != nil {
		return outcome
	}

	// An HPA's target must be there for as long as the HPA points at it, so a
	// Substitute comes before the HPA and goes after it.
	preview := e.Spec.ScaleStrategy == ehpa.ScaleStrategyPreview
	if preview {
		if err := p.reconcileSubstitute(ctx, target); err != nil {
			// An HPA left over from Auto would go on scaling the workload.
			if hpa != nil && !isSubstitute(hpa.Spec.ScaleTargetRef) && !apierrors.IsConflict(err) {
				err = errors.Join(err, p.remove(ctx, hpa))
			}
			return failed(ehpa.ReasonFailedReconcileSubstitute, err)
		}
	}
	if err := p.reconcileHPA(ctx, hpa); err != nil {
		return failed(ehpa.ReasonFailedReconcileHPA, err)
	}
	if err := p.scaleDirectly(ctx, target); err != nil {
		return failed(ehpa.ReasonFailedScale, err)
	}
	if !preview {
		if err := p.reconcileSubstitute(ctx, target); err != nil {
			return failed(ehpa.ReasonFailedReconcileSubstitute, err)
		}
	}

	switch {
	case rivalry != nil:
		return failed(ehpa.ReasonFailedReconcileHPA, rivalry)
	case p.decision.InvalidWindows != nil:
		return &failure{reason: ehpa.ReasonInvalidCron, err: p.decision.InvalidWindows}
	case !preview && target.Spec.Replicas == 0 && p.decision.Floor > 0 && !p.decision.Paused:
		return &failure{reason: ehpa.ReasonScalingDisabled, err: fmt.Errorf("%s was scaled to zero, and stays there until someone scales it up", target)}
	}
	return nil
}

func isAuto(e *ehpa.EffectiveHorizontalPodAutoscaler) bool {
	return cmp.Or(e.Spec.ScaleStrategy, ehpa.ScaleStrategyAuto) == ehpa.ScaleStrategyAuto
}

// plan gathers what a decision needs, and has decide make it. Whatever goes wrong
// with forecasts is only reported.
func (p *pass) plan(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, target *scale, decide func(ehpa.Observed) (ehpa.Decision, error)) *failure {
	prediction, predictionErr := p.reconcilePrediction(ctx)
	if apierrors.IsConflict(predictionErr) {
		return failed(ehpa.ReasonFailedReconcilePrediction, predictionErr)
	}
	observed := ehpa.Observed{HPA: hpa, Prediction: prediction}
	if prediction != nil && needsRequests(p.e) || p.e.Spec.ScaleStrategy == ehpa.ScaleStrategyShadow {
		observed.Pods, p.podsErr = p.pods(ctx, target.Status.Selector)
	}
	d, err := decide(observed)
	if err != nil {
		return &failure{reason: ehpa.ReasonInvalidSpec, err: err}
	}
	switch {
	case predictionErr != nil:
		d.PredictionReason, d.PredictionMessage = ehpa.ReasonFailedReconcilePrediction, predictionErr.Error()
	case p.podsErr != nil:
		d.PredictionMessage += "; list pods: " + p.podsErr.Error()
	}
	if p.loan != nil {
		p.loan.hold(p.e, &d, p.now)
	}
	p.decision = d
	return nil
}

func (p *pass) reconcileHPA(ctx context.Context, stored *autoscalingv2.HorizontalPodAutoscaler) error {
	config := p.settings.config
	if config.ExternalMetrics {
		p.metrics.publish(p.e, p.decision) // before the HPA asks for them
	}
	if p.loan != nil {
		config.PropagationConfig = ehpa.PropagationConfig{}
	}
	desired := ehpa.NewHPAObject(p.e, p.decision, config)
	if p.loan != nil {
		desired.Labels = nil // they are its owner's, and Helm goes by them
		p.loan.record(desired)
		if held := min(p.loan.Replicas, p.decision.Floor); p.now.Before(p.loan.HoldUntil.Time) && held > *desired.Spec.MinReplicas {
			desired.Spec.MinReplicas = &held // External metrics carry the rest of the floor
		}
	}
	hpa, err := createOrUpdate(ctx, p, stored, desired, ehpa.MergeHPA)
	if err != nil {
		return err
	}
	p.e.Status.Floor = new(p.decision.Floor)
	p.observeHPA(hpa)
	if p.loan != nil { // an HPA of its own would stop the one taken over
		_, err = reconcileChild[autoscalingv2.HorizontalPodAutoscaler](ctx, p, nil, nil)
	}
	return err
}

func (p *pass) reconcileSubstitute(ctx context.Context, target *scale) error {
	_, err := reconcileChild(ctx, p, ehpa.NewSubstituteObject(p.e, target.Spec.Replicas), func(stored, desired *ehpa.Substitute) bool {
		// Its replicas belong to the HPA and the SubstituteController.
		changed := stored.Spec.SubstituteTargetRef != desired.Spec.SubstituteTargetRef
		stored.Spec.SubstituteTargetRef = desired.Spec.SubstituteTargetRef
		return addLabels(&stored.ObjectMeta, desired.Labels) || changed
	})
	return err
}

func (p *pass) reconcilePrediction(ctx context.Context) (*ehpa.TimeSeriesPrediction, error) {
	return reconcileChild(ctx, p, ehpa.NewPredictionObject(p.e), func(stored, desired *ehpa.TimeSeriesPrediction) bool {
		changed := !equality.Semantic.DeepEqual(stored.Spec, desired.Spec)
		stored.Spec = desired.Spec
		return addLabels(&stored.ObjectMeta, desired.Labels) || changed
	})
}

func addLabels(obj *metav1.ObjectMeta, wanted map[string]string) (changed bool) {
	for key, value := range wanted {
		changed = changed || obj.Labels[key] != value
		metav1.SetMetaDataLabel(obj, key, value)
	}
	return changed
}

func (p *pass) scaleDirectly(ctx context.Context, target *scale) error {
	from := target.Spec.Replicas
	replicas, needed := ehpa.DirectReplicas(p.e, p.decision, from)
	if !needed {
		return nil
	}
	if err := target.set(ctx, p.client, replicas); err != nil {
		return err
	}
	p.observeReplicas(replicas)
	kube.Event(p.recorder, p.e, corev1.EventTypeNormal, "Scaled", fmt.Sprintf("Scaled %s from %d to %d", target, from, replicas))
	return nil
}
