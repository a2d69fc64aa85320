package settle

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/settle/settle/internal/native"
)

const maxKeyBytes = 1024

// slot is what a store keeps of one key between operations.
type slot struct {
	key string

	// The store's lock guards these.
	running *Operation
	last    *Operation // the latest that set out to change the object
	// unreported is the failure of work that WithAsync sent to the background.
	unreported error

	// These belong to whoever has claimed the slot.
	record   *record
	view     view
	memo     native.Memo
	summary  summary
	repeated repetition
	lock     io.Closer // taken before the first write
	held     *heldSave
}

// claim is one operation's hold on a slot.
type claim struct {
	store *WorkspaceStore
	slot  *slot
	op    *Operation
	// ctx has the caller's values, and ends when the operation is cancelled.
	ctx context.Context
	// preview means that the slot is a private one, and that nothing is written.
	preview  bool
	timeouts Timeouts
	// secrets is set by an operation that has any.
	secrets atomic.Pointer[secrets]
}

func checkKey(key string) error {
	if key == "" || len(key) > maxKeyBytes || !utf8.ValidString(key) {
		return invalid(fmt.Errorf("a Key must be 1 to %d bytes of UTF-8", maxKeyBytes))
	}
	return nil
}

// claim starts an operation on key. One that only looks gets a slot of its own,
// so that it neither waits for others nor leaves anything for them.
func (s *WorkspaceStore) claim(ctx context.Context, key string, kind OperationType, pending bool) (*claim, error) {
	preview := kind == OpPreview || kind == OpRead || kind == OpValidate
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.slots[key]
	switch {
	case s.closed:
		return nil, fmt.Errorf("the store is %w", ErrClosed)
	case preview:
		held = &slot{key: key}
	case held == nil:
		held = &slot{key: key}
		s.slots[key] = held
	case held.running != nil:
		return nil, held.busy(pending)
	}
	c := &claim{
		store: s, slot: held, preview: preview, timeouts: s.timeouts,
		op: &Operation{kind: kind, start: time.Now(), done: make(chan struct{})},
	}
	c.ctx, c.op.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	held.running, s.claims[c] = c.op, struct{}{}
	s.running.Add(1)
	return c, nil
}

// busy says why the slot cannot be claimed. With pending set, a change that is
// under way is no fault.
func (s *slot) busy(pending bool) error {
	switch {
	case s == nil || s.running == nil:
		return nil
	case pending && s.running == s.last:
		return ErrPending
	}
	return fmt.Errorf("%w: %s has been running since %s", ErrBusy, s.running.kind, s.running.start.Format(time.RFC3339))
}

func (s *WorkspaceStore) busy(key string, pending bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots[key].busy(pending)
}

// follow cancels the operation when ctx ends, until stop is called.
func (c *claim) follow(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { c.op.cancel(context.Cause(ctx)) })
}

// release ends the operation with err. also, if any, runs under the store's lock
// before anyone can see that it has ended.
func (c *claim) release(err error, also func()) {
	s, slot := c.store, c.slot
	if slot.held == nil {
		slot.unlock()
	} else if !slot.held.retrying {
		slot.held.retrying = true
		s.saveLater(slot)
	}
	c.op.cancel(nil)
	c.op.end, c.op.err = time.Now(), err

	s.mu.Lock()
	if also != nil {
		also()
	}
	slot.running = nil
	delete(s.claims, c)
	if s.slots[slot.key] == slot && slot.isVacant() {
		delete(s.slots, slot.key)
	}
	close(c.op.done)
	s.mu.Unlock()
	s.running.Done()
}

func (s *slot) isVacant() bool {
	return (s.record == nil || !s.record.exists()) && s.held == nil && s.last == nil && s.unreported == nil
}

func (s *slot) unlock() {
	if s.lock != nil {
		_ = s.lock.Close() // nothing could be done about it, and it ends with the process
		s.lock = nil
	}
}

func (s *WorkspaceStore) runningClaims() []*claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.claims))
}
