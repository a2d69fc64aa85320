package rolloutctrl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/testbed/fixture"
	"github.com/settle/settle/rollout"
)

func TestStoredLabelsAndAnnotationsKeepTheirMeaning(t *testing.T) {
	stored := fixture.Open[struct {
		Orchestrator *rollout.RolloutOrchestrator
		Source, Copy *appsv1.Deployment
		Revisions    []*unstructured.Unstructured
	}](t, "testdata/marks-v1.yaml")
	assert.Equal(t, []string{finalizer}, stored.Orchestrator.Finalizers)
	assert.Contains(t, stored.Orchestrator.Annotations, rollout.AnnotationGate)

	w := &workload{ro: stored.Orchestrator, source: stored.Source, deployments: map[string]*appsv1.Deployment{stored.Copy.Name: stored.Copy}}
	var err error
	w.latest, err = w.nameRevision()
	require.NoError(t, err)
	assert.Equal(t, stored.Copy.Name, w.latest, "the template is not copied again")
	assert.Equal(t, w.latest, stored.Source.Annotations[annotationTakeover])
	assert.False(t, w.isTaken(stored.Copy))

	require.Len(t, stored.Revisions, 2)
	for _, object := range stored.Revisions {
		revision, err := newRevision(object)
		require.NoError(t, err)
		assert.EqualValues(t, 3, revision.pinned)
		assert.Equal(t, map[string]string{rollout.AnnotationMaxScale: "10"}, revision.ownAnnotations)
	}
}
