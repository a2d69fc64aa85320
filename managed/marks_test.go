package managed

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/fixture"
)

func TestStoredLabelsAndAnnotationsKeepTheirMeaning(t *testing.T) {
	stored := fixture.Open[map[string]*metav1.ObjectMeta](t, "testdata/marks-v1.yaml")
	kind := schema.GroupKind{Group: "example.settle.dev", Kind: "Tenant"}
	used := objectID{kind, types.NamespacedName{Namespace: "shop", Name: "acme"}}
	user := links[Object]{self: objectID{kind, types.NamespacedName{Namespace: "finance", Name: "reports"}}}

	assert.Equal(t, []string{Finalizer}, stored["user"].Finalizers)
	assert.True(t, holds(stored["user"], used))
	assert.Equal(t, used, parseObjectID(annotation(stored["user"], usesAnnotation)))
	assert.Equal(t, []string{user.userKind(used)}, listed(stored["used"], usedByAnnotation))
	assert.Equal(t, used.String(), annotation(stored["connectionSecret"], connectionOfAnnotation))
	assert.Contains(t, stored["writersLease"].Labels, writerLabel)

	steered := stored["steered"]
	assert.ErrorIs(t, checkPaused(steered), errPaused)
	_, err := parseResolution(steered)
	assert.NoError(t, err)
	assert.True(t, takesOver(steered))
	assert.Equal(t, []string{"key", "request"}, listed(steered, AnnotationForget))
	assert.Equal(t, []string{"a,b", "c"}, listed(steered, AnnotationOrphan))
	assert.Equal(t, "5d41402abc4b2a76b9719d911017c592", annotation(steered, AnnotationApprove))
	assert.Equal(t, settle.Resource{Key: "role", Tainted: settle.TaintedKeep, Replace: settle.ReplaceDestroyFirst, Missing: settle.MissingRecreate},
		answersOf(steered).amend(settle.Resource{Key: "role", Missing: settle.MissingRefuse}))
}

func TestTheFixturesHaveEveryFieldOfAnOwnership(t *testing.T) {
	secrets := fixture.Open[[]corev1.Secret](t, "testdata/secrets-v1.yaml")
	fixture.Check[ownership](t, string(secrets[len(secrets)-1].Data["metadata"]))
}
