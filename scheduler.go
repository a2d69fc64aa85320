package settle

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	utilexec "k8s.io/utils/exec"

	"github.com/settle/settle/internal/metrics"
	"github.com/settle/settle/internal/pool"
	"github.com/settle/settle/internal/provider"
)

// ProviderScheduler owns provider processes. A scheduler of the caller's own
// wraps or chooses among the three here. It passes on the context that it gets,
// with the Setup or with one that it has built from that.
type ProviderScheduler interface {
	// Start returns a lease on setup's provider, already counted as in use.
	Start(ctx context.Context, setup Setup) (*InUse, error)
}

// InUse is a lease on a provider process, which is not stopped while any is
// held. The zero value has no process.
type InUse struct{ lease *provider.Lease }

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
	return u.lease.Process.Attachment
}

// SchedulerOption configures a scheduler. A number below 1 leaves the default.
type SchedulerOption func(*schedulerOptions)

// WithTTL sets how many operations a process serves before a successor is
// started, which bounds the memory that providers leak. Nobody waits for the
// successor. The default is 2,000. Operations that make many calls, such as the
// first check of a workspace, can bring that forward.
func WithTTL(operations int) SchedulerOption {
	return func(s *schedulerOptions) { setPositive(&s.limits.TTL, operations) }
}

// WithMaxAge sets the age from which a process serves no new operation, since a
// provider logs in once and caches what it learns. While it is in use, a successor
// is started in time, and nobody waits for that. The default is 10 minutes.
func WithMaxAge(d time.Duration) SchedulerOption {
	return func(s *schedulerOptions) { setPositive(&s.limits.MaxAge, d) }
}

// WithIdleTimeout sets how long an unused process is kept, within its maximum
// age. The default is 15 minutes for a shared one, and 5 seconds for a workspace's own.
func WithIdleTimeout(d time.Duration) SchedulerOption {
	return func(s *schedulerOptions) { setPositive(&s.limits.Idle, d) }
}

// WithMaxProcesses caps the processes in service. At the cap, an operation that
// needs another stops an idle one, or waits for its turn. Processes that are being
// replaced, or that have a long change to finish, are counted apart. The default is 32.
func WithMaxProcesses(n int) SchedulerOption {
	return func(s *schedulerOptions) { setPositive(&s.limits.Max, n) }
}

// WithSharedProviderOptions says how each process is run.
func WithSharedProviderOptions(opts ...SharedProviderOption) SchedulerOption {
	return func(s *schedulerOptions) { s.process = append(s.process, opts...) }
}

type schedulerOptions struct {
	limits  pool.Limits
	process []SharedProviderOption
}

func newScheduler(idle time.Duration, perWorkspace bool, opts []SchedulerOption) *provider.Scheduler {
	o := withOptions(schedulerOptions{limits: pool.Limits{TTL: 2000, MaxAge: 10 * time.Minute, Idle: idle, Max: 32}}, opts)
	return provider.NewScheduler(o.limits, withOptions(processOptions{}, o.process).RunOptions, perWorkspace)
}

// launchKey is the key of the context value that has a store's *provider.Launch.
type launchKey struct{}

// schedule asks the setup's own scheduler for a lease. What the store knows of the
// process travels in both of Start's arguments, so that either may be rebuilt.
func schedule(ctx context.Context, scheduler ProviderScheduler, launch provider.Launch) (*provider.Lease, error) {
	setup := setupOf(launch.Config.Setup, scheduler)
	setup.launch = &launch
	in, err := scheduler.Start(context.WithValue(ctx, launchKey{}, &launch), setup)
	if in == nil || err != nil {
		return nil, err
	}
	return in.lease, nil
}

// launchOf returns the launch of setup as it is now, for the store that it came
// from, if any.
func launchOf(ctx context.Context, setup Setup) (launch provider.Launch, _ error) {
	fromContext, _ := ctx.Value(launchKey{}).(*provider.Launch)
	if fromStore := cmp.Or(setup.launch, fromContext); fromStore != nil {
		launch = *fromStore
	} else {
		launch.Host = provider.NewHost(provider.Options{UseCLI: true}, new(metrics.Set))
	}
	copied, err := setup.snapshot()
	if err == nil {
		launch.Config, err = launch.Host.Find(ctx, copied)
	}
	return launch, err
}

