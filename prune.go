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
	// The order of a concurrent pass is chance, and not worth a write.
	if !g.concurrent {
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
		if e.mayHaveLeftovers && !g.claim.preview {
			if _, err := e.workspace.foreground(g.claim.ctx, OpReconcile, (*run).decideSweep); err != nil {
				return err
			}
		}
	}
	return nil
}

// decideSweep finishes a member's create-first replacement.
func (r *run) decideSweep() (work func() error, _ error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	if err := r.recover(); err != nil || len(r.slot.record.state.Deposed) == 0 || r.current() == nil {
		return nil, err
	}
	return r.destroyLeftovers, nil
}

func (g *Group) prune(m member) error {
	ctx, key := g.claim.ctx, memberKey(g.key, m.Key)
	rec, err := g.store.peek(ctx, key)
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
		g.outcomes = append(g.outcomes, outcome)
		if _, err := g.setupFor(rec.meta.Provider); err != nil {
			return newError(OpPreview, key, rec.meta.Type, err)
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
