package settle

import (
	"context"
	"errors"
	"fmt"
)

// Remove deletes the record of a workspace or a group that holds no object. It
// returns [ErrBusy] during an operation, and [ErrExists] if there is or may be
// an object. An unknown key is no error.
func (s *WorkspaceStore) Remove(ctx context.Context, key string) error {
	return s.remove(ctx, key, func(c *claim) (Record, error) {
		stored, err := c.read()
		if err == nil && c.slot.record.isLive() {
			err = fmt.Errorf("%w, or may: destroy it first, or orphan it", ErrExists)
		}
		return stored, err
	})
}

// Orphan deletes a record whatever is in it, and with a group's, those of its
// members. The objects are left as they are, and forgotten. It returns [ErrBusy]
// during an operation.
func (s *WorkspaceStore) Orphan(ctx context.Context, key string) error {
	return s.remove(ctx, key, func(c *claim) (Record, error) {
		c.slot.held = nil
		stored, err := c.fetch()
		if meta, _ := decodeMetadata(stored.Metadata); meta.Inventory != nil { // a damaged record goes too
			for _, m := range meta.Inventory.Members {
				err = errors.Join(err, s.orphanMember(ctx, key, memberKey(key, m.Key)))
			}
		}
		return stored, err
	})
}

func (s *WorkspaceStore) orphanMember(ctx context.Context, group, key string) error {
	if rec, err := s.peek(ctx, key); err == nil && rec.isOutside(group) {
		return nil
	}
	return s.Orphan(ctx, key)
}

func (s *WorkspaceStore) remove(ctx context.Context, key string, check func(*claim) (Record, error)) (err error) {
	defer func() { err = newError(OpRemove, key, "", err) }()
	if err := checkKey(key); err != nil {
		return err
	}
	c, err := s.claim(ctx, key, OpRemove, false)
	if err != nil {
		return err
	}
	defer c.follow(ctx)()
	defer func() {
		c.release(err, func() {
			if err == nil {
				c.slot.record, c.slot.last, c.slot.unreported = nil, nil, nil
			}
		})
	}()
	stored, err := check(c)
	if err != nil || stored.Version == "" {
		return err
	}
	return c.erase(stored.Version)
}
