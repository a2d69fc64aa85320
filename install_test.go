package settle_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testregistry"
)

func TestInitRunsOnceForEachProviderVersionOrNotAtAll(t *testing.T) {
	t.Parallel()
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		t.Parallel()
		for disabled, inits := range map[bool]int{false: 1, true: 0} {
			l, commands, registry := newLedger(t), new(recorder), prometheus.NewRegistry()
			plugins := fakeMirror(t, l, "example.com/test/ledger/1.0.0", "example.com/test/ledger/2.0.0")
			store := newStore(t, memory(), cliEngine(cli), settle.WithMirror(plugins), settle.WithExecutor(commands),
				settle.WithDisableInit(disabled), settle.WithRegisterer(registry))
			setup := l.setup()
			setup.Path, setup.Requirement.Version, setup.Scheduler = "", "1.0.0", settle.NewNoOpProviderScheduler()
			var workers sync.WaitGroup
			for _, name := range []string{"a", "b"} {
				workers.Go(func() {
					_, err := store.Reconcile(t.Context(), entry(name, nil), setup)
					assert.NoError(t, err)
				})
			}
			eventually(t, "a running CLI is counted", func() bool { return metric(t, registry, "settle_running_processes", "cli") > 0 })
			workers.Wait()
			assert.Equal(t, inits, commands.count("init"))
			setup.Requirement.Version = "2.0.0"
			reconcile(t, store, entry("a", nil), setup, settle.ActionNone)
			assert.Equal(t, 2*inits, commands.count("init"))
			assert.Zero(t, metric(t, registry, "settle_running_processes", "cli"))
			assert.Equal(t, 3.0, metric(t, registry, "settle_operation_duration_seconds", "cli", "sync", "reconcile"))

			setup.Version = "99.0.0"
			_, err := store.Reconcile(t.Context(), entry("a", nil), setup)
			assert.ErrorIs(t, err, settle.ErrInvalid)
			assert.ErrorContains(t, err, "version 99.0.0 or later is required")
		}
	})
}

func TestAMissingCLIOrReleaseIsNamed(t *testing.T) {
	t.Parallel()
	var asked atomic.Value
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path)
		http.NotFound(w, r)
	}))
	defer releases.Close()
	absent := filepath.Join(t.TempDir(), "terraform")
	for want, option := range map[string]settle.WorkspaceStoreOption{
		"CLI not found at " + absent: settle.WithCLIPath(absent),
		"install Terraform 1.15.5":   settle.WithCLIInstall(settle.CLIRelease{Version: "1.15.5", Dir: t.TempDir(), URL: releases.URL}),
	} {
		_, err := newStore(t, memory(), settle.WithEngine(settle.EngineCLI), option).Reconcile(t.Context(), key("k", 1), newCloud().Setup())
		assert.ErrorContains(t, err, want)
	}
	assert.Contains(t, asked.Load(), "/terraform/1.15.5/")
}

func TestAnInstalledCLIIsUsedWithNoDownload(t *testing.T) {
	t.Parallel()
	dir, commands := t.TempDir(), new(recorder)
	installed := filepath.Join(dir, "terraform_1.15.5", "terraform")
	require.NoError(t, os.Mkdir(filepath.Dir(installed), 0o700))
	require.NoError(t, os.Symlink(testbed.Tool(t, "terraform"), installed))
	closed := httptest.NewServer(nil)
	closed.Close()
	store := newStore(t, memory(), settle.WithEngine(settle.EngineCLI), settle.WithExecutor(commands),
		settle.WithCLIInstall(settle.CLIRelease{Version: "1.15.5", Dir: dir, URL: closed.URL}))
	reconcile(t, store, key("k", 1), newCloud().Setup(), settle.ActionCreate)
	assert.Positive(t, commands.count(installed))
}

// The tests of package installer have the rest: registries, checks, lock files and faults.
func TestAProviderIsDownloadedOnlyOnRequestAndStoresCanShareTheCache(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		l, server := newLedger(t), testregistry.Start(t)
		binary, err := os.ReadFile(l.Binary)
		require.NoError(t, err)
		server.Publish("test/ledger", "1.4.0", map[string][]byte{mirror.Platform: testregistry.Package(t, "ledger", "1.4.0", binary)})
		allow := both(engine, settle.WithDownloads(settle.Downloads{Dir: t.TempDir(), Env: server.Env("")}))
		setup := l.setup()
		setup.Path, setup.Requirement = "", settle.ProviderRequirement{Source: server.Host + "/test/ledger", Version: "~> 1.2"}

		_, err = newStore(t, memory(), allow, settle.WithDisableInit(true)).Reconcile(t.Context(), entry("a", nil), setup)
		require.ErrorIs(t, err, settle.ErrProviderNotFound)
		require.Empty(t, server.Requests(""))

		var workers sync.WaitGroup
		for _, name := range []string{"a", "b"} {
			store := newStore(t, memory(), allow)
			workers.Go(func() {
				_, err := store.Reconcile(t.Context(), entry(name, nil), setup)
				assert.NoError(t, err)
			})
		}
		workers.Wait()
		assert.Len(t, server.Requests(".zip"), 1)
	})
}
