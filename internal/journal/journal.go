package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/timeout"
)

// Storage is settle.Storage and settle.Locker, as far as one key needs them.
type Storage interface {
	Load(ctx context.Context, key string) (record.Stored, error)
	Save(ctx context.Context, key string, stored record.Stored) (version string, err error)
	Delete(ctx context.Context, key, version string) error
	// Lock returns nil if the storage has no locks.
	Lock(ctx context.Context, key string) (io.Closer, error)
}

// A Watch lets a quiet check go without loading a record that it has loaded before. A
// storage offers one by implementing this interface. It may lag, so the journal loads the
// record all the same before it writes.
type Watch interface {
	Unchanged(ctx context.Context, key, version string) bool
}

// Writer is what all the journals of one store have in common.
type Writer struct {
	Storage Storage
	// Leases and Watch are nil if the storage does not offer them.
	Leases Leases
	Watch  Watch
	// ID identifies the store in the intents that it saves.
	ID string
	// Grace is how long an effect that has timed out waits for its reply.
	Grace time.Duration
	// OnLateReply is called when a key has a late reply that [Journal.Flush] would save.
	OnLateReply func(key string)
}

// State is what is kept of a key from one operation to the next. The zero value
// is ready for use, by one [Journal] at a time.
type State struct {
	record  record.Record
	lock    io.Closer // taken before the first write
	hold    Hold      // taken before each intent
	unsaved *unsavedResult
	late    *lateReply
}

// HasUnsaved reports whether a result has yet to reach the storage.
func (s *State) HasUnsaved() bool { return s.unsaved != nil || s.late.hasCome() }

// IsEmpty reports whether s has nothing that is worth keeping.
func (s *State) IsEmpty() bool { return !s.record.Exists() && s.unsaved == nil && s.late == nil }

// Release gives up the lock and the hold on the lease, unless an unsaved result still
// needs them.
func (s *State) Release() {
	if s.unsaved != nil {
		return
	}
	if s.closeHold(); s.lock != nil {
		_ = s.lock.Close() // nothing could be done about it, and it ends with the process
		s.lock = nil
	}
}

// Discard gives up an unsaved result, and a reply that may yet come.
func (s *State) Discard() {
	s.late.giveUp()
	s.unsaved, s.late = nil, nil
}

// Journal is one operation's access to a key. It is not safe for concurrent use.
type Journal struct {
	Writer
	*State
	Key string
	// Timeout bounds each call to the storage.
	Timeout time.Duration
	// Annotate, if set, completes each record before it is saved, and returns the
	// configuration to export beside it, or nil.
	Annotate func(next record.Record) (_ record.Record, export []byte, _ error)
	// Preview, if set, makes saves stay in memory. The journal then runs beside
	// the operation that holds the key, and Preview returns an error if there is one.
	Preview func() (busy error)

	// stored is the record as the storage has it. It is too large to keep in State.
	stored record.Stored
	// unread means that Load has taken the Watch's word, and stored is yet to be fetched.
	unread bool
}

// Record returns the record as it was last loaded or saved.
func (s *State) Record() record.Record { return s.record }

// HeldLock returns the storage's lock, or nil if it has not been taken.
func (j *Journal) HeldLock() io.Closer { return j.lock }

// Load returns the stored record, after saving any unsaved result. It decodes the
// record only if its version has changed. A damaged one still has its Version.
func (j *Journal) Load(ctx context.Context) (rec record.Record, err error) {
	if err := j.Flush(ctx); err != nil {
		return rec, err
	}
	j.unread = j.Watch != nil && j.record.Exists() && j.record.Meta.Intent == nil && j.Watch.Unchanged(ctx, j.Key, j.record.Version)
	if j.unread {
		return j.record, nil
	}
	ctx, cancel := timeout.With(ctx, "read", j.Timeout)
	defer cancel()
	if j.stored, err = j.fetch(ctx); err != nil {
		return rec, err
	}
	if j.stored.Version != j.record.Version {
		if rec, err = record.Decode(j.stored); err != nil {
			return rec, err
		}
		j.record = rec
	}
	return j.record, nil
}

// ReadThrough makes up for a load that the Watch has spared, and fails if the record has
// changed. Every write begins with it.
func (j *Journal) ReadThrough(ctx context.Context) error {
	if !j.unread {
		return nil
	}
	ctx, cancel := timeout.With(ctx, "read", j.Timeout)
	defer cancel()
	stored, err := j.fetch(ctx)
	if err != nil {
		return err
	} else if stored.Version != j.record.Version {
		return fmt.Errorf("load the record: %w", errs.ErrConflict)
	}
	j.stored, j.unread = stored, false
	return nil
}

