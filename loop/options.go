package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	// Apply applies the plans that pass the gates.
	Apply Mode = "apply"
	// Observe reports the plan and the drift, and changes nothing.
	Observe Mode = "observe"
)

// Withdrawal is what a [Loop] does with a configuration that its source has
// stopped listing.
type Withdrawal string

// The kinds of withdrawal.
const (
	// Orphan leaves the resources and their state as they are.
	Orphan Withdrawal = "orphan"
	// Destroy does what [Runner.Destroy] does.
	Destroy Withdrawal = "destroy"
)

// Policy judges a plan that is about to be applied, to the named configuration.
// An error blocks it, even if it is approved. The plan holds sensitive values
// in the clear, and its numbers are [encoding/json.Number]s.
type Policy func(ctx context.Context, name string, plan *tfjson.Plan) error

// Option configures a [Runner] or a [Loop].
type Option func(*settings)

// settings are never changed once they are in use.
type settings struct {
	cli            string
	env            map[string]string
	timeout, grace time.Duration

	mode             Mode
	maxDeletes       int
	approvalRequired bool
	policy           Policy

	interval, listInterval time.Duration
	firstRetry, lastRetry  time.Duration
	concurrency            int
	withdrawal             Withdrawal

	onResult   func(Result)
	onProgress func(Progress)
	log        logr.Logger
	registerer prometheus.Registerer
}

func defaults() *settings {
	return &settings{
		timeout: time.Hour, grace: cli.DefaultGrace, mode: Apply,
		interval: 5 * time.Minute, listInterval: 10 * time.Second,
		firstRetry: 10 * time.Second, lastRetry: 15 * time.Minute,
		concurrency: 4, withdrawal: Orphan,
	}
}

// with returns a copy of s with opts applied, if that is valid.
func (s settings) with(ctx context.Context, opts []Option) (*settings, error) {
	for _, opt := range opts {
		opt(&s)
	}
	switch {
	case s.mode != Apply && s.mode != Observe:
		return nil, fmt.Errorf("unknown mode %q", s.mode)
	case s.withdrawal != Orphan && s.withdrawal != Destroy:
		return nil, fmt.Errorf("unknown withdrawal %q", s.withdrawal)
	case s.maxDeletes < 0:
		return nil, errors.New("the number of deletions allowed is negative")
	case s.concurrency < 1:
		return nil, errors.New("the concurrency must be at least 1")
	case s.interval <= 0 || s.listInterval <= 0:
		return nil, errors.New("an interval must be positive")
	case s.timeout <= 0 || s.grace <= 0:
		return nil, errors.New("the timeout and the grace period must be positive")
	case s.firstRetry <= 0 || s.lastRetry < s.firstRetry:
		return nil, errors.New("the first back-off must be positive, and no more than the limit")
	}
	if _, err := cli.Locate(ctx, s.cli); err != nil {
		return nil, err
	}
	return &s, nil
}

// WithCLI sets the terraform or tofu to run, as a path or as a name on PATH. By
// default it is terraform, or if there is none, tofu.
func WithCLI(path string) Option { return func(s *settings) { s.cli = path } }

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

// WithMode sets the mode. The default is [Apply].
func WithMode(mode Mode) Option { return func(s *settings) { s.mode = mode } }

// WithMaxDeletes lets a plan delete or replace up to n resources without
// approval. The default is none. The allowance does not hold for a module that
// looks half-saved: one with a file that has become empty, or no resources left.
func WithMaxDeletes(n int) Option { return func(s *settings) { s.maxDeletes = n } }

// WithApprovalRequired sets whether every plan waits for approval. By default
// only those that delete too much do.
func WithApprovalRequired(required bool) Option {
	return func(s *settings) { s.approvalRequired = required }
}

// WithPolicy sets the policy. By default there is none.
func WithPolicy(policy Policy) Option { return func(s *settings) { s.policy = policy } }

// WithInterval sets the time from the end of a configuration's pass to the
// start of its next, give or take a tenth. It also scales how long a module
// that does not converge is held back. The default is five minutes.
func WithInterval(d time.Duration) Option { return func(s *settings) { s.interval = d } }

// WithListInterval sets how often a [Loop] lists its source. The default is ten
// seconds.
func WithListInterval(d time.Duration) Option { return func(s *settings) { s.listInterval = d } }

// WithBackoff sets when a [Loop] retries a failed pass: after first, or after
// the interval if that is shorter, and then twice as late each time up to limit.
// The defaults are ten seconds and fifteen minutes.
func WithBackoff(first, limit time.Duration) Option {
	return func(s *settings) { s.firstRetry, s.lastRetry = first, limit }
}

// WithConcurrency limits the passes that a [Loop] runs at once. One that hangs
// keeps its place until it times out. The default is four.
func WithConcurrency(n int) Option { return func(s *settings) { s.concurrency = n } }

// WithWithdrawal sets what a [Loop] does once a configuration is missing from
// two listings in a row. The default is [Orphan].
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
