package settle

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tfstate"
)

// step is one effect, with what it does to the state.
type step struct {
	intent  intent
	timeout time.Duration
	effect  engine.Effect
	// before, if any, is saved with the intent.
	before func(*record)
	// after is saved with the effect's result, unless that is unconfirmed.
	after func(next *record, obj *tfstate.Object)
}

// perform saves an intent, runs the effect, and saves its result.
func (r *run) perform(s step) error {
	ctx, cancel := context.WithTimeoutCause(r.ctx, s.timeout, timeoutError{string(s.intent.Action), s.timeout})
	defer cancel()
	open := &s.intent
	open.Nonce, open.Writer, open.Started = rand.Text(), r.store.writer, time.Now().UTC().Truncate(time.Second)
	open.Deadline = open.Started.Add(s.timeout + r.store.grace + time.Second)
	if err := r.declare(open, s.before); err != nil {
		return err
	}

	r.log().Info("changing resource", "action", open.Action)
	if !time.Now().Before(open.Deadline) {
		<-ctx.Done() // this process was frozen, and its timer is about to fire
	}
	obj, err := s.effect(ctx)
	r.known.add(obj)
	failure, id := r.redact(err), r.attributes(obj).ID()
	if !errors.Is(err, engine.ErrUnconfirmed) {
		return errors.Join(failure, r.commit(open, id, func(next *record) {
			next.meta.Intent = nil
			s.after(next, obj)
		}))
	}

	if open.Action == ActionCreate && !open.Absent.isSet() && !open.Repeatable {
		failure = &UnconfirmedCreateError{Intent: open.Nonce, Started: open.Started, Err: failure}
	}
	if errors.Is(err, engine.ErrAbandoned) {
		abandoned := *open
		abandoned.Abandoned, abandoned.Deadline = true, time.Now().UTC().Add(s.timeout)
		return errors.Join(failure, r.commit(open, id, func(next *record) { next.meta.Intent = &abandoned }))
	}
	return failure
}

// declare saves an intent. That is also what fences off a writer whose record is
// out of date.
func (r *run) declare(open *intent, before func(*record)) error {
	if err := errors.Join(context.Cause(r.ctx), r.lock()); err != nil {
		return err
	}
	next, stored, err := r.draft(func(next *record) {
		if next.meta.Intent = open; before != nil {
			before(next)
		}
		r.keepMarks(next)
	})
	if err != nil {
		return err
	}
	if next.version, err = r.put(*stored); err == nil {
		r.accept(next, *stored)
	} else if !errors.Is(err, ErrConflict) {
		undo := Record{State: r.stored.State, Metadata: r.stored.Metadata}
		if !r.slot.record.exists() || undo.Metadata == nil {
			next.meta.Intent = nil
			undo.Metadata, _ = next.meta.encode() // it did a moment ago
		}
		if undo.State == nil {
			undo.State = stored.State
		}
		r.slot.held = &heldSave{stored: undo, nonce: open.Nonce, before: stored.State, withdrawal: true}
	}
	return err
}

// finishCreate records what a create made. If that is nothing, the object that
// it was to replace is the current one again.
func (in *intent) finishCreate(next *record, obj *tfstate.Object, imported bool) {
	i := slices.IndexFunc(next.state.Deposed, func(o *tfstate.Object) bool { return o.Deposed == in.Deposed })
	switch {
	case obj == nil && i >= 0:
		next.restore(next.state.Deposed[i])
	case obj == nil:
	case in.Deposed != "" && i < 0:
		// obj is the old one: it was restored, and only the state was saved.
	default:
		next.hold(obj, imported)
		next.meta.Rotation, next.meta.Foreseen = in.Rotation, in.Absent.isSet()
	}
}
