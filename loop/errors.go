package loop

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/cli"
)

// [settle.Retryable] tells which errors of this package may clear by themselves.
var (
	// ErrInvalid means that an argument or an option is wrong, or that a
	// [Configuration] is. Nothing was done. It is a [settle.ErrInvalid], as are the
	// errors in a module's own code.
	ErrInvalid = errorOfKinds("invalid configuration", settle.ErrInvalid)
	// ErrNotFound means that a loop has no configuration of that name.
	ErrNotFound = errorOfKinds("not found", settle.ErrNotFound)
	// ErrConflict means that the plan to approve is not the one that waits. It is a
	// [settle.ErrConflict] and, since the same digest is of no use again, a [settle.ErrRefused].
	ErrConflict = errorOfKinds("no such plan is waiting", settle.ErrConflict, settle.ErrRefused)
	// ErrBusy means that another runner, perhaps in another process, is in a
	// pass over the same configuration. Nothing was done.
	ErrBusy = errorOfKinds("another runner is at work", settle.ErrBusy)
	// ErrStopped means that the loop has stopped. It cannot be run again.
	ErrStopped = errorOfKinds("the loop has stopped", settle.ErrClosed)
)

// A kindError has its own text, and matches errors that it does not quote.
type kindError struct {
	text  string
	kinds []error
}

// errorOfKinds returns a [kindError]. It ignores the kinds that are nil.
func errorOfKinds(text string, kinds ...error) error {
	return &kindError{text, slices.DeleteFunc(kinds, func(err error) bool { return err == nil })}
}

func (e *kindError) Error() string { return e.text }

func (e *kindError) Unwrap() []error { return e.kinds }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Gate is a check that a plan must pass.
type Gate string

// The gates that block a pass. Approving the plan opens all but GateDependency,
// GateUnconfirmed and GatePolicy.
const (
	GateDependency  Gate = "dependency"
	GateUnconfirmed Gate = "unconfirmed create"
	GatePolicy      Gate = "policy"
	GateTakeover    Gate = "takeover"
	GateDeletion    Gate = "deletion guard"
	GateApproval    Gate = "approval"
	GateConvergence Gate = "convergence"
)

// BlockedError is the error of a pass that ends in [OutcomeBlocked].
type BlockedError struct {
	Gate Gate
	// Err says why. For GatePolicy it is the policy's own error, and for
	// GateUnconfirmed a [*settle.UnconfirmedCreateError].
	Err error
}

func (e *BlockedError) Error() string { return fmt.Sprintf("blocked (%s): %v", e.Gate, e.Err) }

func (e *BlockedError) Unwrap() error { return e.Err }

// Is matches [settle.ErrRefused], unless the gate opens by itself in time.
func (e *BlockedError) Is(target error) bool {
	return target == settle.ErrRefused && e.Gate != GateDependency && e.Gate != GateConvergence
}

// LockedError means that someone else holds the backend's lock on the state.
// The loop never forces a lock. The fields are empty if the backend does not
// say who that is, as pg does not.
type LockedError struct {
	// ID is what force-unlock takes.
	ID     string
	Holder string
	Since  time.Time
}

func (e *LockedError) Error() string {
	if e.ID == "" {
		return "the state is locked, and the backend does not say by whom"
	}
	return fmt.Sprintf("the state is locked by %s since %s, with lock ID %s", e.Holder, e.Since.Format(time.RFC3339), e.ID)
}

// lockTime is how the CLIs print when a lock was taken: as [time.Time.String] does.
const lockTime = "2006-01-02 15:04:05.999999999 -0700 MST"

var lockField = regexp.MustCompile(`(?m)^ +(ID|Who|Created): +(.*)$`)

// lockedError returns the lock that made the CLI fail, if any. It needs the
// detail too, since a corrupt state has the same summary.
func lockedError(failure *cli.Error, backend cli.Backend) *LockedError {
	for _, d := range failure.Diagnostics {
		_, info, found := strings.Cut(d.Detail, "Lock Info:")
		if !found || !strings.Contains(d.Summary, "acquiring") {
			continue
		}
		if backend.Type == "pg" {
			// It describes the lock that was asked for, not the one that is held.
			if strings.Contains(strings.ToLower(d.Detail), "already locked") {
				return &LockedError{}
			}
			continue
		}
		fields := map[string]string{}
		for _, match := range lockField.FindAllStringSubmatch(info, -1) {
			fields[match[1]] = match[2]
		}
		since, _ := time.Parse(lockTime, fields["Created"]) // the lock matters more than its age
		return &LockedError{ID: fields["ID"], Holder: fields["Who"], Since: since}
	}
	return nil
}

// faultAtInit matches what init says of code that it cannot load. A download that fails has
// a place in a file too, so that alone says nothing.
var faultAtInit = regexp.MustCompile(`must be valid before initialization|:\d+: (Duplicate |Unsupported (argument|block type)|Missing required argument)`)

// isModulesFault reports whether the CLI has failed on the module's own code. In a plan such
// a diagnostic has a place in a file, and unlike a provider's, no resource.
func isModulesFault(failure *cli.Error) bool {
	switch {
	case failure.Interrupted:
		return false
	case failure.Command == "init":
		return faultAtInit.MatchString(failure.Error())
	}
	return failure.Command == "plan" && slices.ContainsFunc(failure.Diagnostics, func(d tfjson.Diagnostic) bool {
		// A condition may be about the outside world.
		return d.Range != nil && d.Address == "" && !strings.Contains(d.Summary, "condition")
	})
}
