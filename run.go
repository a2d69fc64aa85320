package settle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
)

const callbackTimeout = time.Minute

// run is one operation on a workspace. It belongs to one goroutine at a time.
type run struct {
	*claim
	w *Workspace

	// stored is the slot's record as it is in storage.
	stored Record
	known  secrets

	// connect sets these.
	engine  engine.Engine
	schemas *plugin.Schemas
	schema  *schema.Resource
	lease   *InUse // only for the native engine
	config  func() (*engine.Config, error)
	cleanup []func()

	// detached means that nobody waits for any part of the operation.
	detached bool
	outcome  Outcome
	imported bool
	// vacant is where the object of a create will be, if that is known, and is
	// known to have nothing in it by then.
	vacant locator

	// The store's lock guards these.
	async    bool
	report   bool // a failure is kept for the next call
	callback CallbackFn
}

func (w *Workspace) begin(ctx context.Context, kind OperationType, pending bool) (*run, error) {
	c, err := w.store.claim(ctx, w.desired.Key, kind, pending)
	if err != nil {
		return nil, w.fail(kind, err)
	}
	c.timeouts = w.desired.Timeouts.or(c.timeouts)
	r := &run{claim: c, w: w}
	r.known.binding, r.known.masks.desired = w.binding, w.desired
	r.outcome = noOutcome(w.desired.Key, w.desired.Type)
	c.secrets.Store(&r.known)
	return r, nil
}

func (w *Workspace) fail(kind OperationType, err error) error {
	return newError(kind, w.desired.Key, w.desired.Type, err)
}

func newError(kind OperationType, key, resourceType string, err error) error {
	if err == nil {
		return nil
	}
	// Whatever might hold a secret has been redacted where it came in.
	return &Error{Op: kind, Key: key, Type: resourceType, Diagnostics: diagnose(err, new(redact.Set)), Err: err}
}

func (r *run) log() logr.Logger {
	return r.store.host.log.WithValues("key", r.w.desired.Key, "type", r.w.desired.Type)
}

func (r *run) redact(err error) error { return redactError(err, r.known.set) }

// guard turns a panic into an error, so that the workspace is released.
func (r *run) guard(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = r.redact(fmt.Errorf("panic: %v\n%s", v, debug.Stack()))
		}
	}()
	return f()
}

// end releases the workspace, calls the callback if there is one, and returns
// the operation's error.
func (r *run) end(err error) error {
	if r.engine != nil {
		if warnings := r.engine.Warnings(); len(warnings) > 0 {
			r.outcome.Warnings = slices.Compact(diagnose(warnings, r.known.set()))
			r.log().V(1).Info("provider warned", "warnings", r.outcome.Warnings)
		}
	}
	for _, undo := range slices.Backward(r.cleanup) {
		undo()
	}
	err = r.w.fail(r.op.kind, err)

	s, callback := r.store, CallbackFn(nil)
	r.release(err, func() {
		mode := "sync"
		if r.async {
			mode = "async"
		}
		s.host.metrics.duration.WithLabelValues(string(r.op.kind), string(s.engine), mode).Observe(r.op.end.Sub(r.op.start).Seconds())
		if err != nil {
			s.host.metrics.failures.WithLabelValues(string(r.op.kind), string(s.engine)).Inc()
		}
		if r.report {
			r.slot.unreported = err
		}
		if callback = r.callback; callback != nil {
			s.running.Add(1)
		}
	})
	if callback != nil {
		defer s.running.Done()
		r.call(callback, err)
	}
	return err
}

func (r *run) call(callback CallbackFn, result error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), callbackTimeout)
	defer cancel()
	if err := r.guard(func() error { return callback(ctx, result) }); err != nil {
		r.log().Error(r.redact(err), "callback failed")
	}
}

// inline runs an operation that changes no object on the caller's goroutine.
func (w *Workspace) inline(ctx context.Context, kind OperationType, f func(*run) error) (*run, error) {
	r, err := w.begin(ctx, kind, false)
	if err != nil {
		return nil, err
	}
	defer r.follow(ctx)()
	return r, r.end(r.guard(func() error { return f(r) }))
}

// decision looks at the world, and returns the work that is due, or nil.
type decision func(*run) (work func() error, err error)

// background runs a whole operation on a goroutine of its own.
func (w *Workspace) background(ctx context.Context, kind OperationType, decide decision, callback CallbackFn) (*Operation, error) {
	r, err := w.begin(ctx, kind, false)
	if err != nil {
		return nil, err
	}
	r.detached = true
	r.publish(func() { r.async, r.callback = true, callback })
	go r.finish(func() error {
		work, err := decide(r)
		if err != nil || work == nil {
			return err
		}
		return work()
	})
	return r.op, nil
}

// finish ends the operation with f's error, which is then the Operation's.
func (r *run) finish(f func() error) { _ = r.end(r.guard(f)) }

// publish makes the operation the workspace's last, and runs f under the
// store's lock, unless the operation has ended.
func (r *run) publish(f func()) (running bool) {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.op.IsEnded() {
		return false
	}
	r.slot.last = r.op
	f()
	return true
}

// foreground decides on the caller's goroutine, since most checks end there. The
// work gets its own, so that the caller can leave while a reply is awaited.
func (w *Workspace) foreground(ctx context.Context, kind OperationType, decide decision) (Outcome, error) {
	async := w.options.async
	r, err := w.begin(ctx, kind, async != nil)
	if err != nil {
		return noOutcome(w.desired.Key, w.desired.Type).with(err)
	}
	stop := r.follow(ctx)
	defer stop()
	var work func() error
	err = r.guard(func() (err error) {
		if err = r.takeUnreported(); err == nil {
			work, err = decide(r)
		}
		return err
	})
	if err != nil || work == nil {
		err = r.end(err)
		return r.outcome.with(err)
	}

	planned := r.outcome
	r.publish(func() {})
	go r.finish(work)
	var patience <-chan time.Time
	if async != nil {
		patience = time.After(async.wait)
	}
	select {
	case <-r.op.done:
	case <-ctx.Done():
		r.op.cancel(context.Cause(ctx))
		return planned.with(w.fail(kind, ctx.Err()))
	case <-patience:
		if r.publish(func() { r.async, r.report, r.callback = true, true, async.callback }) {
			return planned.with(w.fail(kind, ErrPending))
		}
	}
	return r.outcome.with(r.op.err)
}

// takeUnreported returns, once, how background work failed. A caller that
// retries on error then backs off, and does not apply again at full speed.
func (r *run) takeUnreported() error {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	failure, _ := errors.AsType[*Error](r.slot.unreported)
	if r.slot.unreported = nil; failure == nil || r.w.options.async == nil {
		return nil
	}
	return failure.Err
}

// attributes returns obj's attributes, which are decoded when first used.
func (r *run) attributes(obj *tfstate.Object) Attributes {
	if obj == nil {
		return Attributes{}
	}
	m := r.masks()
	return Attributes{sync.OnceValue(func() Value { return m.decode(obj) })}
}
