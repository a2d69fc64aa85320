package ehpactrl

import (
	"context"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/metrics"
)

// HPAObserverController exports the desired replicas and the rescales of every
// HPA, whoever owns it. It writes nothing.
type HPAObserverController struct {
	settings settings
	client   client.Reader
	replicas *prometheus.GaugeVec
	rescales *prometheus.CounterVec

	mu   sync.Mutex
	seen map[client.ObjectKey]sighting
}

type sighting struct {
	uid     types.UID
	desired int32
	scaled  *metav1.Time
}

// NewHPAObserverController returns a controller that is yet to be set up.
func NewHPAObserverController(opts ...Option) *HPAObserverController {
	return &HPAObserverController{settings: newSettings(opts), seen: map[client.ObjectKey]sighting{}}
}

// SetupWithManager makes mgr run the controller.
func (c *HPAObserverController) SetupWithManager(mgr manager.Manager) error {
	set := metrics.Set{Registerer: c.settings.Registerer, Subsystem: subsystem}
	c.replicas = set.Gauge("hpa_replicas", "Replicas that an HPA desires.", "namespace", "name")
	c.rescales = set.Counter("hpa_scale_total", "Rescales by an HPA. The type is ehpa if an autoscaler runs it, and otherwise hpa.", "namespace", "name", "type")
	if set.Err != nil {
		return set.Err
	}
	c.client = mgr.GetClient()
	return builder.ControllerManagedBy(mgr).
		Named("settle-ehpa-observer").
		For(&autoscalingv2.HorizontalPodAutoscaler{}, builder.WithPredicates(ignoreReadings)).
		WithOptions(c.settings.ControllerOptions()).
		Complete(c)
}

// Reconcile brings one HPA's series up to date.
func (c *HPAObserverController) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var hpa autoscalingv2.HorizontalPodAutoscaler
	err := c.client.Get(ctx, req.NamespacedName, &hpa)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if apierrors.IsNotFound(err) {
		delete(c.seen, req.NamespacedName)
		c.replicas.DeleteLabelValues(req.Namespace, req.Name)
		c.rescales.DeleteLabelValues(req.Namespace, req.Name, "hpa")
		c.rescales.DeleteLabelValues(req.Namespace, req.Name, "ehpa")
		return reconcile.Result{}, nil
	}

	kind := "hpa"
	if owner := metav1.GetControllerOf(&hpa); loanOf(&hpa) != nil || owner != nil && groupKind(owner.APIVersion, owner.Kind).Group == ehpa.GroupVersion.Group {
		kind = "ehpa"
	}
	rescales := c.rescales.WithLabelValues(req.Namespace, req.Name, kind)
	last, now := c.seen[req.NamespacedName], sighting{hpa.UID, hpa.Status.DesiredReplicas, hpa.Status.LastScaleTime}
	// The reason lasts for one sync, and may be gone by the time it is looked at.
	succeeded := !last.scaled.Equal(now.scaled) || slices.ContainsFunc(hpa.Status.Conditions,
		func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Reason == "SucceededRescale" })
	if last.uid == now.uid && last.desired != now.desired && succeeded {
		rescales.Inc()
	}
	c.seen[req.NamespacedName] = now
	c.replicas.WithLabelValues(req.Namespace, req.Name).Set(float64(now.desired))
	return reconcile.Result{}, nil
}
