package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// footprint is what this process holds.
type footprint struct{ heap, goroutines, files int }

func (m *meter) footprint() footprint {
	m.rest()
	runtime.GC()
	runtime.GC() // the first only moves the content of each sync.Pool aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	files, err := os.ReadDir("/proc/self/fd")
	require.NoError(m, err)
	return footprint{int(stats.HeapAlloc), runtime.NumGoroutine(), len(files)}
}

func (f footprint) since(earlier footprint) footprint {
	return footprint{f.heap - earlier.heap, f.goroutines - earlier.goroutines, f.files - earlier.files}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// largestChild returns the most memory that any living child has had resident.
func (m *meter) largestChild() (peak int) {
	own, err := os.Executable()
	assert.NoError(m, err)
	for _, pid := range m.children() {
		// Until it has loaded its program, a child shares our memory, and shows our peak.
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); program == own {
			continue
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may just have ended
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, _ := strconv.Atoi(string(match[1]))
			peak = max(peak, kib<<10)
		}
	}
	return peak
}

// idleHeap returns the heap that a store keeps for each workspace. No other
// store may be open, since whatever that one freed meanwhile would be counted too.
func (m *meter) idleHeap(kind string, fx fixture, workspaces int) int {
	s := newStore(m, kind, fx, m.TempDir())
	defer s.Close()
	s.clone(workspaces)
	before := m.footprint()
	s.sweep(workspaces)
	return m.footprint().since(before).heap / workspaces
}

func TestAChildThatIsStartingIsNotWeighedAsItsParent(t *testing.T) {
	const ballast = 64 << 20
	defer runtime.KeepAlive(bytes.Repeat([]byte{1}, ballast))
	m, done := newMeter(t), make(chan struct{})
	go func() {
		defer close(done)
		for range 100 {
			assert.NoError(t, exec.CommandContext(t.Context(), "sleep", "0.005").Run())
		}
	}()
	for peak := 0; ; peak = max(peak, m.largestChild()) {
		select {
		case <-done:
			assert.Positive(t, peak)
			assert.Less(t, peak, ballast)
			return
		default:
		}
	}
}
