package settle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

const heldRetryInterval = 2 * time.Second

// heldSave is a record that closes an intent and has yet to reach storage.
// While a slot has one, it keeps its lock and does nothing else.
type heldSave struct {
	stored Record
	nonce  string
	// before is the state as it was saved with the intent.
	before []byte
	// id names the object, for the person who must look after it if this is lost.
	id string
	// withdrawal means that no effect followed the intent, whose own save failed
	// and so may or may not have happened.
	withdrawal bool
	retrying   bool
}

// commit saves the result of an effect, even if the operation was cancelled.
func (r *run) commit(open *intent, id string, edit func(*record)) error {
	next, stored, err := r.draft(edit)
	if err != nil || stored == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), r.timeouts.Read)
	defer cancel()
	r.slot.held = &heldSave{stored: *stored, nonce: open.Nonce, before: r.stored.State, id: id}
	if next.version, err = r.store.storage.Save(ctx, r.slot.key, *stored); err == nil {
		r.slot.held = nil
	} else if next.version, err = r.slot.flush(ctx, r.store.storage); err != nil {
		return err
	}
	r.accept(next, *stored)
	return nil
}

func (c *claim) saveHeld() error {
	if c.slot.held == nil {
		return nil
	}
	ctx, cancel := c.reading()
	defer cancel()
	_, err := c.slot.flush(ctx, c.store.storage)
	return err
}

// flush tries the held save again. It first looks at what is stored, since a
// save that failed may have happened, whole or in part, and since a late result
// may close only its own intent.
func (s *slot) flush(ctx context.Context, storage Storage) (version string, err error) {
	h := s.held
	found, err := loadRecord(ctx, storage, s.key)
	if err == nil {
		meta, _ := decodeMetadata(found.Metadata) // if it is damaged, it is not ours
		sameState := bytes.Equal(found.State, h.stored.State)
		switch {
		case sameState && bytes.Equal(found.Metadata, h.stored.Metadata):
			version = found.Version
		case meta.Intent != nil && meta.Intent.Nonce == h.nonce && (sameState || bytes.Equal(found.State, h.before)):
			h.stored.Version = found.Version
			version, err = storage.Save(ctx, s.key, h.stored)
		case !h.withdrawal:
			s.held = nil
			return "", fmt.Errorf("%w during the operation, so its result for object %q is not recorded", ErrConflict, h.id)
		}
	}
	switch {
	case err == nil:
		s.held = nil
		return version, nil
	case h.withdrawal:
		return "", fmt.Errorf("withdraw an intent: %w", err)
	}
	// The cause is not wrapped: whatever it is, the save will be tried again.
	return "", fmt.Errorf("%w for object %q: %s", ErrUnsaved, h.id, err.Error())
}

// saveLater keeps trying a held save, in case no operation comes by to do so.
func (s *WorkspaceStore) saveLater(slot *slot) {
	time.AfterFunc(heldRetryInterval, func() {
		c, err := s.claim(context.Background(), slot.key, OpApply, false)
		if errors.Is(err, ErrBusy) {
			s.saveLater(slot)
		}
		if err != nil {
			return
		}
		if h := c.slot.held; h != nil {
			h.retrying = false
		}
		if err = c.saveHeld(); err != nil {
			s.host.log.Error(err, "cannot save held state", "key", slot.key)
		}
		c.release(err, nil)
	})
}

// saveLast is a closing store's final try.
func (s *WorkspaceStore) saveLast(ctx context.Context, slot *slot) error {
	if slot.held == nil {
		return nil
	}
	defer slot.unlock()
	withdrawal := slot.held.withdrawal
	if _, err := slot.flush(ctx, s.storage); err != nil && !withdrawal {
		return &Error{Op: OpApply, Key: slot.key, Err: err}
	}
	return nil
}
