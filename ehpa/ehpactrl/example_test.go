package ehpactrl_test

import (
	"log"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/settle/settle/ehpa/ehpactrl"
)

func ExampleSetup() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	prometheus, err := api.NewClient(api.Config{Address: "http://prometheus.monitoring:9090"})
	if err != nil {
		log.Fatal(err)
	}
	if err := ehpactrl.Setup(mgr, ehpactrl.WithPrometheus(promv1.NewAPI(prometheus))); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
