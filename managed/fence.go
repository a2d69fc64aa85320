package managed

import (
	"context"
	"fmt"

	"github.com/settle/settle"
)

// A replica that was frozen, or cut off, goes on for a moment after another has
// taken its place. Compare-and-swap stops it wherever the other has written.
// This file covers the cases in which that is not enough.

// gate stops a change that was planned from an older spec, against a record
// that is up to date.
func (p *Pass[T]) gate(ctx context.Context, plan settle.PlanResult) error {
	if err := p.r.kind.gate(ctx, p.obj, plan); err != nil {
		return err
	}
	now, err := p.reread(ctx)
	if err != nil {
		return uncheckedError{err}
	}
	if now.GetGeneration() != p.generation || now.GetAnnotations()[AnnotationPaused] != p.pause {
		return errOutdated
	}
	return nil
}

// uncheckedError is the gate's own failure, which the store takes for a refusal.
type uncheckedError struct{ cause error }

func (e uncheckedError) Error() string { return "read the object before a change: " + e.cause.Error() }
func (e uncheckedError) Unwrap() error { return e.cause }

// The keys under which a context has a check for the storage to make.
type (
	afterFirstSave struct{}
	beforeDelete   struct{}
)

type check = func(context.Context) error

// whileWanted returns a context in which a new record stands only if the object
// is not being deleted. To compare-and-swap, a record that another replica has
// made and deleted again looks as if it had never been, and a create would
// follow that nobody destroys.
func (p *Pass[T]) whileWanted(ctx context.Context) context.Context {
	return context.WithValue(ctx, afterFirstSave{}, func(ctx context.Context) error {
		now, err := p.reread(ctx)
		if err == nil && now.GetDeletionTimestamp() != nil {
			return errOutdated
		}
		return err
	})
}

// whilePresent returns a context in which a record is deleted only if the object
// is still there. Otherwise it may be that of a successor with the same name.
func (p *Pass[T]) whilePresent(ctx context.Context) context.Context {
	return context.WithValue(ctx, beforeDelete{}, func(ctx context.Context) error {
		_, err := p.reread(ctx)
		return err
	})
}

// fence has storage make those checks.
func fence(storage settle.Storage) settle.Storage {
	if locker, ok := storage.(settle.Locker); ok {
		return struct {
			settle.Storage
			settle.Locker
		}{fencedStorage{storage}, locker}
	}
	return fencedStorage{storage}
}

type fencedStorage struct{ settle.Storage }

// Save checks after it writes: a deletion that begins later will find the record.
func (s fencedStorage) Save(ctx context.Context, key string, record settle.Record) (string, error) {
	version, err := s.Storage.Save(ctx, key, record)
	wanted, ok := ctx.Value(afterFirstSave{}).(check)
	if err != nil || record.Version != "" || !ok {
		return version, err
	}
	cause := wanted(ctx)
	if cause == nil {
		return version, nil
	}
	if err := s.Storage.Delete(ctx, key, version); err != nil {
		return "", fmt.Errorf("withdraw a new record: %w", err)
	}
	return "", fmt.Errorf("%w: %w", settle.ErrConflict, cause)
}

func (s fencedStorage) Delete(ctx context.Context, key, version string) error {
	if present, ok := ctx.Value(beforeDelete{}).(check); ok {
		if err := present(ctx); err != nil {
			return err
		}
	}
	return s.Storage.Delete(ctx, key, version)
}
