package settle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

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

	storeOptions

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
		storage: storage, writer: rand.Text(), storeOptions: newStoreOptions(opts),
		limiters: limiters{byHandle: map[limiterKey]*limiter{}},
		slots:    map[string]*slot{}, claims: map[*claim]struct{}{},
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
	for _, o := range s.overrides {
		if o.err != nil {
			return nil, fmt.Errorf("override a provider: %w", o.err)
		}
	}
	metrics, err := newMetrics(s.registerer)
	if err != nil {
		return nil, err
	}
	s.host.metrics, s.host.redact = metrics, s.redactRunning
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
