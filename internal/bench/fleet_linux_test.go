package bench

import (
	"io/fs"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const smallFleet, largeFleet = 1_000, 10_000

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
	// createdHeap and loadedHeap are for one workspace of each fleet.
	createdHeap, loadedHeap int
	// idle is what both fleets add to this process.
	idle footprint
	// writes counts saves and changed files, in the warm and the restarted sweep.
	writes int
}

func BenchmarkFleet(b *testing.B) {
	m, fx := newMeter(b), startRandom(b)
	small, large := newStore(b, randomString, fx, b.TempDir()), newStore(b, randomString, fx, b.TempDir())
	require.NoError(b, small.create("first")) // the provider and its schema are no workspace's cost
	large.clone(largeFleet)
	empty := m.footprint()
	small.each(smallFleet, func(i int) error { return small.create(key(i)) })
	small.sweep(smallFleet)
	withSmall := m.footprint()
	large.sweep(largeFleet)
	withBoth := m.footprint()
	r := fleetResult{createdHeap: withSmall.since(empty).heap / smallFleet, idle: withBoth.since(empty)}
	r.loadedHeap = withBoth.since(withSmall).heap / largeFleet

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
