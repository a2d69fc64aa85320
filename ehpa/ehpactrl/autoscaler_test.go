package ehpactrl_test

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/ehpa/ehpactrl"
	"github.com/settle/settle/internal/testbed/cluster"
)

func TestAWindowRaisesTheFloorAtItsStartAndDropsItAtItsEnd(t *testing.T) {
	t.Parallel()
	// With no resync to speak of, only the wake-up at the edge can see the start.
	w := newWorld(t, at(8, 0).Add(-500*time.Millisecond))
	stop := w.startWith(time.Hour)
	w.autoscale("minReplicas: 2", cpuTarget, officeHours)
	w.awaitFloor(2, "minReplicas")
	w.awaitReadyPods(2)
	w.awaitPasses()

	w.clock.SetTime(at(18, 0).Add(-500 * time.Millisecond))
	w.awaitFloor(4, "cron window office")
	w.awaitReadyPods(4)
	w.awaitEvent("UpdatedHorizontalPodAutoscaler")
	w.eventually(func(t *assert.CollectT) {
		status := w.autoscaler(t).Status
		assert.Equal(t, []*int32{new(int32(4)), new(int32(4)), new(int32(4))}, []*int32{status.Floor, status.ExpectReplicas, status.CurrentReplicas})
		require.NotNil(t, status.LastScaleTime)
		assert.WithinDuration(t, at(18, 0), status.LastScaleTime.Time, time.Second)
		assert.True(t, meta.IsStatusConditionFalse(status.Conditions, "ScalingActive"), "copied from the HPA")
		assert.Subset(t, w.series(t), map[string]float64{"effective_hpa_floor web": 4, "effective_hpa_replicas web": 4, "hpa_replicas ehpa-web": 4})
		assert.Positive(t, w.series(t)["hpa_scale_total ehpa-web ehpa"])
	})

	stop()
	w.startWith(time.Hour)
	w.awaitPasses()
	assert.NotContains(t, strings.Join(w.writes.List(), "\n"), "/horizontalpodautoscalers", "a restart mid-window changes nothing")

	w.clock.SetTime(at(18, 0))
	w.awaitFloor(2, "minReplicas")

	require.NoError(t, w.Client.Delete(t.Context(), w.autoscaler(t)))
	w.awaitGone(&autoscalingv2.HorizontalPodAutoscaler{})
	w.eventually(func(t *assert.CollectT) { assert.Empty(t, w.series(t)) })
}

func TestWindowsAloneScaleToZeroAndBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(3, 0))
	w.start()
	w.autoscale("minReplicas: 0", officeHours)
	w.awaitFloor(0, "minReplicas")
	w.awaitReadyPods(0)
	w.awaitEvent("Scaled")
	assert.Zero(t, *w.autoscaler(t).Status.ExpectReplicas)

	w.clock.SetTime(at(8, 0))
	w.awaitReadyPods(4)
	w.awaitFloor(4, "cron window office")
	assert.EqualValues(t, 4, w.hpa(t).Spec.MaxReplicas)

	w.clock.SetTime(at(18, 0))
	w.awaitReadyPods(0)

	w.autoscale("minReplicas: 1", officeHours)
	w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonScalingDisabled, "Deployment web was scaled to zero")
	w.awaitPasses()
	assert.Zero(t, *w.deployment(t).Spec.Replicas)
}

func TestWindowsAloneLetPodsGoAsTheBehaviorAllows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(17, 0))
	w.start()
	w.autoscale("minReplicas: 0", officeHours, "behavior: {scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Pods, value: 3, periodSeconds: 600}]}}")
	w.awaitReadyPods(4)
	w.clock.SetTime(at(18, 9))
	w.awaitFloor(4, "cron window office, which has ended")
	w.clock.SetTime(at(18, 10))
	w.awaitReadyPods(1)
	w.clock.SetTime(at(18, 20))
	w.awaitReadyPods(0)
}

