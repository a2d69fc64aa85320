package main

import (
	"errors"
	"flag"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/ehpa/ehpactrl"
)

var (
	prometheusURL   = flag.String("prometheus", "", "`URL` of the Prometheus that holds the history for forecasts (default none)")
	externalMetrics = flag.Bool("external-metrics", false, "give HPAs their windows and forecasts through a metrics adapter, not as minReplicas")
)

// setupEHPA runs the autoscalers. Cron windows need no Prometheus.
func setupEHPA(mgr manager.Manager) error {
	opts := []ehpactrl.Option{ehpactrl.WithConfig(ehpa.Config{ExternalMetrics: *externalMetrics})}
	if *prometheusURL != "" {
		client, err := api.NewClient(api.Config{Address: *prometheusURL})
		// The parser's error would quote the address, which may hold a password.
		if err != nil || client.URL("", nil).Host == "" {
			return errors.New("-prometheus must be a URL, such as http://prometheus:9090")
		}
		opts = append(opts, ehpactrl.WithPrometheus(promv1.NewAPI(client)))
	}
	return ehpactrl.Setup(mgr, opts...)
}
