package settle

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// Setup says which provider to use, and how it is configured. It is cheap to
// build anew for every call, and new credentials take effect at the next one.
//
// The provider is the first of ProtoV6, ProtoV5 and Path that is set. Otherwise
// it is looked for in the store's mirrors, and then downloaded if the store
// allows that.
type Setup struct {
	// Requirement names the provider. Its Source is required.
	Requirement ProviderRequirement
	// Configuration is the provider block. It is never stored.
	Configuration ProviderConfiguration
	// Env is how workload identity, proxies and CA paths reach the provider,
	// which inherits little more than PATH and HOME. [InheritEnv] passes on
	// more by name. A linked provider sees this program's environment instead.
	Env map[string]string

	// Login, if set, is called for short-lived credentials whenever a process is
	// started for this setup, and the process is replaced before they expire. It
	// needs an Account, and every Login of one Account and Name must do the same.
	// Its context has none of the caller's values. The CLI engine calls it once
	// for each operation.
	Login func(ctx context.Context) (Credentials, error)

	// Path is the provider's binary.
	Path string
	// ProtoV5 and ProtoV6 make a server that is linked into this program. It is
	// recycled as a process is, so each call should return a new one. Setups
	// with equal requirements are taken to link the same provider.
	ProtoV5 func() tfprotov5.ProviderServer
	ProtoV6 func() tfprotov6.ProviderServer

	// Name tells apart the setups of one provider within a [Group], as an alias
	// does in Terraform, so that each resource is destroyed with the right one.
	Name string
	// Account is a name of your choice for what the credentials reach, which stays
	// the same when they are rotated. It is recorded, and a record of another
	// account is an [ErrBadRecord]: under the wrong credentials, its object would
	// seem to be gone. See [WithFormerAccount]. By default nothing is checked.
	//
	// Within a group, setups with one Account and one Name count as one. New
	// credentials retire the process that had the last ones.
	Account string
	// Version is the oldest CLI that the CLI engine may use, such as "1.11.0".
	// The provider's version is in Requirement.
	Version string
	// Scheduler runs the provider. By default it is the store's shared one.
	Scheduler ProviderScheduler
	// Limits apply to all operations with this setup's Account together, or without
	// one, with its handle.
	Limits Limits

	// launch is what a store has worked out, on its way to the scheduler.
	launch *provider.Launch
}

// InheritEnv returns those of this program's environment variables that are named, for
// [Setup.Env]. A name that ends in * stands for all that begin with the rest of it:
//
//	setup.Env = settle.InheritEnv("AWS_*", "HTTPS_PROXY", "NO_PROXY")
//
// A variable that is not set is left out. The map is never nil, so more can be added to it.
func InheritEnv(names ...string) map[string]string {
	env := map[string]string{}
	for _, name := range names {
		prefix, isPattern := strings.CutSuffix(name, "*")
		if !isPattern {
			if value, isSet := os.LookupEnv(name); isSet {
				env[name] = value
			}
			continue
		}
		for _, variable := range os.Environ() {
			if key, value, _ := strings.Cut(variable, "="); key != "" && strings.HasPrefix(key, prefix) {
				env[key] = value
			}
		}
	}
	return env
}

// Credentials are what [Setup.Login] returns. None of their values is ever shown.
type Credentials struct {
	// Configuration and Env are laid over the setup's own.
	Configuration ProviderConfiguration
	Env           map[string]string
	// Expires is when they end, if they do. A process takes no new operation in the
	// last quarter of their life, so that must be enough for the longest change.
	Expires time.Time
}

// Provider returns the setup of a provider in the store's mirrors, such as
// Provider("hashicorp/random", "~> 3.9"). See [ProviderRequirement].
func Provider(source, version string) Setup {
	return Setup{Requirement: ProviderRequirement{Source: source, Version: version}}
}

// FitsInRecord reports whether a record is enough to rebuild s, so that a group can destroy a
// member without it: s has no Configuration, Env, Login, Account, Path or linked provider.
func (s Setup) FitsInRecord() bool {
	return s.Configuration.isEmpty() && len(s.Env) == 0 && s.Path == "" && s.ProtoV5 == nil && s.ProtoV6 == nil && s.Login == nil && s.Account == ""
}

// ProviderRequirement names a provider.
type ProviderRequirement struct {
	// Source is an address such as "hashicorp/random". With no host it means
	// registry.terraform.io, on every engine.
	Source string
	// Version is a constraint such as "3.9.0" or "~> 3.9". The highest match
	// is chosen, once in the life of a store. Empty allows any release.
	Version string
}

// ProviderConfiguration is a provider block, written as [Resource.Parameters] are.
type ProviderConfiguration map[string]any

// ProviderHandle stands for an engine, a provider binary, its configuration and
// its environment, and with a Login, its account. Only operations with equal handles share a process.
type ProviderHandle string