func TestPreviewNeverTouchesTheWorkloadUnlessPinned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(3, 0))
	w.awaitReadyPods(1)
	stop := w.startWith(time.Hour) // no reset, so that only the HPA scales the Substitute
	w.autoscale("scaleStrategy: Preview", cpuTarget)
	w.eventually(func(t *assert.CollectT) {
		assert.Equal(t, ehpa.SubstituteStatus{Replicas: 1, LabelSelector: "app=web"}, get(t, w, "ehpa-web", &ehpa.Substitute{}).Status)
	})
	w.clock.SetTime(at(9, 0))
	w.autoscale("scaleStrategy: Preview", cpuTarget, officeHours)
	w.awaitFloor(4, "cron window office")
	w.eventually(func(t *assert.CollectT) {
		assert.EqualValues(t, 4, get(t, w, "ehpa-web", &ehpa.Substitute{}).Spec.Replicas)
	})

	// The reset goes to the workload's count, held within the HPA's bounds.
	stop()
	w.start()
	w.patch(get(t, w, "ehpa-web", &ehpa.Substitute{}), `{"spec":{"replicas":9}}`)
	w.eventually(func(t *assert.CollectT) {
		assert.EqualValues(t, 4, get(t, w, "ehpa-web", &ehpa.Substitute{}).Spec.Replicas)
		status := w.autoscaler(t).Status
		assert.Equal(t, new(int32(4)), status.ExpectReplicas)
		assert.Equal(t, new(int32(1)), status.CurrentReplicas)
		assert.Nil(t, status.LastScaleTime)
	})
	assert.EqualValues(t, 1, w.deployment(t).Generation)

	w.autoscale("scaleStrategy: Preview", "specificReplicas: 0", cpuTarget, officeHours)
	w.awaitReadyPods(0)
	w.autoscale("scaleStrategy: Preview", "specificReplicas: 2", cpuTarget, officeHours)
	w.awaitReadyPods(2)

	w.autoscale(cpuTarget, officeHours)
	w.awaitReadyPods(4)
	w.awaitGone(&ehpa.Substitute{})
}

func TestAPreviewThatCannotStartStillStopsScaling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(3, 0))
	w.intercept = func(r *http.Request) error {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/substitutes") {
			return errors.New("denied by policy")
		}
		return nil
	}
	w.start()
	w.autoscale(cpuTarget)
	w.awaitFloor(1, "minReplicas")
	w.autoscale("scaleStrategy: Preview", cpuTarget)
	w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonFailedReconcileSubstitute, "denied by policy")
	w.awaitGone(&autoscalingv2.HorizontalPodAutoscaler{})
}

func TestSomeoneElsesHPAIsNeverTakenOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hpa, target, strategy string }{
		"it has our name":         {"ehpa-web", "other", "Auto"},
		"it has our workload":     {"theirs", "web", "Auto"},
		"a preview would stop it": {"theirs", "web", "Preview"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, at(9, 0))
			theirs := w.Apply(t, w.ns, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: `+c.hpa+`}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: `+c.target+`}}`)[0]
			w.start()
			w.autoscale("scaleStrategy: "+c.strategy, "specificReplicas: 2", cpuTarget, officeHours)
			w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonNotOwned, "HorizontalPodAutoscaler "+c.hpa)
			w.awaitEvent(ehpa.ReasonNotOwned)
			for _, write := range w.writes.List() {
				assert.Regexp(t, `/effectivehorizontalpodautoscalers/web/status$|/events`, write)
			}
			w.eventually(func(t *assert.CollectT) { assert.Contains(t, w.series(t), "hpa_scale_total "+c.hpa+" hpa") })

			require.NoError(t, w.Client.Delete(t.Context(), theirs))
			w.awaitFloor(4, "cron window office")
		})
	}
}

func TestAnHPAThatArrivesLaterIsReportedAndTheFloorIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(7, 0))
	w.start()
	w.autoscale(cpuTarget, officeHours)
	w.awaitFloor(1, "minReplicas")

	theirs := w.Apply(t, w.ns, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: theirs}
spec: {maxReplicas: 12, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}`)[0]
	w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonNotOwned, "HorizontalPodAutoscaler theirs has the same workload")
	w.awaitEvent(ehpa.ReasonNotOwned)
	w.clock.SetTime(at(8, 0))
	w.awaitReadyPods(4)

	require.NoError(t, w.Client.Delete(t.Context(), theirs))
	w.awaitFloor(4, "cron window office")
}

func TestMistakesAreReportedAndLowerNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(9, 0))
	w.start()
	w.autoscale(cpuTarget, officeHours)
	w.awaitFloor(4, "cron window office")

	for _, c := range []struct{ line, reason, message string }{
		{strings.Replace(officeHours, "0 8 * * *", "0 8 * *", 1), ehpa.ReasonInvalidCron, `cron window "office": start`},
		{"minReplicas: 13", ehpa.ReasonInvalidSpec, "spec.maxReplicas"},
		{"behavior: {scaleUp: {stabilizationWindowSeconds: 99999}}", ehpa.ReasonFailedReconcileHPA, "stabilizationWindowSeconds"},
	} {
		w.autoscale(cpuTarget, c.line)
		w.awaitCondition(ehpa.ConditionReady, c.reason, c.message)
		assert.EqualValues(t, 4, *w.hpa(t).Spec.MinReplicas, c.reason)
	}
	for target, message := range map[string]string{
		`{"apiVersion":"apps/v1","kind":"Deployment","name":"absent"}`: "not found",
		`{"apiVersion":"apps/v1","kind":"Deploymint","name":"web"}`:    "no matches for kind",
		`{"apiVersion":"v1","kind":"Node","name":"node"}`:              "is not in a namespace",
	} {
		w.patch(w.autoscaler(t), `{"spec":{"behavior":null,"scaleTargetRef":`+target+`}}`)
		w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonFailedGetScale, message)
		assert.Equal(t, "web", w.hpa(t).Spec.ScaleTargetRef.Name)
	}
}

