package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
)

// Destroy deletes the object that is recorded under key, with no need of its
// parameters. If setup has no requirement, the recorded one is used, or failing
// that a later version. A key with no object is no error. The record stays, empty,
// until it is removed.
func (s *WorkspaceStore) Destroy(ctx context.Context, key string, setup Setup, opts ...WorkspaceOption) (Outcome, error) {
	load := func() (record.Record, error) { return s.load(ctx, key) }
	w, err := s.recordedWorkspace(key, load, newOptions(opts), func(target record.Target) (*provider.Config, error) {
		if setup.Requirement == (ProviderRequirement{}) {
			return s.findRecordedProvider(ctx, setup, target.Provider)
		}
		return s.findProvider(ctx, setup)
	})
	if w == nil {
		return outcomeOfError(key, err)
	}
	return w.runChange(ctx, OpDestroy, destroy)
}

// findRecordedProvider finds the provider that a record names, for setup.
func (s *WorkspaceStore) findRecordedProvider(ctx context.Context, setup Setup, ref record.ProviderRef) (*provider.Config, error) {
	var first error
	for _, constraint := range ref.Constraints() {
		setup.Requirement = ProviderRequirement{Source: ref.Source, Version: constraint}
		config, err := s.findProvider(ctx, setup)
		if err == nil {
			return config, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// recordedWorkspace returns the workspace that can destroy what is recorded under key,
// as the record that load returns says to. It is nil if there is nothing to destroy.
func (s *WorkspaceStore) recordedWorkspace(key string, load func() (record.Record, error), options workspaceOptions, providerFor func(record.Target) (*provider.Config, error)) (*Workspace, error) {
	// A create that has yet to save its intent shows in no record.
	busy := options.orPending(s.keys.busy(key))
	rec, err := load()
	if err == nil && rec.IsGroup() {
		err = errs.BadRecordf("the key is that of a group: use DestroyGroup")
	}
	if err = cmp.Or(err, busy); err != nil || !rec.IsLive() {
		return nil, newError(OpDestroy, key, "", err)
	}
	w := &Workspace{store: s, options: options}
	if w.target, err = rec.Target(); err == nil {
		w.setup, err = providerFor(w.target)
	}
	recorded := w.target.Timeouts
	w.desired = &desired{Resource: Resource{
		Key: key, Type: w.target.Type, Timeouts: Timeouts{Read: recorded.Read, Delete: recorded.Delete, Consistency: recorded.Consistency},
	}}
	if err != nil {
		return nil, w.fail(OpDestroy, err)
	}
	w.target.Address, w.target.Provider.Version, w.target.Provider.Account = w.setup.Binary.Address, w.setup.Binary.Version, w.setup.Account
	return w, nil
}

// outcomeOfError is the outcome of a key whose workspace could not be had, or has nothing to do.
func outcomeOfError(key string, err error) (Outcome, error) {
	outcome := noOutcome(key, "")
	if failure, ok := errors.AsType[*Error](err); ok {
		outcome.Plan.Type = failure.Type
	}
	return outcome.withErr(err)
}

// destroy takes the same steps as [reconcile], towards no object.
func destroy(ctx context.Context, e *execution) (Outcome, error) {
	t, outcome := e.task, e.workspace.noOutcome()
	if err := t.open(ctx); err != nil {
		return outcome, err
	}
	if _, err := t.recoverer.CloseIntent(ctx); err != nil {
		return outcome, err
	}
	if err := t.recoverer.ReviewAllOvertaken(ctx); err != nil {
		return outcome, err
	}
	obj, err := t.refresh(ctx, MissingRecreate)
	rec := t.journal.Record()
	if err == nil && !rec.Exists() && t.want.locator().IsSet() {
		// With no record, only the provider can say that nothing is there.
		if obj, err = t.lookUp(ctx); obj != nil {
			err = checkAdoption(rec, obj, t.want)
		}
	}
	change := decideDestroy(rec, obj)
	if err != nil || len(change.steps) == 0 {
		return outcome, err
	}
	outcome.Action, outcome.Attributes = ActionDelete, t.attributes(obj)
	outcome.Plan.Action, outcome.Plan.Tainted, outcome.Plan.Leftovers = ActionDelete, obj.IsTainted(), len(rec.State.Deposed)
	if t.kind == OpPreview || t.member.plansOnly {
		outcome.proposal = t.propose(outcome.Plan, obj)
		return outcome, nil
	}
	if err := e.approve(ctx, outcome.Plan, obj); err != nil {
		return outcome, err
	}
	if err := t.saveAdopted(ctx, change.adopt); err != nil {
		return outcome, err
	}
	return e.carryOut(outcome, func() (Outcome, error) { return outcome, t.perform(ctx, change.steps) })
}

// Remove deletes the record of a workspace or a group that holds no object. It
// returns [ErrBusy] during an operation, and [ErrExists] if there is or may be
// an object. An unknown key is no error.
func (s *WorkspaceStore) Remove(ctx context.Context, key string) error {
	return s.withKey(ctx, OpRemove, key, func(ctx context.Context, h *keyHold) error {
		rec, err := h.journal.Load(ctx)
		switch {
		case err != nil:
		case rec.IsLive():
			err = fmt.Errorf("%w, or may: destroy it first, or orphan it", ErrExists)
		default:
			err = h.journal.Delete(ctx)
		}
		return newError(OpRemove, key, "", err)
	})
}

// Orphan deletes a record whatever is in it, and with a group's, those of its
// members. The objects are left as they are, and forgotten. It returns [ErrBusy]
// during an operation.
func (s *WorkspaceStore) Orphan(ctx context.Context, key string) error {
	return s.withKey(ctx, OpRemove, key, func(ctx context.Context, h *keyHold) error {
		h.journal.Discard()
		rec, err := h.journal.Load(ctx)
		if rec.Exists() {
			err = nil // a damaged record goes too
		}
		if rec.IsGroup() {
			err = s.orphanMembers(ctx, h.journal)
		}
		if err == nil {
			err = h.journal.Delete(ctx)
		}
		return newError(OpRemove, key, "", err)
	})
}

// OrphanMember takes one resource out of a group and deletes its record, as
// [Group.Orphan] does, without a pass. A member that the group does not list is no
// error. It returns [ErrBusy] during a pass.
func (s *WorkspaceStore) OrphanMember(ctx context.Context, group, member string) error {
	return s.withKey(ctx, OpRemove, group, func(ctx context.Context, h *keyHold) error {
		members, err := s.loadInventory(ctx, h.journal)
		if err == nil {
			err = members.Remove(ctx, inventory.Entries(member), func(string) error { return s.orphanInGroup(ctx, group, MemberKey(group, member)) })
		}
		return newError(OpRemove, group, "", err)
	})
}

func (s *WorkspaceStore) orphanMembers(ctx context.Context, group *journal.Journal) error {
	members, err := s.loadInventory(ctx, group)
	if err != nil {
		return err
	}
	for _, m := range members.Members() {
		if !m.IsLeftover {
			err = errors.Join(err, s.orphanInGroup(ctx, group.Key, MemberKey(group.Key, m.Key)))
		}
	}
	return err
}

// orphanInGroup orphans the record under key, unless it is not the group's.
func (s *WorkspaceStore) orphanInGroup(ctx context.Context, group, key string) error {
	if rec, err := s.load(ctx, key); err == nil && rec.IsOutside(group) {
		return nil
	}
	return s.Orphan(ctx, key)
}
