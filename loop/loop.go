package loop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/settle/settle"
)

// Loop keeps the configurations of a [Source] applied. Its methods are safe for
// concurrent use, and all but Stop may be called from its callbacks.
type Loop struct {
	shared *shared
	source Source

	// reschedule and relist wake the two goroutines of Run.
	reschedule, relist chan struct{}
	stopping, done     chan struct{}

	mu               sync.Mutex
	started, stopped bool
	listed           bool // the source has been listed at least once
	entries          map[string]*entry
	running          int
}

// New returns a loop that keeps its files in stateDir. It fails if there is no
// CLI. Whatever stateDir holds and source does not list counts as withdrawn, so
// each source needs a state directory of its own.
func New(source Source, stateDir string, opts ...Option) (*Loop, error) {
	if source == nil {
		return nil, invalid("a loop needs a Source, such as loop.Directory")
	}
	sh, err := newShared(stateDir, opts)
	if err != nil {
		return nil, err
	}
	return &Loop{
		shared: sh, source: source, entries: map[string]*entry{},
		reschedule: make(chan struct{}, 1), relist: make(chan struct{}, 1),
		stopping: make(chan struct{}), done: make(chan struct{}),
	}, nil
}

// Run makes passes until ctx ends or Stop is called. Then it interrupts those in
// progress, waits for them to save their state, and returns nil. A pass that
// fails is reported through [WithResults] and retried: it does not end the loop.
//
// A Loop runs once. It is a Runnable for controller-runtime when wrapped in
// manager.RunnableFunc(l.Run).
func (l *Loop) Run(ctx context.Context) error {
	if err := l.start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer func() {
		cancel()
		l.markStopped()
		workers.Wait()
		for _, e := range l.entries {
			l.shared.metrics.count(e.last, -1)
		}
		close(l.done)
	}()

	// Listing is apart from dispatching, so that a slow source delays no pass.
	workers.Go(func() { l.watch(ctx) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.stopping:
			return nil
		case <-l.reschedule:
		case <-time.After(l.dispatch(ctx, &workers)):
		}
	}
}

func (l *Loop) start() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.stopped:
		return ErrStopped
	case l.started:
		return errorOfKinds("the loop is already running", settle.ErrInvalid)
	}
	l.started = true
	return nil
}

func (l *Loop) markStopped() (started bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped {
		l.stopped = true
		close(l.stopping)
	}
	return l.started
}

// Stop stops the loop, and waits for Run to return. If ctx ends first, the loop
// goes on stopping. Stopping it again is no error.
func (l *Loop) Stop(ctx context.Context) error {
	if !l.markStopped() {
		return nil
	}
	select {
	case <-l.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the loop to stop: %w", ctx.Err())
	}
}

// UpdateOptions changes some options and keeps the rest. When it returns they
// hold for the schedule, for every new pass, and for the gates of a pass that is
// still planning. Plans that were held back are made again at once.
//
// It never waits for a pass. If an option is invalid nothing changes, and on a
// stopped loop it returns [ErrStopped].
func (l *Loop) UpdateOptions(ctx context.Context, opts ...Option) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return ErrStopped
	}
	s, err := l.shared.settings.Load().with(ctx, opts)
	if err != nil {
		return err
	}
	l.shared.settings.Store(s)
	for _, e := range l.entries {
		if e.heldBack() {
			e.trigger()
		}
	}
	wake(l.reschedule)
	wake(l.relist)
	return nil
}

// Trigger asks for a pass over the named configuration as soon as there is room,
// whatever its interval or back-off. If one is running, another follows it. A
// name that the source has not listed is an [ErrNotFound], except before the
// first listing.
func (l *Loop) Trigger(name string) error {
	return l.request(name, func(*entry) error { return nil })
}

// Approve is [Runner.Approve] for the named configuration, and then Trigger.
// Once the loop has made a pass over it, digest must be that of the plan which
// its latest result left unapplied. Any other is an [ErrConflict].
func (l *Loop) Approve(name, digest string) error {
	return l.request(name, func(e *entry) error {
		if e.last.Outcome != "" {
			// The record is ahead of the entry, and a caller may have read it.
			rec, _ := readRecord(l.shared.stateDir, name)
			if !rec.result().unapplied(digest) {
				return fmt.Errorf("%s: approve %q: %w", name, digest, ErrConflict)
			}
		}
		e.approvals.add(digest)
		return nil
	})
}

// Resolve is [Runner.Resolve] for the named configuration, and then Trigger.
func (l *Loop) Resolve(name string, resolution settle.Resolution) error {
	return l.request(name, func(e *entry) error { e.approvals.resolve(resolution); return nil })
}

// request triggers the named configuration, unless prepare fails.
func (l *Loop) request(name string, prepare func(*entry) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return ErrStopped
	}
	if l.listed && l.entries[name] == nil {
		return fmt.Errorf("configuration %q: %w", name, ErrNotFound)
	}
	e := l.entry(name)
	if err := prepare(e); err != nil {
		return err
	}
	e.trigger()
	wake(l.reschedule)
	return nil
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
