package main

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/rollout/rolloutctrl"
)

// setupRollout takes the settings for all rollouts from a ConfigMap in the
// operator's namespace, if there is one.
func setupRollout(mgr manager.Manager) error {
	return rolloutctrl.Setup(mgr, rolloutctrl.WithConfigMap(*namespace))
}
