package settle

import (
	"context"
	"errors"
	"fmt"
)

// lock takes the storage's lock, if it has one, until the operation ends.
func (c *claim) lock() error {
	locker, ok := c.store.storage.(Locker)
	if !ok || c.slot.lock != nil {
		return nil
	}
	ctx, cancel := c.reading()
	defer cancel()
	lock, err := locker.Lock(ctx, c.slot.key)
	if err == nil {
		c.slot.lock = lock
	}
	return err
}

// fetch loads what is stored, which has no version if there is nothing.
func (c *claim) fetch() (Record, error) {
	ctx, cancel := c.reading()
	defer cancel()
	return loadRecord(ctx, c.store.storage, c.slot.key)
}

func loadRecord(ctx context.Context, storage Storage, key string) (Record, error) {
	stored, err := storage.Load(ctx, key)
	switch {
	case errors.Is(err, ErrNotFound):
		return Record{}, nil
	case err != nil:
		return Record{}, fmt.Errorf("load the record: %w", err)
	case stored.Version == "":
		return Record{}, errors.New("load the record: the storage gave it no version")
	}
	return stored, nil
}

// put saves a record under the lock, and returns its new version.
func (c *claim) put(stored Record) (string, error) {
	if err := c.lock(); err != nil {
		return "", err
	}
	ctx, cancel := c.reading()
	defer cancel()
	version, err := c.store.storage.Save(ctx, c.slot.key, stored)
	if err != nil {
		return "", fmt.Errorf("save the record: %w", err)
	}
	return version, nil
}

// erase deletes a record under the lock.
func (c *claim) erase(version string) error {
	if err := c.lock(); err != nil {
		return err
	}
	ctx, cancel := c.reading()
	defer cancel()
	if err := c.store.storage.Delete(ctx, c.slot.key, version); err != nil {
		return fmt.Errorf("delete the record: %w", err)
	}
	return nil
}

// read loads the slot's record, and decodes it unless it is as it was.
func (c *claim) read() (Record, error) {
	if err := c.saveHeld(); err != nil {
		return Record{}, err
	}
	stored, err := c.fetch()
	if slot := c.slot; err == nil && (slot.record == nil || slot.record.version != stored.Version) {
		slot.view = view{}
		slot.record, err = decodeRecord(stored)
	}
	return stored, err
}
