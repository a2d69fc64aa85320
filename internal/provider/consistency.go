package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
)

// The calls in this file allow for an API that is only eventually consistent.

// ReadPatiently is Read, but believes that obj is gone only after three reads.
func (s *Session) ReadPatiently(ctx context.Context, obj *tfstate.Object) (*tfstate.Object, error) {
	return patiently(ctx, func() (*tfstate.Object, error) { return s.Read(ctx, obj) })
}

// ImportPatiently is to Import as ReadPatiently is to Read.
func (s *Session) ImportPatiently(ctx context.Context, where record.Locator) (*tfstate.Object, error) {
	return patiently(ctx, func() (*tfstate.Object, error) { return s.Import(ctx, where) })
}

// patiently repeats a look that finds nothing, since the next may reach a replica of the
// API that has caught up.
func patiently(ctx context.Context, look func() (*tfstate.Object, error)) (*tfstate.Object, error) {
	for _, pause := range []time.Duration{100 * time.Millisecond, 400 * time.Millisecond} {
		if obj, err := look(); obj != nil || err != nil {
			return obj, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return look()
}

// CheckedDelete returns effect, which deletes obj, followed by a second delete if obj can
// still be read, since a provider takes a stale "not found" for success. Some types can always
// be read, and some refuse a second delete, so that one is neither checked nor held against it.
func (s *Session) CheckedDelete(obj *tfstate.Object, effect engine.Effect) engine.Effect {
	return func(ctx context.Context) (*tfstate.Object, error) {
		if remains, err := effect(ctx); err != nil {
			return remains, err
		}
		still, err := s.Read(ctx, obj)
		if err == nil && still != nil {
			effect, err = s.PlanDestroy(ctx, still)
		}
		if err != nil {
			return obj, fmt.Errorf("check the delete: %w", err)
		}
		if still != nil {
			if _, err := effect(ctx); errors.Is(err, engine.ErrUnconfirmed) || err != nil && ctx.Err() != nil {
				return still, err
			}
		}
		return nil, nil
	}
}
