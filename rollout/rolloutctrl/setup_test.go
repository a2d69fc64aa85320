package rolloutctrl_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/rollout"
	"github.com/settle/settle/rollout/rolloutctrl"
)

func TestWhatAnyReleaseStoredIsReadWhole(t *testing.T) {
	t.Parallel()
	shared(t).CheckStored(t, rollout.GroupVersion, "../testdata/v1alpha1.yaml", "../testdata/workload-v1alpha1.yaml")
}

func TestBadSettingsFailSetup(t *testing.T) {
	open := func(context.Context, *rollout.RolloutOrchestrator) (rollout.Gate, error) { return rollout.Gate{}, nil }
	assert.ErrorContains(t, rolloutctrl.Setup(nil, rolloutctrl.WithGate(open, 0)), "interval must be positive")
	assert.ErrorContains(t, rolloutctrl.Setup(nil, nil, rolloutctrl.WithWorkers(0)), "workers must be at least 1")
}

func TestTheAPIServerRefusesASpecThatContradictsItself(t *testing.T) {
	f := newFixture(t)
	f.orchestrate(onWorkload, "")
	for patch, want := range map[string]string{
		`{"targetRevisions": [{"revisionName": "v1"}]}`:                         "set either targetRevisions or workloadRef",
		`{"workloadRef": {"name": "other"}}`:                                    "workloadRef cannot be changed",
		`{"routeRef": null}`:                                                    "need a routeRef of kind HTTPRoute",
		`{"additionalRouteRefs": [{"kind": "Service", "name": "web"}]}`:         "each must be of kind HTTPRoute",
		`{"analysis": {"pause": "five minutes"}}`:                               "spec.analysis.pause",
		`{"analysis": {"interval": "9999999h"}}`:                                "spec.analysis.interval",
		`{"analysis": {"metrics": [{"name": "m", "query": "q", "max": "1%"}]}}`: "must be of type number",
	} {
		ro := &rollout.RolloutOrchestrator{ObjectMeta: f.named("web")}
		assert.ErrorContains(t, f.Client.Patch(t.Context(), ro, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+patch+`}`))), want)
	}
}

func TestAnEditorMayWriteAnOrchestratorButNoQueryOrStatus(t *testing.T) {
	f := newFixture(t)
	as := func(user, role string) client.Client {
		f.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s}, subjects: [{kind: User, name: %[1]s}],
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}}`, user, role)
		return f.NewClient(t, f.As(user))
	}
	editor, viewer := as("editor", "edit"), as("viewer", "view")
	f.orchestrate(toV2+", analysis: {metrics: [{name: up, query: approved, min: 1}]}", "")
	ro := &rollout.RolloutOrchestrator{ObjectMeta: f.named("web")}
	setQuery := func(query string) client.Patch {
		return client.RawPatch(types.MergePatchType, []byte(`{"spec": {"analysis": {"metrics": [{"name": "up", "query": "`+query+`", "min": 0.5}]}}}`))
	}
	cluster.Eventually(t, func(ct *assert.CollectT) {
		assert.NoError(ct, viewer.Get(t.Context(), client.ObjectKeyFromObject(ro), ro))
		assert.NoError(ct, editor.Patch(t.Context(), ro, setQuery("approved")))
		assert.ErrorContains(ct, editor.Patch(t.Context(), ro, setQuery("secret"), client.DryRunAll), `needs the verb "query"`)
	})
	assert.True(t, apierrors.IsForbidden(viewer.Patch(t.Context(), ro, setQuery("approved"))))
	assert.True(t, apierrors.IsForbidden(editor.Status().Update(t.Context(), ro)))
	other := &rollout.RolloutOrchestrator{ObjectMeta: f.named("other"), Spec: *ro.Spec.DeepCopy()}
	other.Spec.Analysis.Metrics[0].Query = "approved"
	assert.ErrorContains(t, editor.Create(t.Context(), other), `needs the verb "query"`)
	other.Spec.Analysis = nil
	assert.NoError(t, editor.Create(t.Context(), other))
}
