package settle

import (
	"context"
	"time"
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
)

// Operation is one thing that a workspace is doing or has done. It is safe for
// concurrent use. A nil or zero Operation is idle: neither running nor ended.
type Operation struct {
	kind   OperationType
	start  time.Time
	cancel context.CancelCauseFunc

	done chan struct{}
	end  time.Time // these two are set before done is closed
	err  error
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
		o.cancel(context.Canceled)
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
