package settle

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/redact"
)

// These may clear by themselves, so the call can be retried.
var (
	// ErrBusy means that another operation holds the workspace, in this process
	// or another. Nothing was changed.
	ErrBusy = errs.ErrBusy
	// ErrPending means that the work goes on in the background. See [WithAsync].
	ErrPending = errors.New("the operation is still running")
	// ErrConflict means that a record has changed since it was loaded.
	ErrConflict = errs.ErrConflict
	// ErrUnsaved means that the provider's reply could not be saved. The store
	// holds it, keeps trying, and does nothing else to the resource meanwhile.
	ErrUnsaved = errs.ErrUnsaved
)

// These stand until a person or the caller changes something.
var (
	// ErrInvalid means that a resource or a setup is wrong. Nothing was changed.
	ErrInvalid = errs.ErrInvalid
	// ErrProviderNotFound means that there is no binary for a requirement, or none
	// that passes its checks: those of a download, or of [WithLockFile].
	ErrProviderNotFound = errs.ErrProviderNotFound
	// ErrNotFound means that a record, an object to adopt, or one under
	// [MissingRefuse] does not exist.
	ErrNotFound = errs.ErrNotFound
	// ErrExists means that an object is in the way: one that may not be
	// adopted, or one that would be forgotten.
	ErrExists = errors.New("the object exists")
	// ErrBadRecord means that what is stored is damaged, missing in part, too
	// new, or of another resource or account. It was left as it is.
	ErrBadRecord = errs.ErrBadRecord
	// ErrRefused means that a gate of the caller's refused a plan, or that
	// [DeletionRefuse] protects a member.
	ErrRefused = errors.New("the plan was refused")
	// ErrClosed means that the store or the scheduler has been closed.
	ErrClosed = errs.ErrClosed
)

// Retryable reports whether the call that returned err may succeed if it is
// made again unchanged. A provider's own failures are taken to be passing, and
// so is the end of a context: a loop must look at its own.
func Retryable(err error) bool {
	for _, lasting := range []error{ErrInvalid, ErrProviderNotFound, ErrNotFound, ErrExists, ErrBadRecord, ErrRefused, ErrClosed} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	_, replacement := errors.AsType[*ReplacementError](err)
	_, adoption := errors.AsType[*AdoptionError](err)
	_, unconfirmed := errors.AsType[*UnconfirmedCreateError](err)
	return err != nil && !replacement && !adoption && !unconfirmed
}

// Error says which operation failed on which resource. No secret that settle
// knows of is in it.
type Error struct {
	Op        OperationType
	Key, Type string
	// Diagnostics are what the provider said was wrong, or what we found wrong
	// with the parameters. Err includes their text.
	Diagnostics []Diagnostic
	Err         error
}

// newError returns err, which may be nil, as an [*Error]. Whatever might hold a
// secret has been redacted where it came in.
func newError(kind OperationType, key, resourceType string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: kind, Key: key, Type: resourceType, Diagnostics: diagnostics(new(redact.Set).Diagnostics(err)), Err: err}
}

func (e *Error) Error() string {
	subject := string(e.Op)
	if e.Type != "" {
		subject += " " + e.Type
	}
	if e.Key != "" {
		subject += fmt.Sprintf(" %q", e.Key)
	}
	return fmt.Sprintf("%s: %v", subject, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Diagnostic is one error or warning.
type Diagnostic struct {
	// Path is the attribute that it concerns, if that is known.
	Path            string
	Summary, Detail string
}

func diagnostics(cleaned []redact.Diagnostic) (all []Diagnostic) {
	for _, d := range cleaned {
		all = append(all, Diagnostic(d))
	}
	return all
}

// ReplacementError means that the desired state needs a new object, and the
// policy is [ReplaceRefuse]. Nothing was changed.
type ReplacementError struct {
	// ID is that of the object that was kept.
	ID   string
	Plan PlanResult
}

func (e *ReplacementError) Error() string {
	const allow = "set Resource.Replace to allow its replacement"
	switch {
	case e.Plan.Tainted:
		return fmt.Sprintf("the create of the object (ID %q) was incomplete, so it is tainted: %s, or set Resource.Tainted to keep it, or destroy it, or import it to keep it as it is", e.ID, allow)
	case len(e.Plan.ReplacePaths) == 0:
		return fmt.Sprintf("Rotation has changed, and the object (ID %q) may not be replaced: %s", e.ID, allow)
	}
	return fmt.Sprintf("%s cannot be changed in place, and the object (ID %q) may not be replaced: undo the change, or %s",
		strings.Join(e.Plan.ReplacePaths, ", "), e.ID, allow)
}

// AdoptionError means that adopting an object would replace it, or for one in
// [Resource.From], would change it without [Instance.AllowUpdate]. Nothing was changed.
type AdoptionError struct {
	// Address is that in the state, or else the object's ID.
	Address string
	Plan    PlanResult
}

func (e *AdoptionError) Error() string {
	if e.Plan.Action != ActionReplace {
		return fmt.Sprintf("%s is not adopted, since it would be changed at %s: give the values that it has, or accept the update with Instance.AllowUpdate",
			e.Address, strings.Join(e.Plan.causes(), ", "))
	}
	var differences []string
	for _, c := range e.Plan.Changes {
		if c.ForcesReplacement {
			differences = append(differences, c.String())
		}
	}
	return fmt.Sprintf("%s is not adopted, since it would be replaced for %s: give the values that it has, or ignore their changes if its import cannot see them",
		e.Address, strings.Join(differences, ", "))
}

// NotConvergingError means that applying a plan does not make it go away, most
// often because the remote API rewrites a value. Checks go on, but nothing is
// applied before NotBefore unless the resource changes.
type NotConvergingError struct {
	Paths     []string
	NotBefore time.Time
}

func (e *NotConvergingError) Error() string {
	return fmt.Sprintf("%s still differs after each apply: give the value that the provider reports, or ignore its changes",
		strings.Join(e.Paths, ", "))
}
