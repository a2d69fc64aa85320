package settle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/refresh"
	"github.com/settle/settle/internal/tfconfig"
)

const maxKeyBytes = 1024

func checkKey(key string) error {
	if key == "" || len(key) > maxKeyBytes || !utf8.ValidString(key) {
		return errs.Invalidf("a Key must be 1 to %d bytes of UTF-8", maxKeyBytes)
	}
	return nil
}

// keyTable lets one operation at a time hold each key of a store, and keeps what
// one operation on a key leaves for the next.
type keyTable struct {
	mu     sync.Mutex
	closed bool
	keys   map[string]*keyState
	holds  map[*keyHold]struct{}
	// active counts the holds, each until its callback has returned.
	active sync.WaitGroup
}

// keyState is what a store keeps of one key between operations.
type keyState struct {
	name string

	// The table's lock guards these.
	running *Operation
	last    *Operation // the latest that set out to change the object
	// unreported is the failure of work that WithAsync sent to the background.
	unreported error

	// These belong to the operation that holds the key.
	journal     journal.State
	flushing    bool // a timer is set to flush the journal
	lastRead    refresh.LastRead
	memo        native.Memo
	quietPlan   provider.QuietPlan
	configCache tfconfig.Cache
	repeats     repeats
	// lastCheck is how long the last check took, unless it failed.
	lastCheck time.Duration
	slowReads slowReads // a group's
}

// keyHold is one running operation's hold on a key.
type keyHold struct {
	op      *Operation
	key     *keyState
	journal *journal.Journal
	// ctx has the caller's values, and ends when the operation is cancelled.
	ctx context.Context
	// secrets is nil for an operation that has no provider.
	secrets *redact.Secrets

	// background is set once no caller waits for the operation. It is written
	// under the table's lock.
	background atomic.Pointer[background]
}

// background says who is told how an operation in the background has ended.
type background struct {
	// callback may be nil.
	callback func(error)
	// report keeps a failure for the next call.
	report bool
}

// follow cancels the operation when ctx ends, until stop is called.
func (h *keyHold) follow(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { h.op.cancelWith(context.Cause(ctx)) })
}

func newKeyTable() *keyTable {
	return &keyTable{keys: map[string]*keyState{}, holds: map[*keyHold]struct{}{}}
}

// acquire starts an operation on a key. One that only looks gets a state of its
// own, so that it neither waits for others nor leaves anything for them.
func (t *keyTable) acquire(ctx context.Context, kind OperationType, name string, secrets *redact.Secrets) (*keyHold, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := t.keys[name]
	switch {
	case t.closed:
		return nil, fmt.Errorf("the store is %w", ErrClosed)
	case kind.onlyLooks():
		key = &keyState{name: name}
	case key == nil:
		key = &keyState{name: name}
		t.keys[name] = key
	case key.running != nil:
		return nil, key.busy()
	}
	h := &keyHold{key: key, secrets: secrets}
	h.op, h.ctx = startOperation(ctx, kind)
	key.running, t.holds[h] = h.op, struct{}{}
	t.active.Add(1)
	return h, nil
}

// release ends the operation with err, frees its key, and then calls its callback.
func (t *keyTable) release(h *keyHold, err error) {
	defer t.active.Done()
	t.mu.Lock()
	key, background := h.key, h.background.Load()
	switch {
	case background != nil && background.report && !errors.Is(err, ErrPending):
		key.unreported = err
	case h.op.kind == OpRemove && err == nil && key.journal.IsEmpty():
		key.last, key.unreported = nil, nil
		key.slowReads.forget()
	}
	key.running = nil
	delete(t.holds, h)
	if t.keys[key.name] == key && key.journal.IsEmpty() && key.last == nil && key.unreported == nil && key.slowReads.isEmpty() {
		delete(t.keys, key.name)
	}
	h.op.finish(err)
	t.mu.Unlock()

	if background != nil && background.callback != nil {
		background.callback(err)
	}
}

// publish makes the operation its key's last one, and if to is set, sends it to
// the background. It does nothing if the operation has ended.
func (t *keyTable) publish(h *keyHold, to *background) (running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.op.IsEnded() {
		return false
	}
	h.key.last = h.op
	h.background.Store(to)
	return true
}

// last returns the operation that was last published for a key, or an idle one.
func (t *keyTable) last(name string) *Operation {
	t.mu.Lock()
	defer t.mu.Unlock()
	if key := t.keys[name]; key != nil && key.last != nil {
		return key.last
	}
	return &Operation{}
}

// lastRecord returns a key's record as its last operation left it. That is the zero
// value if there was none, or if one is running.
func (t *keyTable) lastRecord(name string) record.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	if key := t.keys[name]; key != nil && key.running == nil {
		return key.journal.Record()
	}
	return record.Record{}
}

// takeUnreported returns, once, how work in the background failed.
func (t *keyTable) takeUnreported(key *keyState) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := key.unreported
	key.unreported = nil
	return err
}

// busy returns a [*busyError] if an operation holds the key.
func (t *keyTable) busy(name string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keys[name].busy()
}

func (k *keyState) busy() error {
	if k == nil || k.running == nil {
		return nil
	}
	return &busyError{op: k.running, changing: k.running == k.last}
}

// busyError is the [ErrBusy] of a key that an operation of this store holds.
type busyError struct {
	op       *Operation
	changing bool
}

func (e *busyError) Error() string {
	return fmt.Sprintf("%v: %s has been running since %s", ErrBusy, e.op.kind, e.op.start.Format(time.RFC3339))
}

func (e *busyError) Unwrap() error { return ErrBusy }

// orPending returns err, unless a caller under [WithAsync] has found its key busy
// with a change, which is no fault.
func (o *workspaceOptions) orPending(err error) error {
	if busy, ok := errors.AsType[*busyError](err); ok && busy.changing && o.async != nil {
		return ErrPending
	}
	return err
}

func (t *keyTable) running() []*keyHold {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.holds))
}

// AddTo adds the secrets of every running operation to set.
func (t *keyTable) AddTo(set *redact.Set) {
	for _, h := range t.running() {
		if h.secrets != nil {
			h.secrets.AddTo(set)
		}
	}
}

func (t *keyTable) redact(text string) string { return redact.Collect(t).Redact(text) }

// drain refuses new operations, and waits for the running ones, which it cancels
// when ctx ends. It hands over the keys that are left.
func (t *keyTable) drain(ctx context.Context) map[string]*keyState {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	defer context.AfterFunc(ctx, func() {
		for _, h := range t.running() {
			h.op.Cancel()
		}
	})()
	t.active.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	keys := t.keys
	t.keys = map[string]*keyState{}
	return keys
}
