package settle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/once"
	"github.com/settle/settle/internal/scratch"
)

// WorkspaceStore reconciles resources whose records are in one [Storage]. It is
// safe for concurrent use, and runs one operation at a time for each key.
type WorkspaceStore struct {
	storage Storage
	// writer identifies this store in the intents that it records.
	writer string

	engine           Engine
	mirrors          []string
	downloads        Downloads
	cliPath          string
	cliRelease       *CLIRelease
	disableInit      bool
	timeouts         Timeouts
	grace            time.Duration
	registerer       prometheus.Registerer
	schedulerOptions []SchedulerOption
	host             host

	scheduler *SharedProviderScheduler
	providers once.Map[providerRequest, *provider]
	binary    once.Value[cli.Binary]
	limiters  limiters

	mu      sync.Mutex
	closed  bool
	slots   map[string]*slot
	claims  map[*claim]struct{}
	running sync.WaitGroup // claims and their callbacks
}

// NewWorkspaceStore returns a store that the caller must close. It starts no
// process until one is needed.
func NewWorkspaceStore(storage Storage, opts ...WorkspaceStoreOption) (*WorkspaceStore, error) {
	s := &WorkspaceStore{
		storage: storage, writer: rand.Text(), engine: EngineNative, grace: time.Minute,
		timeouts: Timeouts{Create: time.Hour, Update: time.Hour, Delete: time.Hour, Read: 10 * time.Minute},
		limiters: limiters{byHandle: map[limiterKey]*limiter{}},
		slots:    map[string]*slot{}, claims: map[*claim]struct{}{},
	}
	s.host = host{metrics: newMetrics(), redact: s.redactRunning}
	for _, opt := range opts {
		opt(s)
	}
	switch {
	case storage == nil:
		return nil, invalid(errors.New("a store needs a Storage, such as settle.Dir"))
	case s.engine != EngineNative && s.engine != EngineCLI:
		return nil, invalid(fmt.Errorf("there is no engine %q: choose %q or %q", s.engine, EngineNative, EngineCLI))
	case s.downloads.Dir != "":
		s.mirrors = append(s.mirrors, s.downloads.Dir)
	case s.downloads.Env != nil:
		return nil, invalid(errors.New("downloads need a Dir"))
	}
	if err := s.host.metrics.register(s.registerer); err != nil {
		return nil, err
	}
	scratch.Sweep(s.host.tempDir)
	s.scheduler = NewSharedProviderScheduler(s.schedulerOptions...)
	return s, nil
}

// Close refuses new operations, waits for those that are running and for their
// callbacks, and stops the store's providers. It returns [ErrUnsaved] for each
// state that it held and still could not save.
func (s *WorkspaceStore) Close() error { return s.Shutdown(context.Background()) }

// Shutdown is Close, but cancels the operations that are still running when ctx
// ends. It then waits for their replies, up to the grace period, and saves those.
func (s *WorkspaceStore) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		for _, c := range s.runningClaims() {
			c.op.Cancel()
		}
	})()
	s.running.Wait()

	s.mu.Lock()
	slots := s.slots
	s.slots = map[string]*slot{}
	s.mu.Unlock()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.grace)
	defer cancel()
	var errs []error
	for _, slot := range slots {
		errs = append(errs, s.saveLast(last, slot))
	}
	s.scheduler.Close()
	for _, p := range s.providers.Values() {
		if installation, ok := p.installation.Peek(); ok {
			installation.Dir.Remove()
		}
	}
	return errors.Join(errs...)
}

// cli returns the CLI, which must be of version minimum or later.
func (s *WorkspaceStore) cli(ctx context.Context, minimum string) (cli.CLI, error) {
	binary, err := s.binary.Get(ctx, func() (_ cli.Binary, err error) {
		path := s.cliPath
		if r := s.cliRelease; r != nil {
			path, err = cli.Install(ctx, cli.Release{Version: r.Version, Dir: r.Dir, URL: r.URL, PublicKey: r.PublicKey})
			if err != nil {
				return cli.Binary{}, err
			}
		}
		return cli.Find(ctx, path, s.host.executor)
	})
	if errors.Is(err, cli.ErrNotFound) {
		return cli.CLI{}, invalid(err)
	} else if err != nil {
		return cli.CLI{}, err
	}
	if err := binary.Require(minimum); err != nil {
		return cli.CLI{}, invalid(err)
	}
	return cli.CLI{Binary: binary, Executor: s.host.executor, Grace: s.grace, OnProcess: func(command string) func() {
		s.host.log.V(1).Info("running CLI", "command", command)
		running := s.host.metrics.processes.WithLabelValues("cli")
		running.Inc()
		return running.Dec
	}}, nil
}
