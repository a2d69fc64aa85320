package spacectrl_test

import (
	"log"

	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/settle/settle/space/spacectrl"
)

// This runs on the host, and is its own member besides having another.
func ExampleSetup() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	east, err := clientcmd.BuildConfigFromFlags("", "east.kubeconfig")
	if err != nil {
		log.Fatal(err)
	}

	here := spacectrl.Cluster{Config: mgr.GetConfig(), Namespace: "tenants"}
	members := map[string]spacectrl.Cluster{"local": here, "east": {Config: east, Namespace: "tenants"}}
	if err := spacectrl.Setup(mgr, "tenants", members); err != nil {
		log.Fatal(err)
	}
	// A manager on east makes this call too, with a Config for the host.
	if err := spacectrl.SetupMember(mgr, "tenants", here); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
