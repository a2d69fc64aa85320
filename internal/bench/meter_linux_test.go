package bench

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// meter reads the CPU time of this process and of its children, living or dead.
type meter struct {
	testing.TB
	servers []int
}

// newMeter leaves out the children that run already: the servers, which stand
// for a remote API.
func newMeter(tb testing.TB) *meter {
	m := &meter{TB: tb}
	m.servers = m.children()
	return m
}

func (m *meter) children() (pids []int) {
	dir, err := os.Open("/proc")
	require.NoError(m, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	require.NoError(m, err)
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		pid, _ := strconv.Atoi(name)
		// This reaps nothing, and fails for anyone else's child.
		ours := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
		if ours && !slices.Contains(m.servers, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// usage is CPU time.
type usage struct{ own, children time.Duration }

func (u usage) total() time.Duration { return u.own + u.children }

func (m *meter) read() usage {
	for {
		dead, living := m.rusage(unix.RUSAGE_CHILDREN), time.Duration(0)
		for _, pid := range m.children() {
			var t unix.Timespec
			if processClock := int32(^pid<<3 | 2); unix.ClockGettime(processClock, &t) == nil {
				living += time.Duration(t.Nano())
			}
		}
		if m.rusage(unix.RUSAGE_CHILDREN) == dead { // or else one was counted twice, or not at all
			return usage{m.rusage(unix.RUSAGE_SELF), dead + living}
		}
	}
}

func (m *meter) rusage(who int) time.Duration {
	var r unix.Rusage
	require.NoError(m, unix.Getrusage(who, &r))
	return time.Duration(r.Utime.Nano() + r.Stime.Nano())
}

// rest waits for what goes on in the background, such as a successor's start or
// a garbage collection, so that it is charged to the row that caused it.
func (m *meter) rest() usage {
	const window = 10 * time.Millisecond
	for last := m.read(); ; {
		time.Sleep(window)
		own := m.rusage(unix.RUSAGE_SELF) // before the search for children adds to it
		now := m.read()
		if own+now.children-last.total() < window/10 {
			return last
		}
		last = now
	}
}

// row is one way of doing an operation.
type row struct {
	name string
	ops  int
	// prepare, if any, runs off the clock before operations from up to to.
	prepare func(from, to int)
	do      func(i int) error
}

// cost is what one operation takes. All but median are means, which unlike a
// median include the rare dear operation.
type cost struct {
	ops               int
	wall, median, cpu time.Duration
	// own is the part of cpu that was spent in this process.
	own time.Duration
}

// interleave gives the rows many short turns, in a rotating order, so that
// whatever else the machine does slows them all alike.
func (m *meter) interleave(turns int, rows ...row) map[string]cost {
	walls, used := make([][]time.Duration, len(rows)), make([]usage, len(rows))
	for i, r := range rows {
		walls[i] = make([]time.Duration, r.ops)
	}
	runtime.GC()
	m.rest()
	for turn := range turns {
		for place := range rows {
			at := (place + turn) % len(rows)
			r := rows[at]
			from, to := r.ops*turn/turns, r.ops*(turn+1)/turns
			if from == to {
				continue
			}
			if r.prepare != nil {
				r.prepare(from, to)
				m.rest()
			}
			before := m.read()
			for i := from; i < to; i++ {
				start := time.Now()
				if err := r.do(i); err != nil {
					m.Fatalf("%s: %v", r.name, err)
				}
				walls[at][i] = time.Since(start)
			}
			after := m.rest()
			used[at].own += after.own - before.own
			used[at].children += after.children - before.children
		}
	}

	costs := map[string]cost{}
	for at, r := range rows {
		var wall time.Duration
		for _, d := range walls[at] {
			wall += d
		}
		slices.Sort(walls[at])
		n := time.Duration(r.ops)
		costs[r.name] = cost{ops: r.ops, wall: wall / n, median: walls[at][r.ops/2], cpu: used[at].total() / n, own: used[at].own / n}
	}
	return costs
}
