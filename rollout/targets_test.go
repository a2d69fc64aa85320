package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/rollout"
)

func decode[T any](t *testing.T, manifest string) *T {
	v := new(T)
	require.NoError(t, yaml.Unmarshal([]byte(manifest), v))
	return v
}

func webService(t *testing.T, traffic string) *rollout.Service {
	return decode[rollout.Service](t, `
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: web, namespace: shop, uid: "42"}
spec:
  template:
    metadata:
      annotations: {autoscaling.knative.dev/minScale: "2", autoscaling.knative.dev/max-scale: "9"}
    spec: {containers: [{image: web}]}
  traffic: `+traffic)
}

func assertEntries(t *testing.T, want string, got []rollout.TargetRevision) {
	t.Helper()
	assert.Equal(t, *decode[[]rollout.TargetRevision](t, want), got)
}

func TestTheFinalTargetIsTheServicesTraffic(t *testing.T) {
	config := decode[rollout.Configuration](t, `metadata: {generation: 3}`)
	assertEntries(t, `[{revisionName: web-00003, latestRevision: true, percent: 100, minScale: 2, maxScale: 9}]`,
		rollout.GetFinalTargetRevision(webService(t, "[]"), config, nil))

	config.Status.LatestCreatedRevisionName = "web-blue"
	service := webService(t, `[{revisionName: web-00001, percent: 60, tag: old}, {latestRevision: true, percent: 40}, {revisionName: web-blue, tag: blue}]`)
	records := map[string]rollout.RevisionRecord{"web-00001": {Name: "web-00001", MaxScale: new(int32(5))}}
	assertEntries(t, `
- {revisionName: web-00001, latestRevision: false, percent: 60, tag: old, maxScale: 5}
- {revisionName: web-blue, latestRevision: true, percent: 40, minScale: 2, maxScale: 9}
- {revisionName: web-blue, latestRevision: true, percent: 0, tag: blue, minScale: 2, maxScale: 9}`,
		rollout.GetFinalTargetRevision(service, config, records))
}

func TestTheInitialTargetIsTheRoutesLiveSplit(t *testing.T) {
	service := webService(t, "[]")
	assert.Nil(t, rollout.GetInitialTargetRevision(service, nil, nil, nil))
	assert.Nil(t, rollout.GetInitialTargetRevision(service, nil, nil, &rollout.Route{}))

	route := &rollout.Route{Status: rollout.RouteStatus{Traffic: entries("b=10,a=5#x,a=30,b=20,a=35")}}
	assert.Equal(t, "a=65,a=5#x,b=30", text(rollout.GetInitialTargetRevision(service, nil, nil, route)))
	assert.Equal(t, "b=10,a=5#x,a=30,b=20,a=35", text(route.Status.Traffic))
}

func TestANewOrchestratorBelongsToItsServiceAndSharesNothing(t *testing.T) {
	initial, target := entries("a=100"), entries("b=100")
	ro := rollout.NewInitialFinalTargetRev(initial, target, webService(t, "[]"))
	*initial[0].Percent, *target[0].Percent = 1, 1

	assert.Equal(t, decode[rollout.RolloutOrchestrator](t, `
apiVersion: rollout.settle.dev/v1alpha1
kind: RolloutOrchestrator
metadata:
  name: web
  namespace: shop
  labels: {serving.knative.dev/service: web}
  ownerReferences:
    - {apiVersion: serving.knative.dev/v1, kind: Service, name: web, uid: "42", controller: true, blockOwnerDeletion: true}
spec:
  initialRevisions: [{revisionName: a, percent: 100}]
  targetRevisions: [{revisionName: b, percent: 100}]`), ro)
}

func TestOnlyAChangedSplitRestartsARollout(t *testing.T) {
	midFlight := func() *rollout.RolloutOrchestrator {
		return &rollout.RolloutOrchestrator{
			Spec:   rollout.RolloutOrchestratorSpec{InitialRevisions: entries("a=100"), TargetRevisions: entries("a=50,b=50")},
			Status: rollout.RolloutOrchestratorStatus{StageRevisionStatus: entries("a=90,b=10"), StageTargetRevisions: entries("a=80,b=20"), TargetFinishTime: &metav1.MicroTime{}},
		}
	}
	ro := midFlight()
	assert.False(t, rollout.UpdateInitialFinalTargetRev(entries("b=50#canary,a=50"), ro, nil, rollout.Observed{}))
	assert.Equal(t, "b=50#canary,a=50", text(ro.Spec.TargetRevisions))
	assert.Equal(t, midFlight().Spec.InitialRevisions, ro.Spec.InitialRevisions)
	assert.Equal(t, midFlight().Status, ro.Status)

	written := entries("a=70,b=30")
	for want, tc := range map[string]struct {
		route    *rollout.Route
		observed rollout.Observed
	}{
		"a=80,b=20": {&rollout.Route{Status: rollout.RouteStatus{Traffic: entries("b=20,a=80")}}, rollout.Observed{Traffic: written, Confirmed: true}},
		"a=70,b=30": {&rollout.Route{}, rollout.Observed{Traffic: written, Confirmed: true}},
		"a=90,b=10": {nil, rollout.Observed{Traffic: written}},
	} {
		ro := midFlight()
		ro.Spec.TargetRevisions[0].MaxScale = new(int32(4))
		assert.True(t, rollout.UpdateInitialFinalTargetRev(entries("c=100"), ro, tc.route, tc.observed))
		assert.Equal(t, want, text(ro.Spec.InitialRevisions))
		assert.Equal(t, new(int32(4)), ro.Spec.InitialRevisions[0].MaxScale)
		assert.Nil(t, ro.Status.StageTargetRevisions)
		assert.Nil(t, ro.Status.TargetFinishTime)
	}

	ro = &rollout.RolloutOrchestrator{Spec: midFlight().Spec}
	assert.True(t, rollout.UpdateInitialFinalTargetRev(entries("c=100"), ro, nil, rollout.Observed{}))
	assert.Nil(t, ro.Spec.InitialRevisions)
}

func TestAnIntegerAnnotationIsDecimalOrNil(t *testing.T) {
	for value, want := range map[string]*int32{"7": new(int32(7)), " 010 ": new(int32(10)), "-1": new(int32(-1)), "": nil, "ten": nil, "0x10": nil, "2147483648": nil} {
		service := &rollout.Service{}
		service.Annotations = map[string]string{"key": "1"}
		service.Spec.Template.Annotations = map[string]string{"key": value}
		assert.Equal(t, want, rollout.ReadIntServiceAnnotation(service, "key"), value)
		assert.Equal(t, want, rollout.ReadIntAnnotation(&service.Spec.Template, "key"), value)
	}
	assert.Nil(t, rollout.ReadIntAnnotation(&rollout.Revision{}, "key"))
}

func TestARecordHoldsARevisionsScales(t *testing.T) {
	revision := decode[rollout.Revision](t, `metadata: {name: a, annotations: {autoscaling.knative.dev/min-scale: "3", autoscaling.knative.dev/minScale: "8"}}`)
	record, err := rollout.NewRevisionRecord(revision)
	require.NoError(t, err)
	low, high := rollout.ReadIntRevisionRecord(record)
	assert.Equal(t, new(int32(3)), low)
	assert.NotSame(t, record.MinScale, low)
	assert.Nil(t, high)

	revision.Annotations[rollout.AnnotationMaxScale] = "-2"
	_, err = rollout.NewRevisionRecord(revision)
	assert.ErrorContains(t, err, `Revision a: autoscaling.knative.dev/max-scale is "-2"`)
}
