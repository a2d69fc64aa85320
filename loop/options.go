package loop

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-logr/logr"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/cli"
)

// Mode says whether plans are applied.
type Mode string

// The modes.
const (
	// ModeApply applies the plans that pass the gates.
	ModeApply Mode = "apply"
	// ModeObserve reports the plan and the drift, and changes nothing.
	ModeObserve Mode = "observe"
)

// Withdrawal is what a [Loop] does with a configuration that its source has
// stopped listing.
type Withdrawal string

// The kinds of withdrawal.
const (
	// WithdrawalOrphan leaves the resources and their state as they are.
	WithdrawalOrphan Withdrawal = "orphan"
	// WithdrawalDestroy does what [Runner.Destroy] does.
	WithdrawalDestroy Withdrawal = "destroy"
)

// Policy judges a plan that is about to be applied, to the named configuration.
// An error blocks it, even if it is approved. The plan holds sensitive values
// in the clear, and its numbers are [encoding/json.Number]s.
type Policy func(ctx context.Context, name string, plan *tfjson.Plan) error

// Option configures a [Runner] or a [Loop]. A nil Option is ignored.
type Option func(*settings)

// WithCLIPath sets the terraform or tofu to run, as a path or as a name on PATH. By
// default it is terraform, or if there is none, tofu.
func WithCLIPath(path string) Option { return func(s *settings) { s.cli = path } }

// WithMirror adds directories in which to find providers: filesystem mirrors,
// laid out as HOST/NAMESPACE/TYPE/VERSION/OS_ARCH under the CLI's own registry
// host. Providers then come from nowhere else. By default there are none, and
// the CLI downloads them.
func WithMirror(dirs ...string) Option {
	dirs = slices.Clone(dirs)
	return func(s *settings) { s.mirrors = slices.Concat(s.mirrors, dirs) }
}

// WithEnv sets variables for every CLI run, such as credentials or
// TF_CLI_CONFIG_FILE. They are never stored. By default the CLI inherits only
// the likes of PATH, HOME and TMPDIR.
func WithEnv(env map[string]string) Option {
	env = maps.Clone(env)
	return func(s *settings) { s.env = env }
}

// WithTimeout limits a pass, after which its CLI is interrupted. The default is
// an hour.
func WithTimeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// WithGracePeriod sets how long an interrupted CLI has to save its state before
// it is killed. The default is a minute.
func WithGracePeriod(d time.Duration) Option { return func(s *settings) { s.grace = d } }

// WithMode sets the mode. The default is [ModeApply].
func WithMode(mode Mode) Option { return func(s *settings) { s.gates.mode = mode } }

// WithMaxDeletes lets a plan delete or replace up to n resources without
// approval. The default is zero, so every such plan waits. The allowance does not
// hold for a module that looks half-saved: one with a file that has become empty, or
// no resources left.
func WithMaxDeletes(n int) Option { return func(s *settings) { s.gates.maxDeletes = n } }

// WithApprovalRequired sets whether every plan waits for approval. By default
// only those that delete too much do.
func WithApprovalRequired(required bool) Option {
	return func(s *settings) { s.gates.approvalRequired = required }
}

// WithResolutionRequired sets whether a configuration with [Result.Unconfirmed] creates is
// held until a person has looked for them, and Resolve is called. By default they are
// created again.
func WithResolutionRequired(required bool) Option {
	return func(s *settings) { s.gates.resolutionRequired = required }
}

// WithPolicy sets the policy. By default there is none.
func WithPolicy(policy Policy) Option { return func(s *settings) { s.gates.policy = policy } }

// WithResync sets the interval from the end of a configuration's pass to the
// start of its next, give or take a tenth. It also scales how long a module
// that does not converge is held back. The default is five minutes.
func WithResync(d time.Duration) Option { return func(s *settings) { s.resync = d } }

// WithListInterval sets how often a [Loop] lists its source. The default is ten
// seconds.
func WithListInterval(d time.Duration) Option { return func(s *settings) { s.listInterval = d } }

// WithBackoff sets when a [Loop] retries a failed pass: after first, or after
// the interval if that is shorter, and then twice as late each time up to limit.
// The defaults are ten seconds and fifteen minutes.
func WithBackoff(first, limit time.Duration) Option {
	return func(s *settings) { s.firstRetry, s.lastRetry = first, limit }
}

