package settle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/redact"
)

// OperationType says what an operation does.
type OperationType string

// The types of operation.
const (
	OpRefresh   OperationType = "refresh"
	OpPlan      OperationType = "plan"
	OpApply     OperationType = "apply"
	OpDestroy   OperationType = "destroy"
	OpImport    OperationType = "import"
	OpReconcile OperationType = "reconcile"
	OpPreview   OperationType = "preview"
	OpConverge  OperationType = "converge"
	OpRemove    OperationType = "remove"
	OpRead      OperationType = "read"
	OpValidate  OperationType = "validate"
	OpOpen      OperationType = "open"
)

// onlyLooks reports whether operations of this type write nothing, not even what
// they have read.
func (t OperationType) onlyLooks() bool {
	return t == OpPreview || t == OpRead || t == OpValidate || t == OpOpen
}

// Operation is one thing that a workspace is doing or has done. It is safe for
// concurrent use. A nil or zero Operation is idle: neither running nor ended.
type Operation struct {
	kind  OperationType
	start time.Time
	// cancel is dropped at the end, since it keeps the caller's context alive.
	cancel atomic.Pointer[context.CancelCauseFunc]

	done chan struct{}
	end  time.Time // these two are set before done is closed
	err  error
}

// startOperation returns a running operation, and its context, which has the values
// of ctx and outlives it.
func startOperation(ctx context.Context, kind OperationType) (*Operation, context.Context) {
	o := &Operation{kind: kind, start: time.Now(), done: make(chan struct{})}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	o.cancel.Store(&cancel)
	return o, ctx
}

func (o *Operation) cancelWith(cause error) {
	if cancel := o.cancel.Load(); cancel != nil {
		(*cancel)(cause)
	}
}

func (o *Operation) finish(err error) {
	o.cancelWith(nil)
	o.cancel.Store(nil)
	o.end, o.err = time.Now(), err
	close(o.done)
}

// CallbackFn is told how an operation in the background ended. It runs exactly
// once, after the workspace is free again, with a context that is live even if
// the operation was cancelled. Its error or panic is logged.
//
// It must not close the store, which waits for it.
type CallbackFn func(ctx context.Context, err error) error

// Type returns what the operation does, or "" if it is idle.
func (o *Operation) Type() OperationType {
	if o == nil {
		return ""
	}
	return o.kind
}

// IsRunning reports whether the operation has started and not ended.
func (o *Operation) IsRunning() bool { return o.Type() != "" && !o.IsEnded() }

