package journal

import (
	"context"
	"fmt"
	"time"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/timeout"
)

// Assurance is what a person has said of an intent whose writer may be at work.
type Assurance int

const (
	// NoAssurance leaves the intent to its writer.
	NoAssurance Assurance = iota
	// Harmless means that what is to be done about the intent is safe even so.
	Harmless
	// Stopped counts as the expiry of the writer's lease.
	Stopped
)

// BusyError is the [errs.ErrBusy] of an intent whose writer may be at work.
type BusyError struct {
	Intent record.Intent
	// Standing is zero if the storage has no leases.
	Standing Standing
}

func (e *BusyError) Error() string {
	text := fmt.Sprintf("%v: the %s (intent %s) was begun at %s and may go on until %s", errs.ErrBusy,
		e.Intent.Action, e.Intent.Nonce, e.Intent.Started.Format(time.RFC3339), e.Intent.Deadline.Format(time.RFC3339))
	if e.Standing.Reason != "" {
		text += ": " + e.Standing.Reason
	}
	return text
}

func (e *BusyError) Unwrap() error { return errs.ErrBusy }

// OpenIntent loads the record again, and returns the intent that an earlier operation
// left open, if there is one. If its writer may be at work, the error is a [*BusyError].
// assuranceFor may be nil.
func (j *Journal) OpenIntent(ctx context.Context, assuranceFor func(nonce string) Assurance) (*record.Intent, error) {
	if j.record.Meta.Intent == nil {
		return nil, nil
	}
	if j.Preview != nil {
		if err := j.Preview(); err != nil {
			return nil, err
		}
	}
	if err := j.takeLock(ctx); err != nil {
		return nil, err
	}
	// The writer may have finished between the load and the lock.
	rec, err := j.Load(ctx)
	open := rec.Meta.Intent
	if err != nil || open == nil {
		return nil, err
	}
	assurance := NoAssurance
	if assuranceFor != nil {
		assurance = assuranceFor(open.Nonce)
	}
	over := (j.lock != nil || open.Writer == j.ID) && !open.Abandoned || !open.Ended.IsZero() || !time.Now().Before(open.Deadline)
	if over || assurance == Harmless {
		return open, nil
	}

	standing, err := j.standingOf(ctx, open, assurance)
	if err != nil {
		return nil, err
	} else if standing.Ended.IsZero() {
		return nil, &BusyError{*open, standing}
	}
	// The record keeps the finding, since a lease is deleted in time and a person's word
	// may be replaced by another. It is not annotated, since the caller has yet to check it.
	var d draft
	if d.record, d.stored, err = rec.Overtake(standing.Ended, !standing.Released).Encode(rec, j.stored.State); err == nil {
		err = j.write(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	return j.record.Meta.Intent, nil
}

func (j *Journal) standingOf(ctx context.Context, open *record.Intent, assurance Assurance) (Standing, error) {
	switch {
	case assurance == Stopped:
		return Standing{Ended: Now()}, nil
	case j.Leases == nil || open.Writer == j.ID:
		return Standing{}, nil
	}
	ctx, cancel := timeout.With(ctx, "read", j.Timeout)
	defer cancel()
	return j.Leases.Reclaim(ctx, open.Lease, j.Preview != nil)
}
