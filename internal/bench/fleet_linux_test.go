package bench

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/bench/twin"
)

const (
	smallFleet = 1_000
	largeFleet = 10_000
	soakChecks = 100_000
	slowCount  = 100
	workers    = 8
)

func key(i int) string { return "r" + strconv.Itoa(i) }

// each runs n operations as a controller's workers would.
func (s *store) each(n int, do func(i int) error) {
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < n && err == nil; i += workers {
				err = do(i)
			}
			return err
		})
	}
	require.NoError(s, group.Wait())
}

func (s *store) fill(workspaces int) {
	s.each(workspaces, func(i int) error { return s.create(key(i)) })
	s.sweep(workspaces)
}

func (s *store) sweep(workspaces int) {
	s.each(workspaces, func(i int) error { return s.check(key(i)) })
}

// modified returns when each file and directory of the store last changed.
func (s *store) modified() map[string]time.Time {
	times := map[string]time.Time{}
	require.NoError(s, filepath.Walk(s.root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			times[path] = info.ModTime()
		}
		return err
	}))
	return times
}

type fleetResult struct {
	small, large, restarted cost
	// idle is what the large fleet adds to this process.
	idle footprint
	// writes counts saves and changed files, in the warm and the restarted sweep.
	writes int
}

func BenchmarkFleet(b *testing.B) {
	m, fx := newMeter(b), startRandom(b)
	small, large := newStore(b, randomString, fx, b.TempDir()), newStore(b, randomString, fx, b.TempDir())
	small.fill(smallFleet)
	require.NoError(b, large.create("first")) // the provider and its schema are no workspace's cost
	empty := m.footprint()
	large.fill(largeFleet)
	r := fleetResult{idle: m.footprint().since(empty)}

	restarted := newStore(b, randomString, fx, large.root)
	files, saves := large.modified(), large.storage.saves.Load()
	costs := m.interleave(100,
		row{name: "small", ops: largeFleet, do: func(i int) error { return small.check(key(i % smallFleet)) }},
		row{name: "large", ops: largeFleet, do: func(i int) error { return large.check(key(i)) }},
		// Half a fleet apart, so that neither brings the other's files into the CPU's caches.
		row{name: "restarted", ops: largeFleet, do: func(i int) error { return restarted.check(key((i + largeFleet/2) % largeFleet)) }},
	)
	r.small, r.large, r.restarted = costs["small"], costs["large"], costs["restarted"]
	changed := large.modified()
	maps.DeleteFunc(changed, func(path string, at time.Time) bool { return files[path].Equal(at) })
	r.writes = len(changed) + int(large.storage.saves.Load()-saves+restarted.storage.saves.Load())
	results.fleet = &r
}

type soakResult struct {
	// early and late are our heap after a tenth of the checks, and after all.
	early, late int
	provider    int // the peak resident size of any one process
	perSecond   float64
}

func BenchmarkSoak(b *testing.B) {
	b.Run("process", func(b *testing.B) {
		m := newMeter(b)
		results.soak = soak(m, newStore(b, randomString, startRandom(b), b.TempDir()), func() {})
	})
	b.Run("linked", func(b *testing.B) {
		var servers atomic.Int64
		fx := linkTwin(b)
		fx.setup.ProtoV5 = func() tfprotov5.ProviderServer {
			servers.Add(1)
			return twin.New()
		}
		m, s := newMeter(b), newStore(b, twinString, fx, b.TempDir())
		// What the server leaks is in our heap until it is recycled, so the heap
		// is weighed at one point of that cycle.
		results.linkedSoak = soak(m, s, func() {
			for was, i := servers.Load(), 0; servers.Load() == was; i++ {
				require.NoError(b, s.check(key(0)))
				require.Less(b, i, 2*defaultTTL, "the linked server is not recycled")
			}
		})
	})
}

func soak(m *meter, s *store, align func()) *soakResult {
	s.fill(smallFleet)
	var r soakResult
	var busy time.Duration
	for done := smallFleet; done <= soakChecks; done += smallFleet {
		start := time.Now()
		s.each(smallFleet, func(i int) error {
			if i%(5*workers) == 0 { // always the same worker
				r.provider = max(r.provider, m.largestChild())
			}
			return s.check(key(i))
		})
		busy += time.Since(start)
		if done == soakChecks/10 {
			align()
			r.early = m.footprint().heap
		}
	}
	align()
	r.late, r.perSecond = m.footprint().heap, soakChecks/busy.Seconds()
	return &r
}

type busyResult struct{ idle, busy cost }

// BenchmarkBusy checks time_static on two processes of the time provider, one of
// which is in the middle of creating many a time_sleep.
func BenchmarkBusy(b *testing.B) {
	const kind, checks = "time_static", defaultTTL / 2 // past the TTL, a successor would serve them
	m := newMeter(b)
	fx := fixture{mirrored(b, "time", nil), func(string) map[string]any { return nil }}
	idle, busy := newStore(b, kind, fx, b.TempDir()), newStore(b, kind, fx, b.TempDir())
	var applies []*settle.Operation
	defer func() {
		over, cancel := context.WithCancel(b.Context())
		cancel()
		require.NoError(b, busy.Shutdown(over))
	}()
	for i := range slowCount {
		sleep := settle.Resource{Key: key(i), Type: "time_sleep", Parameters: map[string]any{"create_duration": "30m"}}
		w, err := busy.Workspace(b.Context(), sleep, fx.setup)
		require.NoError(b, err)
		op, err := w.ApplyAsync(b.Context(), nil)
		require.NoError(b, err)
		applies = append(applies, op)
	}
	intentsSaved := func() bool { return busy.storage.saves.Load() == slowCount }
	require.Eventually(b, intentsSaved, time.Minute, 10*time.Millisecond)

	rows := []row{idle.checks("checked", checks), busy.checks("checked", checks)}
	rows[0].name, rows[1].name = "idle", "busy"
	costs := m.interleave(20, rows...)
	for _, op := range applies {
		require.True(b, op.IsRunning())
	}
	results.busy = &busyResult{costs["idle"], costs["busy"]}
}