func TestAFailedScaleIsRetried(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(3, 0))
	var mended atomic.Bool
	w.intercept = func(r *http.Request) error {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/scale") && !mended.Load() {
			return errors.New("connection lost")
		}
		return nil
	}
	w.startWith(time.Hour)
	w.autoscale("minReplicas: 0", officeHours)
	w.awaitCondition(ehpa.ConditionReady, ehpa.ReasonFailedScale, "connection lost")
	mended.Store(true)
	w.awaitReadyPods(0)
}

func TestTheHPAFollowsMetadataAndIsRepaired(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(3, 0))
	w.startWith(time.Hour, ehpactrl.WithConfig(ehpa.Config{PropagationConfig: ehpa.PropagationConfig{LabelPrefixes: []string{"team"}}}))
	w.autoscale(cpuTarget)
	w.awaitFloor(1, "minReplicas")

	w.patch(w.hpa(t), `{"metadata":{"labels":{"team-theirs":"kept"}},"spec":{"maxReplicas":2}}`)
	w.patch(w.autoscaler(t), `{"metadata":{"labels":{"team":"shop"}}}`)
	w.eventually(func(t *assert.CollectT) {
		assert.Equal(t, "shop", w.hpa(t).Labels["team"])
		assert.EqualValues(t, 12, w.hpa(t).Spec.MaxReplicas)
	})
	w.patch(w.autoscaler(t), `{"metadata":{"labels":null}}`)
	w.eventually(func(t *assert.CollectT) { assert.NotContains(t, w.hpa(t).Labels, "team") })
	assert.Equal(t, "kept", w.hpa(t).Labels["team-theirs"])

	deleted := w.hpa(t)
	require.NoError(t, w.Client.Delete(t.Context(), deleted))
	w.eventually(func(t *assert.CollectT) { assert.NotEqual(t, deleted.UID, w.hpa(t).UID) })
}

// awaitQuiet restarts the controllers until they get through several passes with
// no write at all. The first tries may still have news from the HPA to record.
func (w *world) awaitQuiet(stop func(), opts ...ehpactrl.Option) {
	w.t.Helper()
	w.eventually(func(t *assert.CollectT) { // the HPA controller has had its say
		assert.NotNil(t, meta.FindStatusCondition(w.autoscaler(t).Status.Conditions, "ScalingActive"))
	})
	for attempt := 0; attempt == 0 || len(w.writes.List()) > 0; attempt++ {
		require.Less(w.t, attempt, 10, "it keeps writing: %v", w.writes.List())
		stop()
		stop = w.start(opts...)
		w.awaitPasses()
		w.awaitPasses()
	}
}

func TestAQuietResyncWritesNothingDespiteServerDefaults(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string][]string{
		"default metrics": {"behavior: {scaleUp: {stabilizationWindowSeconds: 30, tolerance: 50m}}"},
		"windows alone":   {officeHours},
		"preview":         {"scaleStrategy: Preview", "specificReplicas: 1", "prediction: {}", cpuTarget, officeHours},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, at(3, 0))
			stop := w.start()
			w.autoscale(lines...)
			w.awaitFloor(1, "minReplicas")
			w.awaitQuiet(stop)
		})
	}
}

func TestWhatEachReleaseStoredIsReadWhole(t *testing.T) {
	t.Parallel()
	shared(t).CheckStored(t, ehpa.GroupVersion, "../testdata/v1alpha1.yaml", "../testdata/v1alpha1-fields.yaml")
}

func TestAStoredAutoscalerAndTheSampleRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, at(9, 0))
	for _, path := range []string{"../testdata/v1alpha1.yaml", cluster.Root("examples", "operator", "samples", "ehpa.yaml")} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		w.Apply(t, w.ns, strings.ReplaceAll(string(text), "settle-system", w.ns))
	}
	w.start()
	w.awaitFloor(3, "cron window office-hours")
	w.eventually(func(t *assert.CollectT) {
		sample := get(t, w, "storefront", &ehpa.EffectiveHorizontalPodAutoscaler{})
		assert.True(t, meta.IsStatusConditionTrue(sample.Status.Conditions, ehpa.ConditionReady))
	})
}
