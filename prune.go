package settle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
)

// pruning is the end of a pass in which everything has succeeded: what is to be done
// about the members that it has not ensured, dependants first.
type pruning struct {
	// destroy has the inventory's leftovers too.
	destroy []staleMember
	// These go without a call to their provider.
	unlist  []inventory.Entry
	orphans []Outcome
}

// members returns the members that are to be destroyed.
func (p pruning) members() []staleMember {
	return slices.DeleteFunc(slices.Clone(p.destroy), func(m staleMember) bool { return m.IsLeftover })
}

// turns returns what is destroyed when each entry's turn comes, which is as a rule that entry.
// But a move that was cut off has left two records of one member. Both go in the turn of the one
// that is first in the inventory, and so last in p.destroy: a pass that has ensured either since
// has put that one first, before its dependants. Neither is merely dropped, since each may have an
// object or an intent that the other lacks.
func (p pruning) turns() map[inventory.Entry][]inventory.Entry {
	turns, byLineage := map[inventory.Entry][]inventory.Entry{}, map[string]inventory.Entry{}
	for _, m := range p.destroy {
		lineage := m.record.State.Lineage
		if twin, ok := byLineage[lineage]; ok && lineage != "" {
			turns[m.Entry], turns[twin] = turns[twin], nil
		}
		turns[m.Entry], byLineage[lineage] = append(turns[m.Entry], m.Entry), m.Entry
	}
	return turns
}

// survey decides the fate of each member that the pass has not ensured. If one is
// refused, nothing has been done to any.
func (g *Group) survey(ctx context.Context) (p pruning, _ error) {
	stale, err := g.loadStale(ctx)
	if err != nil {
		return p, err
	}
	kept, err := g.loadKept(ctx, stale)
	if err != nil {
		return p, err
	}
	for _, m := range stale {
		if m.IsLeftover {
			p.destroy = append(p.destroy, m)
			continue
		}
		key := MemberKey(g.key, m.Key)
		holder, isCopy := kept.Holder(m.Key, m.record)
		f, err := decideFate(m.record, g.key, m.Recorded, holder, isCopy || g.movedAway[m.Key] || m.isTornCopy(stale))
		if err == nil && f != fateDestroy && m.record.IsLive() {
			err = m.busy
		}
		switch {
		case err != nil:
			return p, newError(OpDestroy, key, m.record.Meta.Type, err)
		case f == fateDestroy || m.busy != nil: // a create may have yet to save its intent
			p.destroy = append(p.destroy, m)
		case f == fateOrphan:
			p.orphans = append(p.orphans, orphanOutcome(key, m.record))
		default:
			p.unlist = append(p.unlist, m.Entry)
		}
	}
	return p, nil
}

// staleMember is an entry of the inventory that the pass has not ensured.
type staleMember struct {
	inventory.Member
	// record is zero for a leftover.
	record record.Record
	// busy is set if an operation had the key just before the record was read.
	busy error
}

// isTornCopy reports whether m has only a state, and another of stale has a whole record of that
// lineage, as a torn write in a move leaves them. Only the whole one names the object's setup.
func (m staleMember) isTornCopy(stale []staleMember) bool {
	return m.record.IsLive() && !m.record.HasMetadata() && slices.ContainsFunc(stale, func(other staleMember) bool {
		return other.record.HasMetadata() && other.record.State.Lineage == m.record.State.Lineage
	})
}

// loadStale returns the entries that the pass has not ensured, dependants first.
func (g *Group) loadStale(ctx context.Context) (stale []staleMember, err error) {
	for _, listed := range slices.Backward(g.inventory.Members()) {
		m := staleMember{Member: listed}
		switch {
		case m.IsLeftover:
		case g.ensured[m.Key] != nil || g.orphaned[m.Key]:
			continue
		default:
			key := MemberKey(g.key, m.Key)
			if !g.isPreview() {
				m.busy = g.options.orPending(g.store.keys.busy(key))
			}
			if m.record, err = g.store.load(ctx, key); err != nil {
				return nil, newError(OpDestroy, key, m.record.Meta.Type, err)
			}
		}
		stale = append(stale, m)
	}
	return stale, nil
}

