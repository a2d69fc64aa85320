package loop

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/settle/settle/internal/cli"
)

var (
	// ErrBusy means that another runner, perhaps in another process, is in a
	// pass over the same configuration. Nothing was done.
	ErrBusy = errors.New("another runner is at work")
	// ErrStopped means that the loop has stopped. It cannot be run again.
	ErrStopped = errors.New("the loop has stopped")
)

// Gate is a check that a plan must pass.
type Gate string

// The gates that block a plan. Approving it opens all but the first.
const (
	PolicyGate      Gate = "policy"
	DeletionGate    Gate = "deletion guard"
	ApprovalGate    Gate = "approval"
	ConvergenceGate Gate = "convergence"
)

// BlockedError is the error of a [Blocked] pass.
type BlockedError struct {
	Gate Gate
	// Reason is the policy's own error, for PolicyGate.
	Reason error
}

func (e *BlockedError) Error() string { return fmt.Sprintf("blocked (%s): %v", e.Gate, e.Reason) }

func (e *BlockedError) Unwrap() error { return e.Reason }

// LockedError means that someone else holds the backend's lock on the state.
// The loop never forces a lock. The fields are empty if the backend does not
// say who that is, as pg does not.
type LockedError struct {
	// ID is what force-unlock takes.
	ID     string
	Holder string
	Since  string
}

func (e *LockedError) Error() string {
	if e.ID == "" {
		return "the state is locked, and the backend does not say by whom"
	}
	return fmt.Sprintf("the state is locked by %s since %s, with lock ID %s", e.Holder, e.Since, e.ID)
}

var lockField = regexp.MustCompile(`(?m)^ +(ID|Who|Created): +(.*)$`)

// lockedError returns the lock that made the CLI fail, if any. It needs the
// detail too, since a corrupt state has the same summary.
func lockedError(failure *cli.Error, backend string) *LockedError {
	for _, d := range failure.Diagnostics {
		_, info, found := strings.Cut(d.Detail, "Lock Info:")
		if !found || !strings.Contains(d.Summary, "acquiring") {
			continue
		}
		if backend == "pg" {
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
		return &LockedError{ID: fields["ID"], Holder: fields["Who"], Since: fields["Created"]}
	}
	return nil
}

// redactedError is the CLI's error with the secrets taken out. It wraps only
// the cause of the exit, since the diagnostics still have them.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }

func (e *redactedError) Unwrap() error { return e.cause }
