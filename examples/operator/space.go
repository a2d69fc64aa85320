package main

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/space/spacectrl"
)

// setupSpace makes this cluster both the host and its one member, "local".
// Spaces, bindings and tiers go in the operator's namespace.
func setupSpace(mgr manager.Manager) error {
	here := spacectrl.Cluster{Config: mgr.GetConfig(), Namespace: *namespace}
	if err := spacectrl.Setup(mgr, *namespace, map[string]spacectrl.Cluster{"local": here}); err != nil {
		return err
	}
	return spacectrl.SetupMember(mgr, *namespace, here)
}