// WithWorkers limits the passes that a [Loop] runs at once. One that hangs
// keeps its place until it times out. The default is four.
func WithWorkers(n int) Option { return func(s *settings) { s.workers = n } }

// WithWithdrawal sets what a [Loop] does once a configuration is missing from
// two listings in a row. The default is [WithdrawalOrphan].
func WithWithdrawal(w Withdrawal) Option { return func(s *settings) { s.withdrawal = w } }

// WithResults sets a function to call after each pass. Calls for one
// configuration come in order, and those for different ones may overlap. By
// default there is none.
func WithResults(f func(Result)) Option { return func(s *settings) { s.onResult = f } }

// WithProgress sets a function to call as a pass goes on, in the manner of
// [WithResults]. By default there is none.
func WithProgress(f func(Progress)) Option { return func(s *settings) { s.onProgress = f } }

// WithLogger sets the logger. By default nothing is logged.
func WithLogger(log logr.Logger) Option { return func(s *settings) { s.log = log } }

// WithRegisterer sets where metrics are registered. It has no effect in
// [Loop.UpdateOptions]. By default they are not registered.
func WithRegisterer(r prometheus.Registerer) Option { return func(s *settings) { s.registerer = r } }

// settings are what the options have set. They are never changed once they are in
// use: [Loop.UpdateOptions] replaces them by a copy.
type settings struct {
	cli            string
	mirrors        []string
	env            map[string]string
	timeout, grace time.Duration

	gates gates

	resync, listInterval  time.Duration
	firstRetry, lastRetry time.Duration
	workers               int
	withdrawal            Withdrawal

	onResult   func(Result)
	onProgress func(Progress)
	log        logr.Logger
	registerer prometheus.Registerer
}

func defaults() *settings {
	return &settings{
		timeout: time.Hour, grace: cli.DefaultGrace, gates: gates{mode: ModeApply},
		resync: 5 * time.Minute, listInterval: 10 * time.Second,
		firstRetry: 10 * time.Second, lastRetry: 15 * time.Minute,
		workers: 4, withdrawal: WithdrawalOrphan,
	}
}

// with returns a copy of s with opts applied, if that is valid.
func (s settings) with(ctx context.Context, opts []Option) (*settings, error) {
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	switch {
	case s.gates.mode != ModeApply && s.gates.mode != ModeObserve:
		return nil, invalid("there is no mode %q: choose %q or %q", s.gates.mode, ModeApply, ModeObserve)
	case s.withdrawal != WithdrawalOrphan && s.withdrawal != WithdrawalDestroy:
		return nil, invalid("there is no withdrawal %q: choose %q or %q", s.withdrawal, WithdrawalOrphan, WithdrawalDestroy)
	case s.gates.maxDeletes < 0:
		return nil, invalid("WithMaxDeletes cannot be negative, and is %d", s.gates.maxDeletes)
	case s.workers < 1:
		return nil, invalid("WithWorkers must be at least 1, not %d", s.workers)
	case s.firstRetry <= 0 || s.lastRetry < s.firstRetry:
		return nil, invalid("WithBackoff must start above 0 and within its limit, not at %s of %s", s.firstRetry, s.lastRetry)
	}
	if err := cmp.Or(positive("WithResync", s.resync), positive("WithListInterval", s.listInterval),
		positive("WithTimeout", s.timeout), positive("WithGracePeriod", s.grace), checkEnv(s.env)); err != nil {
		return nil, err
	}
	s.mirrors = slices.Clone(s.mirrors)
	for i, dir := range s.mirrors {
		var err error
		if s.mirrors[i], err = filepath.Abs(dir); err != nil { // The CLI runs elsewhere.
			return nil, err
		}
	}
	if _, err := cli.Locate(ctx, s.cli); err != nil {
		return nil, errorOfKinds(err.Error(), err, ErrInvalid)
	}
	return &s, nil
}

func positive(option string, d time.Duration) error {
	if d <= 0 {
		return invalid("%s must be positive, not %s", option, d)
	}
	return nil
}

func (s *settings) resyncOf(in inputs) time.Duration {
	if in.resync > 0 {
		return in.resync
	}
	return s.resync
}
