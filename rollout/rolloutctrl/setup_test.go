package rolloutctrl_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/settle/settle/rollout"
	"github.com/settle/settle/rollout/rolloutctrl"
)

func TestWhatTheFirstReleaseStoredIsReadWhole(t *testing.T) {
	t.Parallel()
	shared(t).CheckStored(t, rollout.GroupVersion, "../testdata/v1alpha1.yaml")
}

func TestBadSettingsFailSetup(t *testing.T) {
	open := func(context.Context, *rollout.RolloutOrchestrator) (rollout.Gate, error) { return rollout.Gate{}, nil }
	assert.ErrorContains(t, rolloutctrl.Setup(nil, rolloutctrl.WithGate(open, 0)), "interval must be positive")
	assert.ErrorContains(t, rolloutctrl.Setup(nil, rolloutctrl.WithWorkers(0)), "workers must be at least 1")
}
