package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/timeout"
)

// Step is one effect on an object.
type Step struct {
	// Intent says what is done. Perform adds by whom, and when.
	Intent record.Intent
	// Subject is as [record.Record.Begin] has it.
	Subject *tfstate.Object
	Timeout time.Duration
	Effect  engine.Effect
	// Identify returns an object's ID as it may be shown, for the person who must
	// look after the object if its result cannot be saved.
	Identify func(*tfstate.Object) string
}

// Perform saves an intent, runs the effect, and saves its result. If the outcome
// is in doubt, the intent stays open in [Journal.Record].
func (j *Journal) Perform(ctx context.Context, step Step) error {
	if err := j.holdLease(ctx); err != nil {
		return err
	}
	effectCtx, cancel := timeout.With(ctx, string(step.Intent.Action), step.Timeout)
	defer cancel()
	intent := step.Intent
	intent.Nonce, intent.Writer, intent.Started = rand.Text(), j.ID, Now().Truncate(time.Second)
	intent.Deadline = intent.Started.Add(step.Timeout + j.Grace + time.Second)
	if j.hold != nil {
		intent.Lease = j.hold.Name()
	}
	if err := j.saveIntent(ctx, j.record.Begin(intent, step.Subject)); err != nil {
		return err
	}
	if !time.Now().Before(intent.Deadline) {
		<-effectCtx.Done() // this process was frozen, and its timer is about to fire
	}

	obj, failure := underLease(effectCtx, j.hold, cancel, step.Effect)
	cutOff := effectCtx.Err() != nil
	switch {
	case errors.Is(failure, engine.ErrAbandoned):
		intent = *j.record.Meta.Intent
		intent.Abandoned, intent.Deadline = true, time.Now().UTC().Add(step.Timeout)
		ended := j.holdFor(intent)
		if late, ok := errors.AsType[*engine.LateError](failure); ok {
			j.awaitLateReply(late.Wait, step, intent, ended)
		}
		return errors.Join(failure, j.saveResult(ctx, j.record.WithIntent(intent), step.Identify(obj)))
	case errors.Is(failure, engine.ErrUnconfirmed):
		return failure
	}
	return errors.Join(failure, j.saveReply(ctx, step, obj, failure, cutOff))
}

// Now returns the time as a record has it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// saveReply saves what an effect whose outcome is known has returned.
func (j *Journal) saveReply(ctx context.Context, step Step, obj *tfstate.Object, failure error, cutOff bool) error {
	next := j.record.Withdraw()
	if !errors.Is(failure, engine.ErrNotSent) {
		next = j.record.Finish(step.Subject, record.Result{Object: obj, Failed: failure != nil, CutOff: cutOff, At: Now()})
	}
	return j.saveResult(ctx, next, step.Identify(obj))
}

// saveIntent makes the first write of an effect, and arranges to undo it if the
// storage cannot say whether it happened.
func (j *Journal) saveIntent(ctx context.Context, next record.Record) error {
	if err := errors.Join(context.Cause(ctx), j.takeLock(ctx)); err != nil {
		return err
	}
	if err := j.ReadThrough(ctx); err != nil {
		return err
	}
	d, err := j.draft(next)
	if err != nil {
		return err
	}
	if err = j.write(ctx, d); err != nil {
		// Even a conflict may be with this very save, if the storage sent it twice.
		j.unsaved = j.undoIntent(d)
		_ = j.Flush(context.WithoutCancel(ctx)) // if that fails too, it is tried again later
	}
	return err
}
