package settle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/prometheus/client_golang/prometheus"
	utilexec "k8s.io/utils/exec"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/recovery"
)

// WorkspaceStoreOption configures a [WorkspaceStore]. Here and in every other list
// of options, a nil one is ignored.
type WorkspaceStoreOption func(*storeOptions)

type storeOptions struct {
	engine           Engine
	overrides        []override
	finders          map[string]Finder
	timeouts         Timeouts
	planReuse        time.Duration
	registerer       prometheus.Registerer
	scheduler        *SharedProviderScheduler
	schedulerOptions []SchedulerOption
	providers        provider.Options
	lockErr          error // from reading providers.Lock
}

func newStoreOptions(opts []WorkspaceStoreOption) storeOptions {
	return withOptions(storeOptions{
		engine:    EngineNative,
		finders:   map[string]Finder{},
		timeouts:  Timeouts{Create: time.Hour, Update: time.Hour, Delete: time.Hour, Read: 10 * time.Minute},
		providers: provider.Options{Grace: time.Minute},
	}, opts)
}

func (o *storeOptions) check() error {
	switch {
	case o.engine != EngineNative && o.engine != EngineCLI:
		return errs.Invalidf("there is no engine %q: choose %q or %q", o.engine, EngineNative, EngineCLI)
	case o.providers.DownloadDir == "" && o.providers.DownloadEnv != nil:
		return errs.Invalidf("downloads need a Dir")
	case o.lockErr != nil:
		return errs.Invalidf("the lock file: %w", o.lockErr)
	}
	for _, override := range o.overrides {
		if override.err != nil {
			return fmt.Errorf("override a provider: %w", override.err)
		}
	}
	return nil
}

// withOptions returns defaults as changed by opts, of which any may be nil.
func withOptions[T any, Option ~func(*T)](defaults T, opts []Option) T {
	for _, opt := range opts {
		if opt != nil {
			opt(&defaults)
		}
	}
	return defaults
}

func setPositive[N int | time.Duration](field *N, n N) {
	if n > 0 {
		*field = n
	}
}

// WithLogger sets the logger. Changes are logged, and the rest at V(1). By
// default nothing is.
func WithLogger(log logr.Logger) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.Log = log }
}

// WithProviderLogs passes what providers' processes log on to the store's logger,
// redacted: errors and warnings at level 0, and info, debug and trace at V(1) to V(3).
// A line is held back until the operations that were running have ended, since only
// their results tell what is secret. By default providers' logs are dropped.
func WithProviderLogs() WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.RelayLogs = true }
}

// WithRegisterer registers the store's metrics. By default they are not.
func WithRegisterer(r prometheus.Registerer) WorkspaceStoreOption {
	return func(o *storeOptions) { o.registerer = r }
}

// WithProviderOverride uses setup, all but its Requirement, Name and Account, in
// place of every setup whose source is source. So a test can give code that names a real
// provider the one from package settletest.
func WithProviderOverride(source string, setup Setup) WorkspaceStoreOption {
	address, err := provider.ParseSource(source)
	return func(o *storeOptions) { o.overrides = append(o.overrides, override{address, setup, err}) }
}

type override struct {
	address tfaddr.Provider
	setup   Setup
	err     error
}

// Engine is what talks to providers. Both keep the same records, so a store may
// use another than the last one did.
type Engine string

const (
	// EngineNative makes the provider's calls itself.
	EngineNative Engine = "native"
	// EngineCLI has terraform or tofu make them.
	EngineCLI Engine = "cli"
)

// WithEngine chooses the engine. The default is [EngineNative].
func WithEngine(engine Engine) WorkspaceStoreOption {
	return func(o *storeOptions) { o.engine = engine }
}

// WithCLIPath says which CLI to run when one is needed. By default it is
// terraform on PATH, or failing that, tofu.
func WithCLIPath(path string) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.CLIPath = path }
}

// CLIRelease says which Terraform to install.
type CLIRelease struct {
	// Version is exact, such as "1.15.5".
	Version string
	// Dir keeps it for later runs. Processes may share it.
	Dir string
	// URL is a mirror of releases.hashicorp.com, which is the default.
	URL string
	// PublicKey is the armored PGP key that signs it. The default is HashiCorp's.
	PublicKey string
}

// WithCLIInstall downloads Terraform when a CLI is first needed, and uses that.
// By default none is installed.
func WithCLIInstall(release CLIRelease) WorkspaceStoreOption {
	return func(o *storeOptions) {
		o.providers.CLIRelease = &cli.Release{Version: release.Version, Dir: release.Dir, URL: release.URL, PublicKey: release.PublicKey}
	}
}

// WithDisableInit says whether the store must never run init. Nothing is then
// downloaded, and a CLI that starts a provider itself does so without a checksum
// of it. By default init runs once for each provider version that needs it.
func WithDisableInit(disable bool) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.DisableInit = disable }
}

// WithExecutor starts every CLI and provider through executor, which must end a
// command when its context ends. The default one interrupts before it kills, and
// on Linux leaves no child behind when this process dies.
func WithExecutor(executor utilexec.Interface) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.Executor = executor }
}

// WithTempDir sets where providers' sockets and the CLI's working files go. Its
// path must be short, for the sake of the sockets. The default is the system's.
func WithTempDir(dir string) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.TempDir = dir }
}

