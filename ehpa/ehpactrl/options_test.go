package ehpactrl_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/ehpa/ehpactrl"
)

// This is not parallel, since all managers of a process set the same gauges.
func TestEachControllerHasTheWorkersThatWereAskedFor(t *testing.T) {
	w := newWorld(t, at(9, 0))
	w.start(ehpactrl.WithPrometheus(stuck{}), ehpactrl.WithWorkers(7))
	w.eventually(func(t *assert.CollectT) {
		workers := map[string]float64{}
		for key, value := range w.seriesIn(t, metrics.Registry) {
			if controller, ok := strings.CutPrefix(key, "controller_runtime_max_concurrent_reconciles "); ok {
				workers[controller] = value
			}
		}
		assert.Equal(t, map[string]float64{"settle-ehpa": 7, "settle-ehpa-observer": 7, "settle-ehpa-prediction": 7, "settle-ehpa-substitute": 7}, workers)
	})
}