// loadKept returns the objects of the members that the pass has ensured, and those that a
// Deletion policy keeps. It reads nothing unless one of stale has an object.
func (g *Group) loadKept(ctx context.Context, stale []staleMember) (kept inventory.Kept, _ error) {
	if !slices.ContainsFunc(stale, func(m staleMember) bool { return m.record.IsLive() }) {
		return kept, nil
	}
	for _, m := range stale {
		if DeletionPolicy(m.record.Meta.Deletion) == DeletionOrphan && !g.movedAway[m.Key] {
			kept.Add(m.Key, m.record, false)
		}
	}
	for _, e := range g.order {
		d := e.workspace.desired
		rec, err := g.ensuredRecord(ctx, d.Key)
		if err != nil {
			return kept, err
		}
		kept.Add(e.key, rec, d.From != nil || d.locator().IsSet())
	}
	return kept, nil
}

// ensuredRecord returns the record of a member that the pass has ensured. The store still has
// it from that check, unless the check was a preview, as it may be in a pass that plans.
func (g *Group) ensuredRecord(ctx context.Context, key string) (record.Record, error) {
	if rec := g.store.keys.lastRecord(key); rec.Exists() && !g.collectsPlan && !g.isPreview() {
		return rec, nil
	}
	return g.store.load(ctx, key)
}

func orphanOutcome(key string, rec record.Record) Outcome {
	outcome := noOutcome(key, rec.Meta.Type)
	outcome.Action, outcome.Plan.Action = ActionOrphan, ActionOrphan
	return outcome
}

// planDeletions reads the members that are to be destroyed, side by side, and returns
// the outcomes that destroying them would have.
func (g *Group) planDeletions(ctx context.Context, members []staleMember) ([]Outcome, error) {
	outcomes := make([]Outcome, len(members))
	err := sideBySide(len(members), g.options.parallelism, func(i int) (err error) {
		outcomes[i], err = g.destroyMember(ctx, members[i], membership{plansOnly: true}, destroy)
		return err
	})
	return slices.DeleteFunc(outcomes, func(o Outcome) bool { return o.Action == "" }), err
}

// destroyMember runs f, which destroys, with the setup that a member's record names. It
// asks no gate, since [Group.approvePrune] shows them all the deletions before the first.
func (g *Group) destroyMember(ctx context.Context, stale staleMember, m membership, f operationFunc) (Outcome, error) {
	key, options := MemberKey(g.key, stale.Key), g.options
	if options.gates, m.isPruned = nil, true; g.isPreview() {
		options.async = nil
	}
	load := func() (record.Record, error) {
		if stale.busy != nil {
			return g.store.load(ctx, key) // the operation that had the key may have written since
		}
		return stale.record, nil
	}
	w, err := g.store.recordedWorkspace(key, load, options, func(target record.Target) (*provider.Config, error) {
		if DeletionPolicy(target.Deletion) != DeletionDelete {
			return nil, errNewPolicy
		}
		if given, err := g.setups.Choose(target.Address, target.Provider.Setup); given != nil {
			return given, err
		}
		if target.Provider.Plain {
			return g.store.findRecordedProvider(ctx, Setup{Name: target.Provider.Setup}, target.Provider)
		}
		return nil, errs.Invalidf("the member is to be destroyed, which needs the setup of %s named %q: provide that", target.Address.ForDisplay(), target.Provider.Setup)
	})
	if w == nil {
		return outcomeOfError(key, err)
	}
	if w.member = m; g.isPreview() {
		return w.run(ctx, OpPreview, f)
	}
	return w.runChange(ctx, OpDestroy, f)
}