func startOn(ctx context.Context, scheduler *provider.Scheduler, setup Setup) (*InUse, error) {
	launch, err := launchOf(ctx, setup)
	if err != nil {
		return nil, err
	}
	lease, err := scheduler.Acquire(ctx, launch)
	if err != nil {
		return nil, err
	}
	return &InUse{lease}, nil
}

// SharedProviderScheduler runs one process for each [ProviderHandle]. After a failed
// call, the next operation gets a fresh one. A resource that has crashed its provider
// has a process of its own until it behaves, which is started again at once the first
// time, and then with a back-off of up to 30 seconds.
type SharedProviderScheduler struct {
	scheduler *provider.Scheduler
	// stores has the *keyTable of each store whose scheduler this is.
	stores *sync.Map
}

// redact removes the secrets of every operation that the processes may be serving.
func (s *SharedProviderScheduler) redact(text string) string {
	for keys := range s.stores.Range {
		text = keys.(*keyTable).redact(text)
	}
	return text
}

// NewSharedProviderScheduler returns a scheduler that the caller must close.
func NewSharedProviderScheduler(opts ...SchedulerOption) *SharedProviderScheduler {
	return &SharedProviderScheduler{newScheduler(15*time.Minute, false, opts), new(sync.Map)}
}

// Start implements [ProviderScheduler]. Outside a store, setup must have a Path
// or link its provider.
func (s *SharedProviderScheduler) Start(ctx context.Context, setup Setup) (*InUse, error) {
	return startOn(ctx, s.scheduler, setup)
}

// Close stops every process and waits until they are gone. Close the stores
// that use the scheduler first.
func (s *SharedProviderScheduler) Close() { s.scheduler.Close() }

// WorkspaceProviderScheduler gives each workspace a process of its own, which
// lasts through the steps of one reconcile. It suits a provider that is not safe
// for concurrent use.
type WorkspaceProviderScheduler struct{ scheduler *provider.Scheduler }

// NewWorkspaceProviderScheduler returns a scheduler that the caller must close.
func NewWorkspaceProviderScheduler(opts ...SchedulerOption) *WorkspaceProviderScheduler {
	return &WorkspaceProviderScheduler{newScheduler(5*time.Second, true, opts)}
}

// Start implements [ProviderScheduler].
func (s *WorkspaceProviderScheduler) Start(ctx context.Context, setup Setup) (*InUse, error) {
	return startOn(ctx, s.scheduler, setup)
}

// Close is as [SharedProviderScheduler.Close].
func (s *WorkspaceProviderScheduler) Close() { s.scheduler.Close() }

// NoOpProviderScheduler keeps no process. A CLI then runs the provider itself,
// and the native engine starts one for each operation.
type NoOpProviderScheduler struct{}

// NewNoOpProviderScheduler returns a scheduler that needs no closing.
func NewNoOpProviderScheduler() NoOpProviderScheduler { return NoOpProviderScheduler{} }

// Start returns a lease with no process.
func (NoOpProviderScheduler) Start(context.Context, Setup) (*InUse, error) { return &InUse{}, nil }

// SharedProviderOption says how a provider's process is run.
type SharedProviderOption func(*processOptions)

type processOptions struct{ provider.RunOptions }

// WithNativeProviderArgs gives the provider arguments. By default it has none.
func WithNativeProviderArgs(args ...string) SharedProviderOption {
	return func(o *processOptions) { o.Args = args }
}

// WithNativeProviderExecutor starts the provider through executor, in place of
// the store's or the default one. See [WithExecutor].
func WithNativeProviderExecutor(executor utilexec.Interface) SharedProviderOption {
	return func(o *processOptions) { o.Executor = executor }
}

// WithNativeProviderLogger logs the provider's starts and ends. By default the
// store's logger does, if there is a store.
func WithNativeProviderLogger(log logr.Logger) SharedProviderOption {
	return func(o *processOptions) { o.Log = &log }
}
