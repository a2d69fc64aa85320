package managed

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle"
)

// ErrTooLarge means that a record does not fit in a Secret.
var ErrTooLarge = errors.New("the record is too large for a Secret")

var (
	errPaused = errors.New("the annotation " + AnnotationPaused + " is set")
	// errOutdated means that the object has changed since the pass read it.
	errOutdated = errors.New("the object has changed")
)

func is(target error) func(error) bool {
	return func(err error) bool { return errors.Is(err, target) }
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// panicError is a panic in a function of the caller's. Only the log gets its stack.
type panicError struct{ in, value string }

func (e *panicError) Error() string {
	return fmt.Sprintf("%s panicked: %s. The controller's log has the stack", e.in, e.value)
}

// recoverInto, when it is deferred, turns a panic of the named function into its error.
func recoverInto(ctx context.Context, err *error, function string) {
	if v := recover(); v != nil {
		*err = &panicError{function, fmt.Sprint(v)}
		log.FromContext(ctx).Error(*err, "recovered from a panic", "stack", string(debug.Stack()))
	}
}

// unreadableError is a [settle.ErrBadRecord] that no annotation gets past, since the
// record cannot be loaded, or is the group's own or its owner's.
type unreadableError struct {
	key   string
	cause error
}

func (e *unreadableError) Error() string { return e.cause.Error() }
func (e *unreadableError) Unwrap() error { return e.cause }

// ForeignRecordError means that the records under an object's name were not made
// for it, as after a restore from backup. Nothing is done with them until
// [AnnotationTakeOver] is set. It matches [settle.ErrBadRecord].
type ForeignRecordError struct {
	// Owner is the UID that they were made for, or empty if they do not say.
	Owner types.UID
}

func (e *ForeignRecordError) Error() string {
	if e.Owner == "" {
		return "there are records under this name that belong to no object"
	}
	return fmt.Sprintf("the records under this name belong to the object with UID %s", e.Owner)
}

func (*ForeignRecordError) Unwrap() error { return settle.ErrBadRecord }

// LostRecordError means that resources were made and their records are missing.
// Nothing is done until the records are restored or [AnnotationForget] is set.
// It matches [settle.ErrBadRecord].
type LostRecordError struct {
	// Resources are as the status last had them.
	Resources []ResourceStatus
}

func (e *LostRecordError) Error() string {
	names := make([]string, len(e.Resources))
	for i, r := range e.Resources {
		if names[i] = r.Key; r.ID != "" {
			names[i] += fmt.Sprintf(" (ID %q)", r.ID)
		}
	}
	return "records are missing for " + strings.Join(names, ", ")
}

func (*LostRecordError) Unwrap() error { return settle.ErrBadRecord }