// WithSchedulerOptions configures the store's own [SharedProviderScheduler].
func WithSchedulerOptions(opts ...SchedulerOption) WorkspaceStoreOption {
	return func(o *storeOptions) { o.schedulerOptions = append(o.schedulerOptions, opts...) }
}

// WithScheduler has scheduler run the store's providers, so that several stores share
// processes, and one cap on them. Close it after the stores. By default a store has
// its own, and only that takes [WithSchedulerOptions].
func WithScheduler(scheduler *SharedProviderScheduler) WorkspaceStoreOption {
	return func(o *storeOptions) { o.scheduler = scheduler }
}

// WithTimeouts sets the timeouts of resources that have none. The defaults are
// 10 minutes for Read and an hour for the others.
func WithTimeouts(t Timeouts) WorkspaceStoreOption {
	return func(o *storeOptions) { o.timeouts = t.or(o.timeouts) }
}

// WithPlanReuse lets a check skip its plan if the resource, its setup and what the read
// returns are those of the last plan, which found nothing to do and is younger than maxAge.
// The read is never skipped. A change that only a plan would show, such as a certificate's
// renewal, can be up to maxAge late: see [Resource.AlwaysPlan]. By default each check plans.
func WithPlanReuse(maxAge time.Duration) WorkspaceStoreOption {
	return func(o *storeOptions) { o.planReuse = maxAge }
}

// WithGracePeriod sets how long a create, update or delete that was cancelled or
// timed out waits for the provider's reply. The default is a minute.
func WithGracePeriod(d time.Duration) WorkspaceStoreOption {
	return func(o *storeOptions) { setPositive(&o.providers.Grace, d) }
}

// WorkspaceOption configures the operations of a workspace or a group.
type WorkspaceOption func(*workspaceOptions)

type workspaceOptions struct {
	gates       []Gate
	groupGates  []GroupGate
	parallelism int
	async       *asyncOption
	advice      recovery.Advice
	// formerAccounts are those whose records may move to the setup's.
	formerAccounts []string
}

type asyncOption struct {
	wait     time.Duration
	callback CallbackFn
}

func newOptions(opts []WorkspaceOption) workspaceOptions {
	return withOptions(workspaceOptions{parallelism: 10}, opts)
}

// Gate sees each plan that would create, update, replace or delete an object,
// just before it is carried out. Of the members that a group destroys, it sees all
// before the first. Its error stops that, and comes back wrapped in [ErrRefused].
type Gate func(ctx context.Context, plan PlanResult) error

// WithGate has gate approve every change. Several gates are asked in order, until
// one refuses. By default all changes are made.
func WithGate(gate Gate) WorkspaceOption {
	return func(o *workspaceOptions) {
		if gate != nil {
			o.gates = append(slices.Clip(o.gates), gate)
		}
	}
}

// GroupGate sees the plan of a whole group before its first change. Its error stops
// the pass, and comes back wrapped in [ErrRefused].
type GroupGate func(ctx context.Context, plan GroupPlan) error

// WithGroupGate has gate approve the plans of Converge and DestroyGroup. An approval
// is recorded, and holds until the plan has been carried out. A plan that has grown
// is shown again. Several gates are asked in order, until one refuses.
//
// The group's function then runs once to plan, and if there are changes, once more to
// make them: see [Group.Planning]. By default each change is made as it is found.
func WithGroupGate(gate GroupGate) WorkspaceOption {
	return func(o *workspaceOptions) {
		if gate != nil {
			o.groupGates = append(slices.Clip(o.groupGates), gate)
		}
	}
}

// WithMaxDeletes is a [GroupGate] that refuses a plan of more than n
// [GroupPlan.Deletes]. By default there is no limit.
func WithMaxDeletes(n int) WorkspaceOption {
	return WithGroupGate(func(_ context.Context, plan GroupPlan) error {
		if deletions := plan.Deletes(); deletions > n {
			return fmt.Errorf("it would delete or replace %d of the group's objects, and the limit is %d", deletions, n)
		}
		return nil
	})
}

// WithParallelism sets how many members a group destroys at once, and how many
// [Group.EnsureAll] ensures. The default is 10.
func WithParallelism(n int) WorkspaceOption {
	return func(o *workspaceOptions) { setPositive(&o.parallelism, n) }
}

// WithAsync keeps a slow change from holding up its caller. If a change has not
// ended after wait, the call returns [ErrPending], as do further ones while it
// goes on in the background, and callback, which may be nil, runs when it ends.
// If it fails, the next call returns its error in place of trying again.
//
// The same holds for a check that waits for a process or a read, after wait or 3
// seconds, whichever is longer. It makes no change once its caller has left: if one is
// due, callback gets ErrPending. The next call waits twice as long as that check took.
//
// By default a call waits for its changes.
func WithAsync(wait time.Duration, callback CallbackFn) WorkspaceOption {
	return func(o *workspaceOptions) { o.async = &asyncOption{wait, callback} }
}

// WithFormerAccount moves the records of an earlier [Setup.Account] to the one that
// the setup has now. No object is moved: one that the new credentials do not find
// counts as missing. By default a record of another account is refused.
func WithFormerAccount(account string) WorkspaceOption {
	return func(o *workspaceOptions) { o.formerAccounts = append(slices.Clip(o.formerAccounts), account) }
}
