package settle

import (
	"fmt"
	"slices"

	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/tree"
)

// complete ends a pass in which everything succeeded.
func (g *Group) complete() error {
	stale := slices.DeleteFunc(slices.Clone(g.members), func(m member) bool { return g.find(m.Key) != nil })
	// The order of a concurrent pass is partly chance, which is not worth a
	// write. A new dependency comes with a change.
	if !g.concurrent || slices.ContainsFunc(g.outcomes, func(o Outcome) bool { return o.Action != ActionNone }) {
		g.members = g.members[:0]
		for _, e := range g.ensured {
			g.members = append(g.members, member{Key: e.key, Recorded: true})
		}
		g.members = append(g.members, stale...)
	}
	if err := g.saveInventory(len(stale) > 0); err != nil {
		return g.fail(err)
	}
	for _, m := range slices.Backward(stale) {
		if err := g.prune(m); err != nil {
			return g.fail(err)
		}
	}
	for _, e := range slices.Backward(g.ensured) {
		replaced := e.plan.Action == ActionReplace && e.workspace.desired.Replace == ReplaceCreateFirst
		if g.claim.preview || !replaced && e.plan.Leftovers == 0 {
			continue
		}
		sweep := func(r *run) (func() error, error) { return r.decideSweep(replaced) }
		if _, err := e.workspace.foreground(g.claim.ctx, OpReconcile, sweep); err != nil {
			return err
		}
	}
	return nil
}

// decideSweep finishes a member's create-first replacement, which the gate has
// approved already if it was made in this pass.
func (r *run) decideSweep(approved bool) (work func() error, _ error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	if err := r.recover(); err != nil || len(r.slot.record.state.Deposed) == 0 || r.current() == nil {
		return nil, err
	}
	if approved {
		return r.destroyLeftovers, nil
	}
	return r.decideLeftovers()
}

// checkUnshared refuses to prune an object that an ensured member has adopted,
// as happens when a member's key is changed.
func (g *Group) checkUnshared(stale *record) error {
	for _, e := range g.ensured {
		d := e.workspace.desired
		if d.Type != stale.state.Type || e.workspace.setup.Name != stale.meta.Provider.Setup || d.From == nil && !d.locator().isSet() {
			continue
		}
		rec, err := g.store.peek(g.claim.ctx, d.Key)
		if err != nil {
			return err
		}
		if rec.state.Current.IsSameAs(stale.state.Current) {
			return fmt.Errorf("%w, and seems to be that of %q too: call Group.Orphan for the old key if it is, or destroy that key if it is not", ErrExists, e.key)
		}
	}
	return nil
}

func (g *Group) prune(m member) error {
	ctx, key := g.claim.ctx, memberKey(g.key, m.Key)
	rec, err := g.store.peek(ctx, key)
	if err == nil && !rec.isOutside(g.key) {
		err = g.checkUnshared(rec)
	}
	switch {
	case err != nil:
		return newError(OpDestroy, key, "", err)
	case !rec.exists() && m.Recorded:
		return newError(OpDestroy, key, "", errMemberLost)
	case rec.isOutside(g.key):
		return g.delist(m.Key, func(string) error { return nil })
	case !rec.isLive():
	case g.claim.preview:
		outcome := noOutcome(key, rec.meta.Type)
		outcome.Action, outcome.Plan.Action = ActionDelete, ActionDelete
		_, err := g.setupFor(rec.meta.Provider)
		outcome.Err = newError(OpPreview, key, rec.meta.Type, err)
		if g.outcomes = append(g.outcomes, outcome); err != nil {
			return outcome.Err
		}
	default:
		outcome, err := g.store.destroy(ctx, key, g.options, g.setupFor)
		if g.outcomes = append(g.outcomes, outcome); err != nil {
			return err
		}
	}
	return g.delist(m.Key, func(key string) error { return g.store.Remove(ctx, key) })
}

// addSetup refuses two setups that a record could not tell apart: destroying
// with the wrong one would leak an object, or delete its namesake.
func (g *Group) addSetup(b *binding) error {
	for _, other := range g.setups {
		if other.setup.Name != b.setup.Name || !mirror.Same(other.provider.address, b.provider.address) {
			continue
		}
		if other.handle != b.handle && !tree.HasUnknown([]any{other.configuration, b.configuration}) {
			return invalid(fmt.Errorf("the group has two different setups of %s: give each its own Setup.Name", b.provider.address.ForDisplay()))
		}
		return nil
	}
	g.setups = append(g.setups, b)
	return nil
}

func (g *Group) setupFor(ref providerRef) (Setup, error) {
	address, err := parseSource(ref.Source)
	if err != nil {
		return Setup{}, badRecord("its metadata names no provider")
	}
	for _, b := range g.setups {
		if b.setup.Name == ref.Setup && mirror.Same(address, b.provider.address) {
			return b.original(), nil
		}
	}
	if ref.Plain {
		return Setup{Name: ref.Setup, Requirement: ProviderRequirement{Source: ref.Source, Version: ref.Version}}, nil
	}
	return Setup{}, invalid(fmt.Errorf("it is to be destroyed, which needs the setup of %s named %q: provide that", address.ForDisplay(), ref.Setup))
}
