package managed_test

import (
	"context"
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

// checks is the same for each size of fleet, so that each has as many provider
// restarts and collections of garbage.
const checks = 10000

// BenchmarkFleet has one replica bring objects of one random_id each to Ready, on
// a control plane of its own, and then check them all. CPU and memory are the
// controller's, without the provider's or the control plane's.
func BenchmarkFleet(b *testing.B) {
	for _, n := range []int{1000, checks} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { benchmarkFleet(b, n) })
	}
}

func benchmarkFleet(b *testing.B, n int) {
	c := cluster.Start(b, cluster.Options{AddToScheme: addToScheme, CRDs: []string{"testdata/widgets.yaml"}})
	ns, home, registry := c.Namespace(b), c.Namespace(b), prometheus.NewRegistry()
	cfg, writes := cluster.CountWrites(underRole(b, c))
	createWidgets(b, c.Client, ns, 0, n)
	idle := liveHeap()

	options := c.ManagerOptions(b)
	options.Logger = logr.Discard()
	mgr, err := manager.New(cfg, options)
	require.NoError(b, err)
	random := settle.Setup{Requirement: settle.ProviderRequirement{Source: "hashicorp/random"}}
	r, err := managed.NewReconciler(mgr, home, managed.Kind[*Widget]{Ensure: func(ctx context.Context, _ *Widget, g *managed.Group) error {
		_, err := g.Ensure(ctx, settle.Resource{Key: "id", Type: "random_id", Parameters: map[string]any{"byte_length": 8}}, random)
		return err
	}}, managed.WithRegisterer(registry), managed.WithResync(24*time.Hour), managed.WithStoreOptions(settle.WithMirror(testbed.Mirror(b))))
	require.NoError(b, err)
	require.NoError(b, builder.ControllerManagedBy(mgr).
		For(&Widget{}, builder.OnlyMetadata, builder.WithPredicates(r.Predicate())).WatchesRawSource(r.Source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).Complete(r))

	start, startCPU := time.Now(), cpuTime(b)
	cluster.Run(b, mgr)
	require.Eventually(b, func() bool {
		return count(b, registry, "settle_managed_objects", "Reconciled") == float64(n)
	}, time.Hour, 100*time.Millisecond)
	ready, readyCPU := time.Since(start), cpuTime(b)-startCPU
	require.Eventually(b, func() bool { // the last events have been sent
		defer writes.Reset()
		return len(writes.List()) == 0
	}, patience, time.Second)

	startCPU = cpuTime(b)
	for b.Loop() {
		var g errgroup.Group
		g.SetLimit(8)
		for i := range checks {
			g.Go(func() error {
				_, err := r.Reconcile(b.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: ns, Name: fmt.Sprint("w", i%n)}})
				return err
			})
		}
		require.NoError(b, g.Wait())
	}
	b.ReportMetric((cpuTime(b)-startCPU).Seconds()/float64(b.N*checks/n), "sweep-cpu-s")
	b.ReportMetric(ready.Seconds(), "ready-s")
	b.ReportMetric(readyCPU.Seconds(), "ready-cpu-s")
	b.ReportMetric((liveHeap()-idle)/(1<<20), "heap-MiB")
	require.Empty(b, writes.List())
	require.Equal(b, float64(n), count(b, registry, "settle_managed_objects", "Reconciled"))
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the first leaves what pools held
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