// fetch returns what is stored, which has no version if there is nothing.
func (j *Journal) fetch(ctx context.Context) (record.Stored, error) {
	stored, err := j.Storage.Load(ctx, j.Key)
	switch {
	case errors.Is(err, errs.ErrNotFound):
		return record.Stored{}, nil
	case err != nil:
		return record.Stored{}, fmt.Errorf("load the record: %w", err)
	case stored.Version == "":
		return record.Stored{}, errors.New("load the record: the storage gave it no version")
	}
	return stored, nil
}

// Save replaces the loaded record by next, if they differ.
func (j *Journal) Save(ctx context.Context, next record.Record) error {
	d, err := j.draft(next)
	if err != nil || d.record.Equal(j.record) {
		return err
	}
	if j.unread { // d was enough to tell a difference, but lacks the stored state to build on
		return j.Fence(ctx, next)
	}
	return j.write(ctx, d)
}

// SaveWithNotes is Save for a state that must not be stored without its notes. Those
// are written first, since a write can be torn.
func (j *Journal) SaveWithNotes(ctx context.Context, next record.Record) error {
	noted := j.record
	noted.Meta.Object = next.Meta.Object
	if err := j.Save(ctx, noted); err != nil {
		return err
	}
	next.State.Lineage, next.State.Serial = j.record.State.Lineage, j.record.State.Serial
	return j.Save(ctx, next)
}

// Fence is Save, but writes even if nothing differs. That fails if another
// writer has moved on from the loaded record.
func (j *Journal) Fence(ctx context.Context, next record.Record) error {
	if err := j.ReadThrough(ctx); err != nil {
		return err
	}
	d, err := j.draft(next)
	if err != nil {
		return err
	}
	return j.write(ctx, d)
}

// MoveFrom moves the record that from has loaded to j's key. That has a record with no
// object, or none, or else a copy from an earlier try.
func (j *Journal) MoveFrom(ctx context.Context, from *Journal) error {
	if err := from.ReadThrough(ctx); err != nil {
		return err
	}
	old := from.record
	isCopy := j.record.Exists() && j.record.State.Lineage == old.State.Lineage
	if !isCopy || !j.record.HasMetadata() || j.record.State.Serial <= old.State.Serial {
		if err := j.Delete(ctx); err != nil {
			return err
		}
		moved, stored, err := old.Moved().Encode(j.record, nil)
		if err != nil {
			return err
		}
		if !old.HasMetadata() {
			stored.Metadata = nil // it stays a state that only a CLI has written
		}
		if err := j.write(ctx, draft{moved, stored}); err != nil {
			return err
		}
	}
	return from.Delete(ctx)
}

// Delete removes the loaded record, damaged or not.
func (j *Journal) Delete(ctx context.Context) error {
	if err := j.ReadThrough(ctx); err != nil {
		return err
	}
	if j.stored.Version != "" {
		if err := j.takeLock(ctx); err != nil {
			return err
		}
		ctx, cancel := timeout.With(ctx, "read", j.Timeout)
		defer cancel()
		if err := j.Storage.Delete(ctx, j.Key, j.stored.Version); err != nil {
			return fmt.Errorf("delete the record: %w", err)
		}
	}
	j.record, j.stored = record.Record{}, record.Stored{}
	return nil
}

// draft is a record that is ready to be saved, in both its forms.
type draft struct {
	record record.Record
	stored record.Stored
}

func (j *Journal) draft(next record.Record) (d draft, err error) {
	var export []byte
	if j.Annotate != nil {
		if next, export, err = j.Annotate(next); err != nil {
			return d, err
		}
	}
	d.record, d.stored, err = next.Encode(j.record, j.stored.State)
	d.stored.Export = export
	return d, err
}

func (j *Journal) write(ctx context.Context, d draft) error {
	if j.Preview != nil {
		j.saved(d, j.record.Version)
		return nil
	}
	if err := j.takeLock(ctx); err != nil {
		return err
	}
	ctx, cancel := timeout.With(ctx, "read", j.Timeout)
	defer cancel()
	version, err := j.Storage.Save(ctx, j.Key, d.stored)
	if err != nil {
		return fmt.Errorf("save the record: %w", err)
	}
	j.saved(d, version)
	return nil
}

// saved makes d the loaded record.
func (j *Journal) saved(d draft, version string) {
	d.record.Version, d.stored.Version = version, version
	j.record, j.stored = d.record, d.stored
}

// takeLock takes the storage's lock, if it has one, until [State.Release].
func (j *Journal) takeLock(ctx context.Context) error {
	if j.lock != nil {
		return nil
	}
	ctx, cancel := timeout.With(ctx, "read", j.Timeout)
	defer cancel()
	lock, err := j.Storage.Lock(ctx, j.Key)
	if err == nil {
		j.lock = lock
	}
	return err
}