// prune carries out p, and takes the members out whose objects have gone or are kept.
func (g *Group) prune(ctx context.Context, p pruning) error {
	doomed, gone := map[inventory.Entry]staleMember{}, slices.Clone(p.unlist)
	for _, m := range p.destroy {
		doomed[m.Entry] = m
	}
	for _, o := range p.orphans {
		gone = append(gone, inventory.Entry{Key: memberOf(g.key, o.Plan.Key)})
	}
	var mu sync.Mutex
	outcomes := map[string]Outcome{}
	err := g.inventory.Unwind(p.turns(), g.options.parallelism, func(e inventory.Entry) (err error) {
		var outcome Outcome
		switch member, isDoomed := doomed[inventory.Entry{Key: e.Key}]; {
		case !e.IsLeftover:
			outcome, err = g.destroyMember(ctx, member, membership{checkApproved: g.checkApproved(e.Key)}, destroy)
		case g.ensured[e.Key] != nil:
			err = g.sweep(ctx, g.ensured[e.Key])
		case isDoomed:
			_, err = g.destroyMember(ctx, member, membership{}, finishReplacement)
		}
		mu.Lock()
		defer mu.Unlock()
		if !e.IsLeftover {
			outcomes[e.Key] = outcome
		}
		if err == nil {
			gone = append(gone, e)
		}
		return err
	})
	for _, m := range p.members() {
		if outcome, reached := outcomes[m.Key]; reached {
			g.outcomes = append(g.outcomes, outcome)
		}
	}
	g.outcomes = append(g.outcomes, p.orphans...)
	return cmp.Or(err, g.inventory.Remove(ctx, gone, func(member string) error {
		if _, destroyed := outcomes[member]; destroyed {
			return g.store.Remove(ctx, MemberKey(g.key, member))
		}
		return g.store.orphanInGroup(ctx, g.key, MemberKey(g.key, member))
	}))
}

// checkSurvivors follows a prune. A member that was renamed and edited at once can have
// overwritten its predecessor's object under another ID, and has lost it now.
func (g *Group) checkSurvivors(ctx context.Context) error {
	deleted := map[string]bool{}
	for _, o := range g.outcomes {
		if o.Action == ActionDelete {
			deleted[inventory.Unversioned(o.Plan.Type)] = true
		}
	}
	suspects := slices.DeleteFunc(slices.Clone(g.order), func(e *ensured) bool { return !deleted[inventory.Unversioned(e.plan.Type)] })
	return sideBySide(len(suspects), g.options.parallelism, func(i int) error {
		w := suspects[i].workspace
		result, err := w.Refresh(ctx)
		if err != nil || result.Exists || result.ASyncInProgress {
			return err
		}
		return w.fail(OpReconcile, errors.New("its object has gone with that of a pruned member, and the next pass makes it again: name a renamed member's old key in FormerKeys"))
	})
}

// sweep destroys the objects that a member has replaced, now that nothing depends on them.
func (g *Group) sweep(ctx context.Context, e *ensured) error {
	replaced := e.plan.Action == ActionReplace && e.workspace.desired.Replace == ReplaceCreateFirst
	if e.swept || !replaced && e.plan.Leftovers == 0 {
		return nil
	}
	w := *e.workspace
	w.member, w.options.gates = membership{checkApproved: w.member.checkApproved}, nil // the gates have seen it
	_, err := w.runChange(ctx, OpReconcile, finishReplacement)
	e.swept = err == nil
	return err
}

func finishReplacement(ctx context.Context, e *execution) (Outcome, error) {
	t, outcome := e.task, e.workspace.noOutcome()
	if err := t.open(ctx); err != nil {
		return outcome, err
	}
	_, err := t.recoverer.CloseIntent(ctx)
	rec := t.journal.Record()
	steps := decideSweep(rec)
	if err != nil || len(steps) == 0 || t.reader.Current() == nil {
		return outcome, err
	}
	outcome.Plan.Leftovers = len(rec.State.Deposed)
	return sweep(ctx, e, outcome, steps)
}
