package settle_test

import (
	"archive/zip"
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
)

func TestInitRunsOnceForEachProviderVersionOrNotAtAll(t *testing.T) {
	t.Parallel()
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		t.Parallel()
		for disabled, inits := range map[bool]int{false: 1, true: 0} {
			l, commands, registry := newLedger(t), new(recorder), prometheus.NewRegistry()
			mirror := fakeMirror(t, l, "example.com/test/ledger/1.0.0", "example.com/test/ledger/2.0.0")
			store := newStore(t, memory(), cliEngine(cli), settle.WithMirror(mirror), settle.WithExecutor(commands),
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

// networkMirror serves the ledger provider on loopback, and returns the
// environment in which a CLI asks nobody else.
func networkMirror(t *testing.T, l ledger) (env map[string]string, downloads *atomic.Int64) {
	binary, err := os.ReadFile(l.Binary)
	require.NoError(t, err)
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: "terraform-provider-ledger_v1.4.0", Method: zip.Store}
	header.SetMode(0o755)
	member, err := zipped.CreateHeader(header)
	require.NoError(t, err)
	_, err = member.Write(binary)
	require.NoError(t, err)
	require.NoError(t, zipped.Close())

	downloads = new(atomic.Int64)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch path.Base(r.URL.Path) {
		case "index.json":
			fmt.Fprint(w, `{"versions": {"1.4.0": {}}}`)
		case "1.4.0.json":
			fmt.Fprintf(w, `{"archives": {"%s_%s": {"url": "ledger.zip"}}}`, runtime.GOOS, runtime.GOARCH)
		default:
			downloads.Add(1)
			_, _ = w.Write(archive.Bytes())
		}
	}))
	t.Cleanup(server.Close)
	dir := t.TempDir()
	env = map[string]string{"SSL_CERT_FILE": filepath.Join(dir, "ca.pem"), "TF_CLI_CONFIG_FILE": filepath.Join(dir, "tfrc")}
	require.NoError(t, os.WriteFile(env["SSL_CERT_FILE"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	settings := fmt.Appendf(nil, "provider_installation {\n  network_mirror { url = %q }\n}\n", server.URL+"/")
	require.NoError(t, os.WriteFile(env["TF_CLI_CONFIG_FILE"], settings, 0o600))
	return env, downloads
}

func TestAProviderIsDownloadedOnlyOnRequestAndStoresCanShareTheCache(t *testing.T) {
	t.Parallel()
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		t.Parallel()
		l := newLedger(t)
		env, downloads := networkMirror(t, l)
		allow := settle.WithDownloads(settle.Downloads{Dir: t.TempDir(), Env: env})
		setup := l.setup()
		setup.Path, setup.Requirement.Version = "", "~> 1.2"

		_, err := newStore(t, memory(), settle.WithCLIPath(cli), allow, settle.WithDisableInit(true)).Reconcile(t.Context(), entry("a", nil), setup)
		require.ErrorIs(t, err, settle.ErrProviderNotFound)
		require.Zero(t, downloads.Load())

		var workers sync.WaitGroup
		for range 3 {
			store := newStore(t, memory(), settle.WithCLIPath(cli), allow)
			for _, name := range []string{"a", "b", "c"} {
				workers.Go(func() {
					_, err := store.Reconcile(t.Context(), entry(name, nil), setup)
					assert.NoError(t, err)
				})
			}
		}
		workers.Wait()
		fetched := downloads.Load()
		assert.True(t, 1 <= fetched && fetched <= 3, "%d downloads for 3 stores", fetched)

		store := newStore(t, memory(), settle.WithCLIPath(cli), allow)
		reconcile(t, store, entry("d", nil), setup, settle.ActionCreate)
		assert.Equal(t, fetched, downloads.Load())
		setup.Requirement.Version = "9.0.0"
		_, err = store.Reconcile(t.Context(), entry("d", nil), setup)
		assert.ErrorContains(t, err, "9.0.0")
	})
}
