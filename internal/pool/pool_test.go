package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// process is a Process that does nothing.
type process struct {
	why         Reason
	done        chan struct{}
	end         func()
	interrupted atomic.Bool
	expires     time.Time
}

func (p *process) Done() <-chan struct{}     { return p.done }
func (p *process) Expires() time.Time        { return p.expires }
func (p *process) WorkDone() int             { return 0 }
func (p *process) Interrupt(context.Context) { p.interrupted.Store(true) }
func (p *process) Close()                    { p.end() }

func (p *process) Err() error {
	select {
	case <-p.done:
		return errors.New("it has ended")
	default:
		return nil
	}
}

func start(_ context.Context, why Reason) (*process, error) {
	p := &process{why: why, done: make(chan struct{})}
	p.end = sync.OnceFunc(func() { close(p.done) })
	return p, nil
}

// inBubble runs test on fake time, with a pool that is closed afterwards.
func inBubble(t *testing.T, limits Limits, test func(t *testing.T, pool *Pool[*process])) {
	synctest.Test(t, func(t *testing.T) {
		limits.MaxAge = cmp.Or(limits.MaxAge, 24*time.Hour)
		pool := New[*process](limits)
		defer pool.Close()
		test(t, pool)
	})
}

func acquire(t *testing.T, pool *Pool[*process], key string) *Lease[*process] {
	t.Helper()
	lease, err := pool.Acquire(t.Context(), Key{Name: key}, start)
	require.NoError(t, err)
	synctest.Wait()
	return lease
}

func hasEnded(lease *Lease[*process]) bool {
	synctest.Wait()
	return lease.Process.Err() != nil
}

var roomy = Limits{TTL: 100, Idle: time.Minute, Max: 10}

func TestAKeySharesOneProcessUntilItHasBeenIdle(t *testing.T) {
	inBubble(t, roomy, func(t *testing.T, pool *Pool[*process]) {
		first, second, other, private := acquire(t, pool, "a"), acquire(t, pool, "a"), acquire(t, pool, "b"), acquire(t, pool, "")
		assert.Same(t, first.Process, second.Process)
		assert.NotSame(t, first.Process, other.Process)
		private.Release()
		assert.True(t, hasEnded(private))

		first.Release()
		first.Release()
		time.Sleep(time.Hour)
		assert.False(t, hasEnded(second), "a second Release took another's lease")
		second.Release()
		time.Sleep(time.Minute)
		assert.True(t, hasEnded(second))
	})
}

func TestASpentProcessServesUntilItsSuccessorIsUpAndThenDrains(t *testing.T) {
	inBubble(t, Limits{TTL: 2, Idle: time.Minute, Max: 1}, func(t *testing.T, pool *Pool[*process]) {
		acquire(t, pool, "a").Release()
		last, next := acquire(t, pool, "a"), acquire(t, pool, "a")
		assert.Equal(t, UsedUp, next.Process.why)
		assert.False(t, hasEnded(last))
		last.Release()
		assert.True(t, hasEnded(last))
	})
}

func TestAtTheCapAnIdleProcessMakesWayAndABusyOneDoesNot(t *testing.T) {
	inBubble(t, Limits{TTL: 100, Idle: time.Hour, Max: 1}, func(t *testing.T, pool *Pool[*process]) {
		busy := acquire(t, pool, "a")
		ctx, cancel := context.WithTimeout(t.Context(), drainTimeout)
		defer cancel()
		_, err := pool.Acquire(ctx, Key{Name: "b"}, start)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second/2, busy.Release)
		acquire(t, pool, "b")
		assert.True(t, hasEnded(busy))
	})
}

func TestACrashRestartsAtOnceAndAFailedStartBacksOff(t *testing.T) {
	inBubble(t, roomy, func(t *testing.T, pool *Pool[*process]) {
		acquire(t, pool, "a").Process.end()
		assert.Equal(t, Crashed, acquire(t, pool, "a").Process.why)

		starts, refused := 0, errors.New("login refused")
		for range 1000 {
			_, err := pool.Acquire(t.Context(), Key{Name: "b"}, func(context.Context, Reason) (*process, error) {
				starts++
				return nil, refused
			})
			require.ErrorIs(t, err, refused)
			time.Sleep(10 * time.Millisecond)
		}
		assert.Equal(t, 7, starts, "in 10 s, at intervals that double from 100 ms")
	})
}

func TestAnInterruptWaitsForTheLastLeaseThatWantsTheProcess(t *testing.T) {
	inBubble(t, roomy, func(t *testing.T, pool *Pool[*process]) {
		cancelled, wanted := acquire(t, pool, "a"), acquire(t, pool, "a")
		cancelled.Interrupt()
		assert.Equal(t, Interrupted, acquire(t, pool, "a").Process.why)
		assert.False(t, cancelled.Abort())
		assert.False(t, wanted.Process.interrupted.Load())

		wanted.Release()
		synctest.Wait()
		assert.True(t, cancelled.Process.interrupted.Load())
		assert.True(t, cancelled.Abort())
		assert.True(t, hasEnded(cancelled))
	})
}

func TestCloseEndsLeasedProcessesAndRefusesMore(t *testing.T) {
	inBubble(t, roomy, func(t *testing.T, pool *Pool[*process]) {
		lease := acquire(t, pool, "a")
		pool.Close()
		assert.True(t, hasEnded(lease))
		_, err := pool.Acquire(t.Context(), Key{Name: "a"}, start)
		assert.ErrorIs(t, err, ErrClosed)
	})
}

