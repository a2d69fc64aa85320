package ehpactrl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/settle/settle/internal/testbed/fixture"
)

func TestAStoredHPAThatWasTakenOverGetsItsBoundsBack(t *testing.T) {
	hpa := fixture.Open[*autoscalingv2.HorizontalPodAutoscaler](t, "testdata/taken-over-v1.yaml")
	fixture.Check[loan](t, hpa.Annotations[loanAnnotation])

	l := loanOf(hpa)
	require.NotNil(t, l)
	l.end(hpa)
	assert.Equal(t, []int32{2, 5}, []int32{*hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas})
	assert.Empty(t, hpa.Annotations)
}
