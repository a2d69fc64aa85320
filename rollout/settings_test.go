package rollout_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/rollout"
)

var defaults = rollout.Settings{Strategy: rollout.StrategyAvailability, Ratio: 10, StageTimeout: 2 * time.Minute, Drain: 10 * time.Second}

func annotated(key, value string) *rollout.RolloutOrchestrator {
	ro := &rollout.RolloutOrchestrator{}
	ro.Annotations = map[string]string{"rollout.knative.dev/" + key: value, "example.com/other": "x"}
	return ro
}

func TestASettingIsReadAsItsWriterMeant(t *testing.T) {
	for _, tc := range []struct {
		key, value string
		want       func(*rollout.Settings)
	}{
		{"over-consumption-ratio", "25", func(s *rollout.Settings) { s.Ratio = 25 }},
		{"over-consumption-ratio", " 25 %\r\n", func(s *rollout.Settings) { s.Ratio = 25 }},
		{"Over-Consumption-Ratio", "100%", func(s *rollout.Settings) { s.Ratio = 100 }},
		{"stage-rollout-timeout", "5", func(s *rollout.Settings) { s.StageTimeout = 5 * time.Minute }},
		{"stage-rollout-timeout", "90S", func(s *rollout.Settings) { s.StageTimeout = 90 * time.Second }},
		{"stage-rollout-timeout-minutes", "0.5", func(s *rollout.Settings) { s.StageTimeout = 30 * time.Second }},
		{"progressive-rollout-enabled", "FALSE", func(s *rollout.Settings) { s.AllAtOnce = true }},
		{"progressive-rollout-strategy", "ResourceUtil ", func(s *rollout.Settings) { s.Strategy = rollout.StrategyResourceUtil }},
		{"drain-seconds", "0", func(s *rollout.Settings) { s.Drain = -1 }},
		{"drain-seconds", "1m", func(s *rollout.Settings) { s.Drain = time.Minute }},
	} {
		want := defaults
		tc.want(&want)
		got, err := rollout.ReadSettings(annotated(tc.key, tc.value), nil, nil)
		require.NoError(t, err)
		assert.Equal(t, want, got, "annotation %s: %q", tc.key, tc.value)

		got, err = rollout.ReadSettings(nil, nil, map[string]string{tc.key: tc.value, "_example": "# notes"})
		require.NoError(t, err)
		assert.Equal(t, want, got, "ConfigMap %s: %q", tc.key, tc.value)
	}
}

func TestABadSettingIsRefusedByName(t *testing.T) {
	for key, values := range map[string][]string{
		"over-consumption-ratio":       {"ten", "0", "101", "-5", "0.1", "", "99999999999999999999"},
		"stage-rollout-timeout":        {"0", "-1", "soon", "NaN", "1e30", "2 days"},
		"progressive-rollout-enabled":  {"maybe", ""},
		"progressive-rollout-strategy": {"fast", ""},
		"drain-seconds":                {"-1", "ten"},
	} {
		for _, value := range values {
			_, err := rollout.ReadSettings(annotated(key, value), nil, nil)
			assert.ErrorIs(t, err, rollout.ErrInvalidConfig)
			assert.ErrorContains(t, err, fmt.Sprintf("the orchestrator's annotations: rollout.knative.dev/%s is %q, and must be", key, value))

			_, err = rollout.ReadSettings(nil, nil, map[string]string{key: value})
			assert.ErrorContains(t, err, fmt.Sprintf("ConfigMap config-rolloutorchestrator: %s is %q", key, value))
		}
	}

	_, err := rollout.ReadSettings(annotated("overconsumption-ratio", "20"), nil, nil)
	assert.ErrorContains(t, err, "rollout.knative.dev/overconsumption-ratio is not a setting")

	_, err = rollout.ReadSettings(nil, nil, map[string]string{"stage-rollout-timeout": "1", "stage-rollout-timeout-minutes": "2"})
	assert.ErrorContains(t, err, `stage-rollout-timeout-minutes is "2", but stage-rollout-timeout is "1"`)

	service := &rollout.Service{}
	service.Spec.Template.Annotations = map[string]string{"autoscaling.knative.dev/maxScale": "ten"}
	_, err = rollout.ReadSettings(nil, service, nil)
	assert.ErrorContains(t, err, `the Service's template: autoscaling.knative.dev/maxScale is "ten"`)
}

func TestTheFirstSourceOfASettingWins(t *testing.T) {
	ro, service := &rollout.RolloutOrchestrator{}, &rollout.Service{}
	configMap := map[string]string{}
	ratio := func() int {
		s, err := rollout.ReadSettings(ro, service, configMap)
		require.NoError(t, err)
		return s.Ratio
	}
	assert.Equal(t, rollout.OverSubRatio, ratio())
	configMap["over-consumption-ratio"] = "20"
	assert.Equal(t, 20, ratio())
	service.Spec.Template.Annotations = map[string]string{rollout.OverConsumptionRatioKey: "30"}
	assert.Equal(t, 30, ratio())
	service.Annotations = map[string]string{rollout.OverConsumptionRatioKey: "40"}
	assert.Equal(t, 40, ratio())
	ro.Annotations = map[string]string{rollout.OverConsumptionRatioKey: "50", rollout.ProgressiveRolloutStrategy: "availability"}
	assert.Equal(t, 50, ratio())

	ro.Spec.RolloutStrategy = "RESOURCEUTIL"
	s, err := rollout.ReadSettings(ro, service, configMap)
	require.NoError(t, err)
	assert.Equal(t, rollout.StrategyResourceUtil, s.Strategy)
}