// Limits keep a provider within its API's quota. They count operations: a
// check, or an apply with the check before it. The zero value sets no limit.
//
// A call that has waited out its read timeout, or its wait under [WithAsync],
// returns [ErrBusy].
type Limits struct {
	// Concurrency is how many operations may run at once.
	Concurrency int
	// PerSecond is how many may start each second, on average.
	PerSecond float64
	// Burst is how many may start together. The default is 1.
	Burst int
}

// findProvider finds the provider of setup, or of the override in its place.
func (s *WorkspaceStore) findProvider(ctx context.Context, setup Setup) (*provider.Config, error) {
	if err := setup.checkVersion(); err != nil {
		return nil, err
	}
	copied, err := s.override(setup).snapshot()
	if err != nil {
		return nil, err
	}
	if err := tree.CheckUnprinted(setup.Account); err != nil {
		return nil, errs.Invalidf("the Account: %w", err)
	}
	copied.Plain = setup.FitsInRecord()
	return s.providers.Find(ctx, copied)
}

// checkVersion catches a provider's version in the field for the CLI's, where it
// would pin nothing. Both CLIs are at major version 1.
func (s Setup) checkVersion() error {
	if s.Version == "" || s.Requirement.Version != "" {
		return nil
	}
	if v, err := version.NewVersion(s.Version); err != nil || v.Segments()[0] > 1 {
		return errs.Invalidf("%q is in Setup.Version, which is the CLI's: a provider's goes in Requirement.Version", s.Version)
	}
	return nil
}

// override returns what [WithProviderOverride] puts in the place of setup.
func (s *WorkspaceStore) override(setup Setup) Setup {
	if len(s.overrides) == 0 {
		return setup
	}
	address, _ := provider.ParseSource(setup.Requirement.Source) // a bad one matches none, and is reported later
	for _, o := range slices.Backward(s.overrides) {
		if mirror.Same(address, o.address) {
			if o.setup.Requirement.Source == provider.StandInSource && o.setup.Configuration == nil {
				o.setup.Configuration = setup.Configuration
			}
			o.setup.Requirement, o.setup.Name, o.setup.Account = setup.Requirement, setup.Name, setup.Account
			return o.setup
		}
	}
	return setup
}

// snapshot copies s out of the caller's reach, since an operation may outlast the
// call that began it.
func (s Setup) snapshot() (copied provider.Setup, err error) {
	copied = provider.Setup{
		Source: s.Requirement.Source, Constraint: s.Requirement.Version, Path: s.Path, ProtoV5: s.ProtoV5, ProtoV6: s.ProtoV6,
		Env: maps.Clone(s.Env), Name: s.Name, Account: s.Account, MinCLI: s.Version, Limits: provider.Limits(s.Limits),
	}
	if copied.Configuration, err = s.Configuration.snapshot(); err != nil {
		return copied, err
	}
	if login := s.Login; login != nil {
		copied.Login = func(ctx context.Context) (provider.Credentials, error) {
			given, err := login(ctx)
			if err != nil {
				return provider.Credentials{}, err
			}
			configuration, err := given.Configuration.snapshot()
			return provider.Credentials{Configuration: configuration, Env: maps.Clone(given.Env), Expires: given.Expires}, err
		}
	}
	if scheduler := s.Scheduler; scheduler != nil {
		copied.Schedule = func(ctx context.Context, launch provider.Launch) (*provider.Lease, error) {
			return schedule(ctx, scheduler, launch)
		}
	}
	return copied, nil
}

// isEmpty overlooks a comment, which is all that a generated type gives if nothing is set.
func (c ProviderConfiguration) isEmpty() bool {
	_, hasComment := c[schema.CommentKey]
	return len(c) == 0 || len(c) == 1 && hasComment
}

func (c ProviderConfiguration) snapshot() (any, error) {
	if c.isEmpty() {
		return nil, nil
	}
	copied, err := copyTree(map[string]any(c))
	if err != nil {
		return nil, errs.Invalidf("the provider's configuration: %w", err)
	}
	return copied, nil
}

// setupOf returns a Setup of the caller's own that has the same snapshot as s.
func setupOf(s provider.Setup, scheduler ProviderScheduler) Setup {
	configuration, _ := s.Configuration.(map[string]any)
	setup := Setup{
		Requirement: ProviderRequirement{Source: s.Source, Version: s.Constraint}, Path: s.Path, ProtoV5: s.ProtoV5, ProtoV6: s.ProtoV6,
		Configuration: maps.Clone(configuration), Env: maps.Clone(s.Env),
		Name: s.Name, Account: s.Account, Version: s.MinCLI, Scheduler: scheduler, Limits: Limits(s.Limits),
	}
	if s.Login != nil {
		setup.Login = func(ctx context.Context) (Credentials, error) {
			got, err := s.Login(ctx)
			configuration, _ := got.Configuration.(map[string]any)
			return Credentials{Configuration: configuration, Env: got.Env, Expires: got.Expires}, err
		}
	}
	return setup
}