// IsEnded reports whether the operation has ended, well or badly.
func (o *Operation) IsEnded() bool {
	if o == nil {
		return false
	}
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// StartTime returns when the operation started, or the zero time.
func (o *Operation) StartTime() time.Time {
	if o == nil {
		return time.Time{}
	}
	return o.start
}

// EndTime returns when the operation ended, or the zero time.
func (o *Operation) EndTime() time.Time {
	if !o.IsEnded() {
		return time.Time{}
	}
	return o.end
}

// Err returns the error with which the operation ended, or nil.
func (o *Operation) Err() error {
	if !o.IsEnded() {
		return nil
	}
	return o.err
}

// Cancel asks the operation to stop, and returns at once. The operation ends
// when the provider's reply has been saved, or the grace period is over.
func (o *Operation) Cancel() {
	if o.IsRunning() {
		o.cancelWith(context.Canceled)
	}
}

// Wait returns the operation's error once it is no longer running. If ctx ends
// first it returns that error, and the operation goes on.
func (o *Operation) Wait(ctx context.Context) error {
	if o.IsRunning() {
		select {
		case <-o.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return o.Err()
}

const callbackTimeout = time.Minute

// execution runs one operation of a workspace, from acquiring its key to its
// callback. It decides which goroutine does the work, and knows nothing of what
// the work is.
//
// It goes from [Workspace.begin] through an [operationFunc] to [execution.end]. The function
// runs on the caller's goroutine, from [Workspace.run] or [Workspace.runChange], until it calls
// [execution.carryOut]. It has a goroutine of its own throughout under [WithAsync], from
// [execution.runPatiently], and from [Workspace.start].
type execution struct {
	*keyHold
	workspace *Workspace
	task      *task
	// releaseInputs lets go of the ephemeral resources whose values the operation has.
	releaseInputs func()
	// handedOver means that another goroutine will end the operation.
	handedOver bool
	// caller is the context of a caller who waits, or nil.
	caller context.Context
	// unfollow keeps the end of caller from cancelling the operation.
	unfollow func() bool
	// checkOver is set by whichever comes first under WithAsync: the end of the check,
	// or the end of the caller's patience with it.
	checkOver bool
	checking  sync.Mutex
}

// An operationFunc is the whole of one kind of operation. It runs its changes
// through [execution.carryOut].
type operationFunc func(context.Context, *execution) (Outcome, error)

func (w *Workspace) begin(ctx context.Context, kind OperationType) (*execution, error) {
	releaseInputs, err := provider.KeepOpen(w.origins(kind))
	if err != nil {
		return nil, err
	}
	h, err := w.store.acquire(ctx, kind, w.desired.Key, redact.NewSecrets(w.setup, w.desired.parameters()...))
	if err != nil {
		releaseInputs()
		return nil, err
	}
	return &execution{keyHold: h, workspace: w, task: newTask(w, h), releaseInputs: releaseInputs}, nil
}

// run runs an operation on the caller's goroutine, since most checks end there.
func (w *Workspace) run(ctx context.Context, kind OperationType, f operationFunc) (Outcome, error) {
	e, err := w.begin(ctx, kind)
	if err != nil {
		return w.noOutcome().withErr(w.fail(kind, err))
	}
	e.caller, e.unfollow = ctx, e.follow(ctx)
	return e.run(f)
}

func (e *execution) run(f operationFunc) (Outcome, error) {
	defer e.unfollow()
	outcome, err := e.guard(func() (Outcome, error) { return f(e.ctx, e) })
	if e.handedOver {
		return outcome.withErr(err)
	}
	if e.key.lastCheck = 0; err == nil || errors.Is(err, ErrPending) {
		e.key.lastCheck = time.Since(e.op.start)
	}
	return e.end(outcome, err)
}

// runChange is run for an operation that may change the object. Under [WithAsync] it
// first returns, once, how earlier work failed in the background. A caller that
// retries on error then backs off, and does not apply again at full speed.
func (w *Workspace) runChange(ctx context.Context, kind OperationType, f operationFunc) (Outcome, error) {
	e, err := w.begin(ctx, kind)
	if err != nil {
		return w.noOutcome().withErr(w.fail(kind, w.options.orPending(err)))
	}
	failure, failed := errors.AsType[*Error](w.store.keys.takeUnreported(e.key))
	if failed && w.options.async != nil {
		return e.end(w.noOutcome(), failure.Err)
	}
	e.caller, e.unfollow = ctx, e.follow(ctx)
	if w.options.async != nil {
		return e.runPatiently(f)
	}
	return e.run(f)
}

// inspect is run for an operation that changes no object and has no outcome.
func (w *Workspace) inspect(ctx context.Context, kind OperationType, f func(context.Context, *task) error) error {
	_, err := w.run(ctx, kind, func(ctx context.Context, e *execution) (Outcome, error) { return Outcome{}, f(ctx, e.task) })
	return err
}

// start runs a whole operation in the background.
func (w *Workspace) start(ctx context.Context, kind OperationType, f operationFunc, callback CallbackFn) (*Operation, error) {
	e, err := w.begin(ctx, kind)
	if err != nil {
		return nil, w.fail(kind, err)
	}
	e.task.limitsWait = 0
	w.store.keys.publish(e.keyHold, &background{callback: guardCallback(e.ctx, callback, e.secrets, e.task.log)})
	go func() {
		_, _ = e.end(e.guard(func() (Outcome, error) { return f(e.ctx, e) })) // the Operation has the error
	}()
	return e.op, nil
}

// carryOut runs the part of an operation that changes the object. For a caller
// who waits, it does so on another goroutine, so that the caller can leave while
// a reply is awaited. A caller who leaves gets the outcome that was planned.
func (e *execution) carryOut(planned Outcome, work func() (Outcome, error)) (Outcome, error) {
	if e.caller == nil {
		return work()
	}
	w, done := e.workspace, make(chan Outcome, 1)
	e.handedOver = true
	w.store.keys.publish(e.keyHold, nil)
	go func() {
		outcome, _ := e.end(e.guard(work))
		done <- outcome
	}()

	var patience <-chan time.Time
	if w.options.async != nil {
		patience = time.After(w.options.async.wait)
	}
	select {
	case <-e.op.done:
	case <-e.caller.Done():
		e.op.cancelWith(context.Cause(e.caller))
		return planned, w.fail(e.op.kind, e.caller.Err())
	case <-patience:
		if e.leave() {
			return planned, w.fail(e.op.kind, ErrPending)
		}
	}
	outcome := <-done
	return outcome, outcome.Err
}

// leave sends the operation to the background under [WithAsync], unless it has ended.
func (e *execution) leave() bool {
	w := e.workspace
	return w.store.keys.publish(e.keyHold, &background{callback: guardCallback(e.ctx, w.options.async.callback, e.secrets, e.task.log), report: true})
}

// leastPatience keeps the start of an ordinary provider from making a call pending.
const leastPatience = 3 * time.Second

// checkPatience is how long a caller waits for a check, given how long the last one
// took if that outlasted its caller. An API that is slow is then waited for, and one
// that has hung is not.
func (o *asyncOption) checkPatience(last time.Duration) time.Duration {
	return max(o.wait, leastPatience, 2*last)
}

// runPatiently is [execution.run] under [WithAsync]. The check gets a goroutine too,
// so that the caller can leave while it waits for a process or a read.
func (e *execution) runPatiently(f operationFunc) (Outcome, error) {
	w, done := e.workspace, make(chan Outcome, 1)
	patience := w.options.async.checkPatience(e.key.lastCheck)
	if w.setup.Limits != (provider.Limits{}) {
		patience += e.task.limitsWait // the wait within the limits has an error of its own
	}
	go func() {
		outcome, _ := e.run(f)
		done <- outcome
	}()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case outcome := <-done:
		return outcome, outcome.Err
	case <-timer.C:
	}
	if e.giveUpOnCheck() {
		return w.noOutcome().withErr(w.fail(e.op.kind, ErrPending))
	}
	outcome := <-done
	return outcome, outcome.Err
}

// giveUpOnCheck sends the operation to the background, unless its check is over.
func (e *execution) giveUpOnCheck() bool {
	e.checking.Lock()
	defer e.checking.Unlock()
	if e.checkOver || !e.leave() {
		return false
	}
	e.unfollow()
	e.checkOver = true
	return true
}

// endCheck comes between looking and changing. It returns [ErrPending] if the caller
// has left, since a gate is asked, and a change begun, only while a call is running.
func (e *execution) endCheck() error {
	e.checking.Lock()
	defer e.checking.Unlock()
	if e.checkOver {
		return fmt.Errorf("%w: the check has found a change to make, which the next call will begin", ErrPending)
	}
	e.checkOver = true
	return nil
}

// guard turns a panic into an error, so that the key is released.
func (e *execution) guard(f func() (Outcome, error)) (outcome Outcome, err error) {
	outcome = e.workspace.noOutcome()
	defer recoverInto(&err, e.secrets)
	return f()
}

func recoverInto(err *error, secrets redact.Source) {
	if v := recover(); v != nil {
		*err = redact.Error(fmt.Errorf("panic: %v\n%s", v, debug.Stack()), secrets)
	}
}

// guardCallback gives a callback its context, and logs its error or its panic.
func guardCallback(ctx context.Context, callback CallbackFn, secrets *redact.Secrets, log logr.Logger) func(error) {
	if callback == nil {
		return nil
	}
	call := func(result error) (err error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callbackTimeout)
		defer cancel()
		defer recoverInto(&err, secrets)
		return callback(ctx, result)
	}
	return func(result error) {
		if err := call(result); err != nil {
			log.Error(redact.Error(err, secrets), "callback failed")
		}
	}
}

// end releases the provider and the key, and returns the result as the caller sees it.
func (e *execution) end(outcome Outcome, err error) (Outcome, error) {
	outcome.Warnings = append(outcome.Warnings, e.task.close()...)
	e.releaseInputs()
	outcome.Duplicates = e.task.searcher.Duplicates()
	err = e.workspace.fail(e.op.kind, err)

	s, mode := e.workspace.store, "sync"
	if e.background.Load() != nil {
		mode = "async"
	}
	s.durations.WithLabelValues(string(e.op.kind), string(s.engine), mode).Observe(time.Since(e.op.start).Seconds())
	if err != nil && !errors.Is(err, ErrPending) && !errors.Is(err, errMoveIsDue) && !errors.Is(err, errPlanGrew) {
		s.failures.WithLabelValues(string(e.op.kind), string(s.engine)).Inc()
	}
	s.release(e.keyHold, err)
	return outcome.withErr(err)
}
