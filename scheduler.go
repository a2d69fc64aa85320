package settle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/internal/pool"
)

// ProviderScheduler owns provider processes. A scheduler of the caller's own
// wraps or chooses among the three here, and passes on the Setup that it gets.
type ProviderScheduler interface {
	// Start returns a lease on setup's provider, already counted as in use.
	Start(ctx context.Context, setup Setup) (*InUse, error)
}

// InUse is a lease on a provider process, which is not stopped while any is
// held. The zero value has no process.
type InUse struct{ lease *pool.Lease[*process] }

// Release ends the lease. Further calls do nothing.
func (u *InUse) Release() {
	if u.lease != nil {
		u.lease.Release()
	}
}

// Attachment returns the value of TF_REATTACH_PROVIDERS that makes a CLI use the
// process. It is empty if there is none, or if the native engine has it.
func (u *InUse) Attachment() string {
	if u.lease == nil {
		return ""
	}
	return u.lease.Process.attachment
}

// SchedulerOption configures a scheduler. A number below 1 leaves the default.
type SchedulerOption func(*scheduler)

// WithTTL sets how many operations a process serves before a successor is
// started, which bounds the memory that providers leak. Nobody waits for the
// successor. The default is 2,000. Operations that make many calls, such as the
// first check of a workspace, can bring that forward.
func WithTTL(operations int) SchedulerOption {
	return func(s *scheduler) { setPositive(&s.limits.TTL, operations) }
}

// WithIdleTimeout sets how long an unused process is kept. The default is 15
// minutes for a shared one, and 5 seconds for a workspace's own.
func WithIdleTimeout(d time.Duration) SchedulerOption {
	return func(s *scheduler) { setPositive(&s.limits.Idle, d) }
}

// WithMaxProcesses caps the processes in service. At the cap, an operation that
// needs another stops an idle one, or waits for one to become idle. Processes
// that are being replaced are counted apart. The default is 32.
func WithMaxProcesses(n int) SchedulerOption {
	return func(s *scheduler) { setPositive(&s.limits.Max, n) }
}

// WithSharedProviderOptions says how each process is run.
func WithSharedProviderOptions(opts ...SharedProviderOption) SchedulerOption {
	return func(s *scheduler) { s.options = append(s.options, opts...) }
}

func setPositive[N int | time.Duration](field *N, n N) {
	if n > 0 {
		*field = n
	}
}

type scheduler struct {
	limits  pool.Limits
	options []SharedProviderOption
	pool    *pool.Pool[*process]
}

func newScheduler(idle time.Duration, opts []SchedulerOption) scheduler {
	s := scheduler{limits: pool.Limits{TTL: 2000, Idle: idle, Max: 32}}
	for _, opt := range opts {
		opt(&s)
	}
	s.pool = pool.New[*process](s.limits)
	return s
}

func (s *scheduler) start(ctx context.Context, setup Setup, perWorkspace bool) (*InUse, error) {
	l, err := launchOf(setup)
	if err != nil {
		return nil, err
	}
	key := string(l.purpose) + string(l.handle)
	if l.exclusive {
		key = ""
	} else if perWorkspace {
		key += l.workspace
	}
	lease, err := s.pool.Acquire(ctx, key, func(ctx context.Context, why pool.Reason) (*process, error) {
		return l.start(ctx, why, s.options)
	})
	if errors.Is(err, pool.ErrClosed) {
		return nil, fmt.Errorf("the scheduler is %w", ErrClosed)
	} else if err != nil {
		return nil, err
	}
	return &InUse{lease}, nil
}

// SharedProviderScheduler runs one process for each [ProviderHandle]. A process
// that crashes is started again when it is next needed: at once the first time,
// and then with a back-off of up to 30 seconds.
type SharedProviderScheduler struct{ scheduler scheduler }

// NewSharedProviderScheduler returns a scheduler that the caller must close.
func NewSharedProviderScheduler(opts ...SchedulerOption) *SharedProviderScheduler {
	return &SharedProviderScheduler{newScheduler(15*time.Minute, opts)}
}

// Start implements [ProviderScheduler]. Outside a store, setup must have a Path
// or link its provider.
func (s *SharedProviderScheduler) Start(ctx context.Context, setup Setup) (*InUse, error) {
	return s.scheduler.start(ctx, setup, false)
}

// Close stops every process and waits until they are gone. Close the stores
// that use the scheduler first.
func (s *SharedProviderScheduler) Close() { s.scheduler.pool.Close() }

// WorkspaceProviderScheduler gives each workspace a process of its own, which
// lasts through the steps of one reconcile. It suits a provider that is not safe
// for concurrent use.
type WorkspaceProviderScheduler struct{ scheduler scheduler }

// NewWorkspaceProviderScheduler returns a scheduler that the caller must close.
func NewWorkspaceProviderScheduler(opts ...SchedulerOption) *WorkspaceProviderScheduler {
	return &WorkspaceProviderScheduler{newScheduler(5*time.Second, opts)}
}

// Start implements [ProviderScheduler].
func (s *WorkspaceProviderScheduler) Start(ctx context.Context, setup Setup) (*InUse, error) {
	return s.scheduler.start(ctx, setup, true)
}

// Close is as [SharedProviderScheduler.Close].
func (s *WorkspaceProviderScheduler) Close() { s.scheduler.pool.Close() }

// NoOpProviderScheduler keeps no process. A CLI then runs the provider itself,
// and the native engine starts one for each operation.
type NoOpProviderScheduler struct{}

// NewNoOpProviderScheduler returns a scheduler that needs no closing.
func NewNoOpProviderScheduler() NoOpProviderScheduler { return NoOpProviderScheduler{} }

// Start returns a lease with no process.
func (NoOpProviderScheduler) Start(context.Context, Setup) (*InUse, error) { return &InUse{}, nil }
