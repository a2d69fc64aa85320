package settle

import (
	"fmt"
	"time"
)

// Resolution says what became of a create that is unconfirmed.
type Resolution struct {
	// Intent is that of the [*UnconfirmedCreateError]. A resolution applies to
	// no other, so it is harmless once it has been used.
	Intent string
	// Created means that the object exists, and is to be imported by ID.
	// Otherwise there is none, or it has been deleted, and it may be created again.
	Created bool
	ID      string
}

// recover deals with an intent that an earlier operation left open.
func (r *run) recover() error {
	if rec := r.slot.record; rec.meta.Format == 0 && rec.state.Current != nil {
		// A CLI wrote the state. Its object has whatever rotation it is found with.
		found := *rec
		found.meta.Rotation, r.slot.record = r.w.desired.Rotation, &found
	}
	open, err := r.orphanedIntent()
	if open == nil || err != nil {
		return err
	}
	if open.Action != ActionCreate {
		// The read that follows shows how far an update or a delete got.
		return r.save(func(next *record) { next.meta.Intent = nil })
	}

	// There is an object if the state was saved and the metadata was not, or if
	// a person has imported one.
	obj := r.slot.record.state.Current
	switch resolution, resolved := r.w.options.resolution(open.Nonce); {
	case obj != nil:
	case resolved && resolution.Created:
		if obj, err = r.mustImport(locator{ID: resolution.ID}); err != nil {
			return err
		}
		r.imported = true
	case resolved:
	case open.Absent.isSet():
		if obj, err = r.importObject(open.Absent); err != nil {
			return err
		}
		r.imported = obj != nil
	case !open.Repeatable && !r.w.desired.Repeatable:
		return &UnconfirmedCreateError{Intent: open.Nonce, Started: open.Started}
	}
	r.log().Info("resolved an unconfirmed create", "created", obj != nil)
	return r.save(func(next *record) {
		next.meta.Intent = nil
		open.finishCreate(next, obj, r.imported)
	})
}

// orphanedIntent returns the open intent, if there is one and its writer is
// certain to have stopped.
func (r *run) orphanedIntent() (*intent, error) {
	if r.slot.record.meta.Intent == nil {
		return nil, nil
	}
	if err := r.store.busy(r.slot.key, false); r.preview && err != nil {
		return nil, err
	}
	if err := r.lock(); err != nil {
		return nil, err
	}
	// The writer may have finished between the load and the lock.
	if err := r.load(); err != nil {
		return nil, err
	}
	open := r.slot.record.meta.Intent
	if open == nil {
		return nil, nil
	}
	stopped := (r.slot.lock != nil || open.Writer == r.store.writer) && !open.Abandoned
	// Adopting what a writer made is safe even if it lives. Trying again is not.
	resolution, _ := r.w.options.resolution(open.Nonce)
	if !stopped && !resolution.Created && time.Now().Before(open.Deadline) {
		return nil, fmt.Errorf("%w: a %s (intent %s) was begun at %s and may go on until %s", ErrBusy,
			open.Action, open.Nonce, open.Started.Format(time.RFC3339), open.Deadline.Format(time.RFC3339))
	}
	return open, nil
}
