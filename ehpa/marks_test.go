package ehpa

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/testbed/fixture"
)

func TestAStoredHPALosesOnlyWhatItHadInherited(t *testing.T) {
	stored := fixture.Open[*metav1.ObjectMeta](t, "testdata/marks-v1.yaml")
	assert.True(t, mergeMeta(stored, &metav1.ObjectMeta{}))
	assert.Equal(t, map[string]string{"foreign": "kept"}, stored.Labels)
	assert.Equal(t, map[string]string{specAnnotation: "5d41402abc4b2a76"}, stored.Annotations)
}
