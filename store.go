package settle

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/metrics"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/scratch"
)

// WorkspaceStore reconciles resources whose records are in one [Storage]. It is
// safe for concurrent use, and runs one operation at a time for each key.
type WorkspaceStore struct {
	storage   Storage
	writer    journal.Writer
	providers *provider.Host
	scheduler *SharedProviderScheduler
	keys      *keyTable

	engine    Engine
	overrides []override
	finders   map[string]Finder
	timeouts  Timeouts
	planReuse time.Duration
	log       logr.Logger
	durations *prometheus.HistogramVec
	failures  *prometheus.CounterVec
}

// NewWorkspaceStore returns a store that the caller must close. It starts no
// process until one is needed.
func NewWorkspaceStore(storage Storage, opts ...WorkspaceStoreOption) (*WorkspaceStore, error) {
	if storage == nil {
		return nil, errs.Invalidf("a store needs a Storage, such as settle.Dir")
	}
	o := newStoreOptions(opts)
	if err := o.check(); err != nil {
		return nil, err
	}
	set := &metrics.Set{Registerer: o.registerer}
	seconds := prometheus.ExponentialBuckets(0.001, 4, 12) // to 70 minutes
	s := &WorkspaceStore{
		storage: storage, keys: newKeyTable(),
		writer: journal.Writer{Storage: journalStorage{storage}, ID: rand.Text(), Grace: o.providers.Grace},
		engine: o.engine, overrides: o.overrides, finders: o.finders, timeouts: o.timeouts, planReuse: o.planReuse, log: o.providers.Log,
		durations: set.Histogram("operation_duration_seconds", "Time taken by operations, whether they succeeded or not.", seconds, "operation", "engine", "mode"),
		failures:  set.Counter("operation_failures_total", "Operations that ended with an error.", "operation", "engine"),
	}
	s.writer.Leases, _ = storage.(journal.Leases) // package managed offers these two
	s.writer.Watch, _ = storage.(journal.Watch)
	s.writer.OnLateReply = s.flush
	host := o.providers
	if host.DownloadDir != "" {
		host.Mirrors = append(host.Mirrors, host.DownloadDir)
	}
	host.UseCLI, host.DownloadTimeout = o.engine == EngineCLI, o.timeouts.Read
	host.LoginContext = s.loginContext
	if s.scheduler, host.BorrowsScheduler = o.scheduler, o.scheduler != nil; s.scheduler == nil {
		s.scheduler = NewSharedProviderScheduler(o.schedulerOptions...)
	}
	host.Scheduler, host.Redact = s.scheduler.scheduler, s.scheduler.redact
	if s.providers = provider.NewHost(host, set); set.Err != nil {
		return nil, set.Err
	}
	s.scheduler.stores.Store(s.keys, nil)
	scratch.Sweep(host.TempDir)
	return s, nil
}

// Close refuses new operations, waits for those that are running and for their
// callbacks, and stops the store's providers. It returns [ErrUnsaved] for each
// state that it held and still could not save.
func (s *WorkspaceStore) Close() error { return s.Shutdown(context.Background()) }

// Shutdown is Close, but cancels the operations that are still running when ctx
// ends. It then waits for their replies, up to the grace period, and saves those.
func (s *WorkspaceStore) Shutdown(ctx context.Context) error {
	keys := s.keys.drain(ctx)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.writer.Grace)
	defer cancel()
	var failures []error
	for _, key := range keys {
		failures = append(failures, newError(OpApply, key.name, "", s.journal(key.name, &key.journal).Close(last)))
	}
	s.providers.Close()
	s.scheduler.stores.Delete(s.keys)
	return errors.Join(failures...)
}

func (s *WorkspaceStore) journal(key string, state *journal.State) *journal.Journal {
	return &journal.Journal{Writer: s.writer, State: state, Key: key, Timeout: s.timeouts.Read}
}

// load reads a record without acquiring its key.
func (s *WorkspaceStore) load(ctx context.Context, key string) (record.Record, error) {
	if err := checkKey(key); err != nil {
		return record.Record{}, err
	}
	return s.journal(key, new(journal.State)).Load(ctx)
}

// withKey runs f on the caller's goroutine, as an operation on key that has no
// provider of its own. f's context also ends when the store is shut down.
func (s *WorkspaceStore) withKey(ctx context.Context, kind OperationType, key string, f func(context.Context, *keyHold) error) (err error) {
	if err := checkKey(key); err != nil {
		return newError(kind, "", "", err)
	}
	h, err := s.acquire(ctx, kind, key, nil)
	if err != nil {
		return newError(kind, key, "", err)
	}
	defer h.follow(ctx)()
	defer func() { s.release(h, err) }()
	return f(h.ctx, h)
}

// acquire starts an operation on key, and gives it the key's journal.
func (s *WorkspaceStore) acquire(ctx context.Context, kind OperationType, key string, secrets *redact.Secrets) (*keyHold, error) {
	h, err := s.keys.acquire(ctx, kind, key, secrets)
	if err != nil {
		return nil, err
	}
	if h.journal = s.journal(key, &h.key.journal); kind.onlyLooks() {
		h.journal.Preview = func() error { return s.keys.busy(key) }
	}
	return h, nil
}

// release ends an operation with err. If its key still has something to save, a
// timer keeps trying, in case no other operation comes by to do so.
func (s *WorkspaceStore) release(h *keyHold, err error) {
	key := h.key
	if key.journal.Release(); key.journal.HasUnsaved() && !key.flushing {
		key.flushing = true
		time.AfterFunc(flushInterval, func() { s.flush(key.name) })
	}
	s.keys.release(h, err)
}

const flushInterval = 2 * time.Second

// flush saves an unsaved result or a late reply, as soon as its key is free.
func (s *WorkspaceStore) flush(key string) {
	err := s.withKey(context.Background(), OpApply, key, func(ctx context.Context, h *keyHold) error {
		h.key.flushing = false
		if err := h.journal.Flush(ctx); err != nil {
			s.log.Error(err, "cannot save held state", "key", key)
		}
		return nil
	})
	if errors.Is(err, ErrBusy) {
		time.AfterFunc(flushInterval, func() { s.flush(key) })
	}
}
