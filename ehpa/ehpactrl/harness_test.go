package ehpactrl_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/ehpa/ehpactrl"
	"github.com/settle/settle/internal/testbed/cluster"
)

// The HPA controller is the real one. With no metrics server, it scales on CPU
// only to bring a workload within its bounds.
var shared = cluster.Shared(cluster.Options{
	AddToScheme: ehpa.AddToScheme,
	Workloads:   true,
	Controllers: []string{"horizontalpodautoscaling", "garbagecollector", "clusterrole-aggregation"},
})

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait; the command line still overrides it
	cluster.Main(m)
}

const (
	cpuTarget   = `metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`
	officeHours = `crons: [{name: office, start: "0 8 * * *", end: "0 18 * * *", targetReplicas: 4}]`
)

// at is a time on the Monday in which the tests take place.
func at(hour, minute int) time.Time { return time.Date(2025, 3, 17, hour, minute, 0, 0, time.UTC) }

// world is a namespace with a Deployment "web" of one 500m pod, and controllers
// that run under their generated role, on a clock that the test sets.
type world struct {
	*cluster.Cluster
	t        *testing.T
	ns       string
	clock    *clocktesting.FakePassiveClock
	registry *prometheus.Registry
	writes   *cluster.Writes
	reads    atomic.Int64 // of a scale, which every pass begins with
	// intercept may fail a controller's request. It is set before start.
	intercept func(*http.Request) error
}

func newWorld(t *testing.T, now time.Time) *world {
	t.Helper()
	c := shared(t)
	w := &world{Cluster: c, t: t, ns: c.Namespace(t), clock: clocktesting.NewFakePassiveClock(now), registry: prometheus.NewRegistry()}
	w.Apply(t, w.ns, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]}`)
	return w
}

// start runs the controllers, which look at every object once a second.
func (w *world) start(opts ...ehpactrl.Option) (stop func()) {
	return w.startWith(time.Second, opts...)
}

func (w *world) startWith(resync time.Duration, opts ...ehpactrl.Option) (stop func()) {
	w.t.Helper()
	cfg := cluster.Intercept(w.UnderRole(w.t, "ehpa"), func(r *http.Request) error {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/scale") {
			w.reads.Add(1)
		}
		if w.intercept != nil {
			return w.intercept(r)
		}
		return nil
	})
	cfg, w.writes = cluster.CountWrites(cfg)
	options := w.ManagerOptions(w.t, w.ns)
	options.Cache.SyncPeriod = &resync
	// Setup adds to the scheme, which must not be one that is in use.
	options.Scheme = runtime.NewScheme()
	require.NoError(w.t, clientscheme.AddToScheme(options.Scheme))
	mgr, err := manager.New(cfg, options)
	require.NoError(w.t, err)
	require.NoError(w.t, ehpactrl.Setup(mgr, append(opts,
		ehpactrl.WithClock(w.clock), ehpactrl.WithRegisterer(w.registry), ehpactrl.WithResync(resync))...))
	return cluster.Run(w.t, mgr)
}

func prometheusAt(t *testing.T, url string) promv1.API {
	t.Helper()
	c, err := api.NewClient(api.Config{Address: url})
	require.NoError(t, err)
	return promv1.NewAPI(c)
}

// autoscale applies the autoscaler "web", with these lines added to its spec.
func (w *world) autoscale(lines ...string) {
	w.t.Helper()
	w.Apply(w.t, w.ns, `
apiVersion: autoscaling.settle.dev/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 12
  `+strings.Join(lines, "\n  "))
}

// get fills in obj, and returns it.
func get[T client.Object](t assert.TestingT, w *world, name string, obj T) T {
	assert.NoError(t, w.Client.Get(context.Background(), client.ObjectKey{Namespace: w.ns, Name: name}, obj))
	return obj
}

func (w *world) autoscaler(t assert.TestingT) *ehpa.EffectiveHorizontalPodAutoscaler {
	return get(t, w, "web", &ehpa.EffectiveHorizontalPodAutoscaler{})
}

func (w *world) hpa(t assert.TestingT) *autoscalingv2.HorizontalPodAutoscaler {
	return get(t, w, "ehpa-web", &autoscalingv2.HorizontalPodAutoscaler{})
}

func (w *world) deployment(t assert.TestingT) *appsv1.Deployment {
	return get(t, w, "web", &appsv1.Deployment{})
}

func (w *world) patch(obj client.Object, patch string) {
	w.t.Helper()
	require.NoError(w.t, w.Client.Patch(w.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *world) eventually(check func(t *assert.CollectT)) {
	w.t.Helper()
	cluster.Eventually(w.t, check)
}

// awaitCondition waits for a reason and part of a message, about the present spec.
func (w *world) awaitCondition(conditionType, reason, message string) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		e := w.autoscaler(t)
		c := meta.FindStatusCondition(e.Status.Conditions, conditionType)
		require.NotNil(t, c)
		assert.Equal(t, e.Generation, c.ObservedGeneration)
		assert.Equal(t, reason, c.Reason, c.Message)
		assert.Contains(t, c.Message, message)
		assert.Equal(t, reason == ehpa.ReasonReconciled || reason == ehpa.ReasonPaused || reason == ehpa.ReasonPredicted, c.Status == metav1.ConditionTrue)
	})
}

func (w *world) awaitFloor(floor int32, reason string) {
	w.t.Helper()
	w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonReconciled, fmt.Sprintf("floor %d from %s", floor, reason))
	assert.Equal(w.t, max(1, floor), *w.hpa(w.t).Spec.MinReplicas)
}

func (w *world) awaitReadyPods(n int32) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		d := w.deployment(t)
		assert.Equal(t, &n, d.Spec.Replicas)
		assert.Equal(t, n, d.Status.ReadyReplicas)
	})
}

func (w *world) awaitGone(obj client.Object) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		err := w.Client.Get(context.Background(), client.ObjectKey{Namespace: w.ns, Name: "ehpa-web"}, obj)
		assert.True(t, apierrors.IsNotFound(err), "%T: %v", obj, err)
	})
}

func (w *world) awaitEvent(reason string) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(t, w.Client.List(context.Background(), &events, client.InNamespace(w.ns), client.MatchingFields{"reason": reason}))
		assert.NotEmpty(t, events.Items)
	})
}

// awaitPasses waits until the controllers have looked at the workload again a
// few times, which shows that they chose to do nothing.
func (w *world) awaitPasses() {
	w.t.Helper()
	enough := w.reads.Load() + 5
	w.eventually(func(t *assert.CollectT) { assert.GreaterOrEqual(t, w.reads.Load(), enough) })
}

// series returns the controllers' metrics, keyed by name and the values of all
// labels but the namespace.
func (w *world) series(t assert.TestingT) map[string]float64 { return w.seriesIn(t, w.registry) }

func (w *world) seriesIn(t assert.TestingT, registry prometheus.Gatherer) map[string]float64 {
	families, err := registry.Gather()
	assert.NoError(t, err)
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := strings.TrimPrefix(family.GetName(), "settle_autoscaling_")
			for _, label := range m.GetLabel() {
				if label.GetValue() != w.ns {
					key += " " + label.GetValue()
				}
			}
			all[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return all
}