func TestAProcessOutlivesItsAbortedLeasesOnlyForALateReply(t *testing.T) {
	inBubble(t, Limits{TTL: 100, Idle: time.Hour, Max: 10}, func(t *testing.T, pool *Pool[*process]) {
		aborted, wanted := acquire(t, pool, "a"), acquire(t, pool, "a")
		aborted.Interrupt()
		require.False(t, aborted.Abort())
		time.Sleep(2 * time.Hour)
		wanted.Release()
		assert.False(t, hasEnded(aborted))
		time.Sleep(lateReplyTimeout)
		assert.True(t, hasEnded(aborted))
	})
}

func TestAProcessInUseGetsASuccessorBeforeItsAgeAndAnUnusedOneDoesNot(t *testing.T) {
	for name, c := range map[string]struct{ expiresIn, oldest time.Duration }{
		"by its age": {0, 10 * time.Minute}, "by its credentials": {4 * time.Minute, 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, Limits{TTL: 1 << 20, MaxAge: 10 * time.Minute, Idle: time.Hour, Max: 1}, func(t *testing.T, pool *Pool[*process]) {
				var born sync.Map
				var starts atomic.Int64
				slowly := func(ctx context.Context, why Reason) (*process, error) {
					p, _ := start(ctx, why)
					if born.Store(p, time.Now()); c.expiresIn > 0 {
						p.expires = time.Now().Add(c.expiresIn)
					}
					starts.Add(1)
					time.Sleep(5 * time.Second)
					return p, nil
				}
				var lease *Lease[*process]
				for i := range 360 {
					asked := time.Now()
					lease, _ = pool.Acquire(t.Context(), Key{Name: "a"}, slowly)
					birth, _ := born.Load(lease.Process)
					require.Less(t, time.Since(birth.(time.Time)), c.oldest)
					require.True(t, i == 0 || time.Since(asked) == 0, "only the first waits")
					lease.Release()
					time.Sleep(10 * time.Second)
				}
				assert.Equal(t, Aged, lease.Process.why)
				inUse := starts.Load()
				time.Sleep(c.oldest)
				assert.True(t, hasEnded(lease))
				assert.Equal(t, inUse, starts.Load())
			})
		})
	}
}

func TestFailedCallsBringAFreshProcessAtOnceAndThenEverLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		othersSucceed bool
		most          int
	}{"in an outage": {false, 12}, "among successes": {true, 64}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, Limits{TTL: 1 << 20, Idle: time.Hour, Max: 2}, func(t *testing.T, pool *Pool[*process]) {
				fresh := 0
				for i := range 6000 { // for ten minutes
					if c.othersSucceed {
						acquire(t, pool, "a").Release()
					}
					lease := acquire(t, pool, "a")
					if lease.Fail(true) {
						fresh++
					}
					require.True(t, i > 0 || fresh == 1)
					lease.Release()
					time.Sleep(100 * time.Millisecond)
				}
				assert.LessOrEqual(t, fresh, c.most)
				assert.Greater(t, fresh, c.most/2)
			})
		})
	}
}

func TestAKeyThatIsUsedOftenOutlastsThoseThatAreNot(t *testing.T) {
	inBubble(t, Limits{TTL: 1 << 20, Idle: time.Hour, Max: 4}, func(t *testing.T, pool *Pool[*process]) {
		hot := map[*process]bool{}
		for i := range 200 {
			lease := acquire(t, pool, "hot")
			hot[lease.Process] = true
			lease.Release()
			acquire(t, pool, fmt.Sprint("cold", i%50)).Release()
		}
		assert.Len(t, hot, 1)
	})
}

func TestALongLeaseHoldsUpAnotherKeyOnlyForItsTurnAndADrain(t *testing.T) {
	inBubble(t, Limits{TTL: 100, Idle: time.Hour, Max: 1}, func(t *testing.T, pool *Pool[*process]) {
		long, asked := acquire(t, pool, "a"), time.Now()
		acquire(t, pool, "b")
		assert.Equal(t, time.Second+drainTimeout, time.Since(asked))
		assert.False(t, hasEnded(long))

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := pool.Acquire(ctx, Key{Name: "c"}, start)
		assert.ErrorIs(t, err, context.DeadlineExceeded, "no more drain apart than the cap")
	})
}

func TestAStartThatNeedsAnotherProcessPassesTheQueueAndTheCapComesBack(t *testing.T) {
	inBubble(t, Limits{TTL: 100, Idle: time.Hour, Max: 1}, func(t *testing.T, pool *Pool[*process]) {
		began := time.Now()
		var lender *process
		lease, err := pool.Acquire(t.Context(), Key{Name: "borrower"}, func(ctx context.Context, why Reason) (*process, error) {
			go func() { acquire(t, pool, "lender").Release() }()
			synctest.Wait() // it is in the queue
			inner, err := pool.Acquire(ctx, Key{Name: "lender"}, start)
			if err != nil {
				return nil, err
			}
			defer inner.Release()
			lender = inner.Process
			return start(ctx, why)
		})
		require.NoError(t, err)
		assert.Zero(t, time.Since(began))
		lease.Release()
		acquire(t, pool, "third").Release()
		assert.Error(t, lease.Process.Err())
		assert.Error(t, lender.Err())
	})
}
