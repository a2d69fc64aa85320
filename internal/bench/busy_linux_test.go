package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

const slowCount = 100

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
