package settle_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
)

// metric returns a counter's or a gauge's value, or a histogram's count.
func metric(t *testing.T, registry *prometheus.Registry, name string, labels ...string) float64 {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var values []string
			for _, label := range m.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && assert.ObjectsAreEqual(labels, values) {
				return m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	return 0
}

func TestSixtyFourGoroutinesOnATTLOfFiveSeeNoErrorAndLeaveNoProcess(t *testing.T) {
	t.Parallel()
	needsProc(t)
	l, registry, temp := newLedger(t), prometheus.NewRegistry(), shortTempDir(t)
	store := newStore(t, memory(), settle.WithSchedulerOptions(settle.WithTTL(5)), settle.WithRegisterer(registry), settle.WithTempDir(temp))
	var workers sync.WaitGroup
	for i := range 64 {
		workers.Go(func() {
			for round := 0; round < 3 || len(l.pids()) < 5; round++ {
				_, err := store.Reconcile(t.Context(), entry(fmt.Sprint("e", i), object{"value": fmt.Sprint(min(round, 1))}), l.setup())
				if !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	workers.Wait()
	assert.Positive(t, metric(t, registry, "settle_running_processes", "provider"))
	require.NoError(t, store.Close())
	assert.Len(t, l.objects(), 64)
	assert.Empty(t, l.alive())
	assert.Empty(t, files(t, temp))
	assert.Zero(t, metric(t, registry, "settle_running_processes", "provider"))
	assert.GreaterOrEqual(t, metric(t, registry, "settle_provider_restarts_total", "ttl"), 4.0)
}

func TestAProviderPastItsMaxAgeServesNoNewOperation(t *testing.T) {
	t.Parallel()
	for maxAge, servers := range map[time.Duration]int64{time.Minute: 2, time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			setup, started := newCloud().Setup(), new(atomic.Int64)
			link := setup.ProtoV6
			setup.ProtoV6 = func() tfprotov6.ProviderServer {
				started.Add(1)
				return link()
			}
			store := newStore(t, memory(), settle.WithSchedulerOptions(settle.WithMaxAge(maxAge), settle.WithIdleTimeout(time.Hour)))
			reconcile(t, store, key("k", 1), setup, settle.ActionCreate)
			time.Sleep(20 * time.Minute) // past the default too
			reconcile(t, store, key("k", 1), setup, settle.ActionNone)
			assert.Equal(t, servers, started.Load(), maxAge)
		})
	}
}

func TestNobodyWaitsForASuccessor(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		setup, started := newCloud().Setup(), new(atomic.Int64)
		link := setup.ProtoV6
		setup.ProtoV6 = func() tfprotov6.ProviderServer {
			time.Sleep(time.Minute)
			started.Add(1)
			return link()
		}
		store := newStore(t, memory(), settle.WithSchedulerOptions(settle.WithTTL(2), settle.WithMaxProcesses(1)))
		reconcile(t, store, key("k", 1), setup, settle.ActionCreate)
		for range 20 {
			start := time.Now()
			reconcile(t, store, key("k", 1), setup, settle.ActionNone)
			require.Zero(t, time.Since(start)) // on the fake clock
			time.Sleep(25 * time.Second)
		}
		assert.Greater(t, started.Load(), int64(4))
	})
}

func TestOnlyEqualSetupsShareAProcess(t *testing.T) {
	t.Parallel()
	l, store := newLedger(t), newStore(t, memory())
	handles := map[settle.ProviderHandle]bool{}
	for i, edit := range []func(*settle.Setup){
		func(*settle.Setup) {},
		func(s *settle.Setup) { s.Configuration["password"] = "rotated" },
		func(s *settle.Setup) { s.Env = map[string]string{"A": "1,B=2"} },
		func(s *settle.Setup) { s.Env = map[string]string{"A": "1", "B": "2"} },
		func(s *settle.Setup) { s.Requirement.Version = "2.0.0" },
	} {
		for _, name := range []string{"a", "b"} {
			setup := l.setup()
			edit(&setup)
			w := workspace(t, store, entry(fmt.Sprint(name, i), nil), setup)
			_, err := w.Apply(t.Context())
			require.NoError(t, err)
			handles[w.ProviderHandle()] = true
		}
		assert.Len(t, l.pids(), i+1)
		assert.Len(t, handles, i+1)
	}
}

func TestStoresWithOneSchedulerShareAProcessThatOutlivesEach(t *testing.T) {
	t.Parallel()
	l, scheduler := newLedger(t), settle.NewSharedProviderScheduler()
	defer scheduler.Close()
	for _, name := range []string{"a", "b"} {
		store := newStore(t, memory(), settle.WithScheduler(scheduler))
		reconcile(t, store, entry(name, nil), l.setup(), settle.ActionCreate)
		require.NoError(t, store.Close())
	}
	assert.Len(t, l.pids(), 1)
}

func TestEachSchedulerKeepsItsOwnNumberOfProcesses(t *testing.T) {
	t.Parallel()
	needsProc(t)
	shared, own := settle.NewSharedProviderScheduler(), settle.NewWorkspaceProviderScheduler(settle.WithIdleTimeout(time.Hour))
	for _, c := range []struct {
		scheduler settle.ProviderScheduler
		close     func()
		want      int
	}{{shared, shared.Close, 1}, {own, own.Close, 2}, {settle.NewNoOpProviderScheduler(), func() {}, 4}} {
		l, store := newLedger(t), newStore(t, memory())
		setup := l.setup()
		setup.Scheduler = c.scheduler
		for _, action := range []settle.Action{settle.ActionCreate, settle.ActionNone} {
			reconcile(t, store, entry("a", nil), setup, action)
			reconcile(t, store, entry("b", nil), setup, action)
		}
		assert.Len(t, l.pids(), c.want)
		require.NoError(t, store.Close())
		c.close()
		assert.Empty(t, l.alive())
	}
}

func TestProcessesAreCappedAndIdleOnesStop(t *testing.T) {
	t.Parallel()
	needsProc(t)
	l := newLedger(t)
	store := newStore(t, memory(), settle.WithSchedulerOptions(settle.WithMaxProcesses(2), settle.WithIdleTimeout(300*time.Millisecond)))
	var ops []*settle.Operation
	for i := range 5 {
		setup := l.setup()
		setup.Configuration["password"] = fmt.Sprint("tenant", i)
		op, err := workspace(t, store, entry(fmt.Sprint("e", i), object{"fault": "slow"}), setup).ApplyAsync(t.Context(), nil)
		require.NoError(t, err)
		ops = append(ops, op)
	}
	eventually(t, "two creates are under way", func() bool { return len(l.lines("reply")) >= 2 })
	time.Sleep(400 * time.Millisecond) // past the idle timeout, which spares a process in use
	assert.Len(t, l.alive(), 2)
	assert.Len(t, l.pids(), 2)
	l.proceed(t)
	for _, op := range ops {
		require.NoError(t, op.Wait(t.Context()))
	}
	eventually(t, "idle processes stop", func() bool { return len(l.alive()) == 0 })
}

func TestACrashedProviderIsRestartedAndAFailingLoginBacksOff(t *testing.T) {
	t.Parallel()
	l, registry := newLedger(t), prometheus.NewRegistry()
	store := newStore(t, memory(), settle.WithRegisterer(registry))
	_, err := store.Reconcile(t.Context(), entry("known", object{"fault": "panic"}), l.setup())
	require.ErrorContains(t, err, "exit status 2")
	require.ErrorContains(t, err, "panic: plain")
	reconcile(t, store, entry("known", nil), l.setup(), settle.ActionImport)
	assert.Equal(t, 1.0, metric(t, registry, "settle_provider_restarts_total", "crash"))
	assert.Equal(t, 2.0, metric(t, registry, "settle_operation_duration_seconds", "native", "sync", "reconcile"))

	setup := l.setup()
	setup.Configuration["password"] = "wrong password"
	for range 200 {
		_, err := store.Reconcile(t.Context(), entry("known", nil), setup)
		require.ErrorContains(t, err, "Login failed")
	}
	assert.Less(t, len(l.pids()), 15, "each failure doubles the wait")
	op, err := workspace(t, store, entry("known", nil), l.setup()).DestroyAsync(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, op.Wait(t.Context()), "the right password works at once")
	assert.Equal(t, 1.0, metric(t, registry, "settle_operation_duration_seconds", "native", "async", "destroy"))
}

func TestARunnerAndALeaseServeTheCallersOwnCLI(t *testing.T) {
	needsProc(t)
	l, commands := newLedger(t), new(recorder)
	var logged atomic.Int64
	opts := []settle.SharedProviderOption{
		settle.WithNativeProviderExecutor(commands), settle.WithNativeProviderArgs("-extra"),
		settle.WithNativeProviderLogger(funcr.New(func(_, _ string) { logged.Add(1) }, funcr.Options{Verbosity: 1})),
	}
	var runner settle.ProviderRunner = settle.NewSharedProvider(l.setup(), opts...)
	require.Error(t, runner.Stop())
	scheduler := settle.NewSharedProviderScheduler(settle.WithSharedProviderOptions(opts...))
	t.Cleanup(scheduler.Close)
	lease, err := scheduler.Start(t.Context(), l.setup())
	require.NoError(t, err)
	attachment, err := runner.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, runner.Stop()) })
	again, err := runner.Start(t.Context())
	require.NoError(t, err)
	assert.Equal(t, attachment, again)
	assert.Equal(t, 2, commands.count("-extra"))
	assert.Positive(t, logged.Load())

	main, err := json.Marshal(object{
		"terraform": object{"required_providers": object{"ledger": object{"source": "example.com/test/ledger"}}},
		"provider":  object{"ledger": object{"dir": l.Dir}},
		"resource":  object{"ledger_entry": object{"a": object{"name": "a"}}},
	})
	require.NoError(t, err)
	for cli, attachment := range map[string]string{"terraform": attachment, "tofu": lease.Attachment()} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf.json"), main, 0o600))
		cmd := commands.Executor.CommandContext(t.Context(), testbed.Tool(t, cli), "apply", "-auto-approve")
		cmd.SetDir(dir)
		cmd.SetEnv([]string{"TF_REATTACH_PROVIDERS=" + attachment, "CHECKPOINT_DISABLE=1"})
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	assert.Len(t, l.objects(), 2)
	lease.Release()
	lease.Release()

	for _, pid := range l.pids() {
		kill(t, pid)
	}
	eventually(t, "the runner forks anew", func() bool {
		again, err := runner.Start(t.Context())
		return err == nil && again != attachment
	})

	none, err := settle.NewNoOpProviderRunner().Start(t.Context())
	assert.Empty(t, none)
	assert.NoError(t, err)
	assert.NoError(t, settle.NewNoOpProviderRunner().Stop())
}
