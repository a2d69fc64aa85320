package settle

import (
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	utilexec "k8s.io/utils/exec"
)

// WorkspaceStoreOption configures a [WorkspaceStore].
type WorkspaceStoreOption func(*WorkspaceStore)

// WithLogger sets the logger. Changes are logged, and the rest at V(1). By
// default nothing is.
func WithLogger(log logr.Logger) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.host.log = log }
}

// WithRegisterer registers the store's metrics. By default they are not.
func WithRegisterer(r prometheus.Registerer) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.registerer = r }
}

// WithMirror adds directories in which to find providers: filesystem mirrors or
// plugin caches, laid out as HOST/NAMESPACE/TYPE/VERSION/OS_ARCH. By default
// there are none.
func WithMirror(dirs ...string) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.mirrors = append(s.mirrors, dirs...) }
}

// Downloads says how missing providers are fetched.
type Downloads struct {
	// Dir keeps them, and is searched as a mirror. Processes may share it.
	Dir string
	// Env is added to the CLI's environment: TF_CLI_CONFIG_FILE, proxies, tokens.
	Env map[string]string
}

// WithDownloads lets the store fetch a provider that no mirror has, on either
// engine. It runs the CLI's init, which checks the registry's signatures. By
// default the store does not touch the network.
func WithDownloads(d Downloads) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.downloads = d }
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
	return func(s *WorkspaceStore) { s.engine = engine }
}

// WithCLIPath says which CLI to run when one is needed. By default it is
// terraform on PATH, or failing that, tofu.
func WithCLIPath(path string) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.cliPath = path }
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
	return func(s *WorkspaceStore) { s.cliRelease = &release }
}

// WithDisableInit keeps the store from ever running init. Nothing is then
// downloaded, and a CLI that starts a provider itself does so without a checksum
// of it. By default init runs once for each provider version that needs it.
func WithDisableInit(disable bool) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.disableInit = disable }
}

// WithExecutor starts every CLI and provider through executor, which must end a
// command when its context ends. The default one interrupts before it kills, and
// on Linux leaves no child behind when this process dies.
func WithExecutor(executor utilexec.Interface) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.host.executor = executor }
}

// WithTempDir sets where providers' sockets and the CLI's working files go. Its
// path must be short, for the sake of the sockets. The default is the system's.
func WithTempDir(dir string) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.host.tempDir = dir }
}

// WithSchedulerOptions configures the store's own [SharedProviderScheduler].
func WithSchedulerOptions(opts ...SchedulerOption) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.schedulerOptions = append(s.schedulerOptions, opts...) }
}

// WithTimeouts sets the timeouts of resources that have none. The defaults are
// 10 minutes for Read and an hour for the others.
func WithTimeouts(t Timeouts) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { s.timeouts = t.or(s.timeouts) }
}

// WithGracePeriod sets how long a create, update or delete that was cancelled or
// timed out waits for the provider's reply. The default is a minute.
func WithGracePeriod(d time.Duration) WorkspaceStoreOption {
	return func(s *WorkspaceStore) { setPositive(&s.grace, d) }
}
