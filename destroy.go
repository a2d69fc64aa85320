package settle

import (
	"cmp"
	"context"
)

// Destroy deletes the object that is recorded under key, with no need of its
// parameters. If setup has no requirement, the recorded one is used. A key with
// no object is no error. The record stays, empty, until it is removed.
func (s *WorkspaceStore) Destroy(ctx context.Context, key string, setup Setup, opts ...WorkspaceOption) (Outcome, error) {
	return s.destroy(ctx, key, newOptions(opts), func(ref providerRef) (Setup, error) {
		if setup.Requirement == (ProviderRequirement{}) {
			setup.Requirement = ProviderRequirement{Source: ref.Source, Version: ref.Version}
		}
		return setup, nil
	})
}

func (s *WorkspaceStore) destroy(ctx context.Context, key string, options workspaceOptions, setupFor func(providerRef) (Setup, error)) (Outcome, error) {
	// A create that has yet to save its intent shows in no record.
	busy := s.busy(key, options.async != nil)
	rec, err := s.peek(ctx, key)
	if err == nil && rec.meta.Inventory != nil {
		err = badRecord("it is that of a group: use DestroyGroup")
	} else if err == nil {
		err = busy
	}
	if err != nil || !rec.isLive() {
		return noOutcome(key, "").with(newError(OpDestroy, key, "", err))
	}
	kind, ref := cmp.Or(rec.state.Type, rec.meta.Type), rec.meta.Provider
	if ref.Source == "" {
		ref.Source = rec.state.Provider.String()
	}
	setup, err := setupFor(ref)
	if err != nil {
		return noOutcome(key, kind).with(newError(OpDestroy, key, kind, err))
	}
	w, err := s.workspace(ctx, OpDestroy, Resource{Key: key, Type: kind}, setup, options)
	if err != nil {
		return noOutcome(key, kind).with(err)
	}
	w.recordOnly = true
	return w.foreground(ctx, OpDestroy, (*run).decideDestroy)
}

// peek reads a record without claiming its workspace.
func (s *WorkspaceStore) peek(ctx context.Context, key string) (*record, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeouts.Read)
	defer cancel()
	stored, err := loadRecord(ctx, s.storage, key)
	if err != nil {
		return nil, err
	}
	return decodeRecord(stored)
}

func (r *run) decideDestroy() (work func() error, _ error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	if err := r.observe(); err != nil {
		return nil, err
	}
	obj := r.current()
	unrecorded := !r.slot.record.exists() && r.w.desired.locator().isSet()
	if unrecorded {
		// With no record, only the provider can say that nothing is there.
		var err error
		if obj, err = r.findByLocator(); err != nil {
			return nil, err
		}
	}
	plan := &r.outcome.Plan
	if plan.Leftovers = len(r.slot.record.state.Deposed); obj == nil && plan.Leftovers == 0 {
		return nil, nil
	}
	r.outcome.Action, plan.Action, plan.Tainted = ActionDelete, ActionDelete, obj.IsTainted()
	r.outcome.Attributes = r.attributes(obj)
	if err := r.askGate(); err != nil {
		return nil, err
	}
	return func() error {
		if unrecorded {
			if err := r.saveAdopted(obj); err != nil {
				return err
			}
		}
		if err := r.destroyLeftovers(); err != nil || obj == nil {
			return err
		}
		return r.destroyObject(obj)
	}, nil
}
