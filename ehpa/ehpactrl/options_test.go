package ehpactrl_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/ehpa/ehpactrl"
)

// This is not parallel, since all managers of a process set the same gauges.
func TestEachControllerHasTheWorkersThatWereAskedFor(t *testing.T) {
	w := newWorld(t, at(9, 0))
	w.start(ehpactrl.WithPrometheus(stuck{}), ehpactrl.WithWorkers(7))
	w.eventually(func(t *assert.CollectT) {
		families, err := metrics.Registry.Gather()
		require.NoError(t, err)
		workers := map[string]float64{}
		for _, family := range families {
			if family.GetName() == "controller_runtime_max_concurrent_reconciles" {
				for _, m := range family.GetMetric() {
					workers[m.GetLabel()[0].GetValue()] = m.GetGauge().GetValue()
				}
			}
		}
		assert.Equal(t, map[string]float64{"settle-ehpa": 7, "settle-ehpa-observer": 7, "settle-ehpa-prediction": 7, "settle-ehpa-substitute": 7}, workers)
	})
}
