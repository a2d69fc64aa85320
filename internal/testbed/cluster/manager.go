package cluster

import (
	"context"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// ManagerOptions returns options for a manager that listens on no port, may
// repeat a controller's name, and logs to the test if it fails. It watches
// namespaces, or all of them if none is given.
func (c *Cluster) ManagerOptions(t testing.TB, namespaces ...string) manager.Options {
	opts := manager.Options{
		Scheme:     c.Client.Scheme(),
		Logger:     failureLog(t),
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), CacheSyncTimeout: Patience},
	}
	if len(namespaces) > 0 {
		opts.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, ns := range namespaces {
			opts.Cache.DefaultNamespaces[ns] = cache.Config{}
		}
	}
	return opts
}

// NewManager returns a manager for cfg with [Cluster.ManagerOptions].
func (c *Cluster) NewManager(t testing.TB, cfg *rest.Config, namespaces ...string) manager.Manager {
	t.Helper()
	mgr, err := manager.New(cfg, c.ManagerOptions(t, namespaces...))
	require.NoError(t, err)
	return mgr
}

// Run runs mgr until stop is called or the test ends. Stop waits for it.
func Run(t testing.TB, mgr manager.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done, "the manager failed")
	})
	t.Cleanup(stop)
	return stop
}

// failureLog returns a logger whose last lines are shown if the test fails.
// Unlike t.Log, it may be used by a goroutine that outlives the test.
func failureLog(t testing.TB) logr.Logger {
	const shown = 40
	var (
		mu    sync.Mutex
		lines []string
	)
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if t.Failed() {
			for _, line := range lines {
				t.Log(line)
			}
		}
	})
	return funcr.New(func(prefix, args string) {
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines[max(0, len(lines)-shown+1):], prefix+" "+args)
	}, funcr.Options{Verbosity: 1, LogTimestamp: true})
}
