package settle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/settle/settle/internal/approval"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/timeout"
	"github.com/settle/settle/internal/tree"
)

// Converge runs ensure, which calls [Group.Ensure] for each resource that should
// exist. If all of that succeeds, the resources that earlier passes ensured and
// this one did not are pruned: destroyed, each before those that it depends on, or
// as their [DeletionPolicy] says. A pass that fails, whose ctx has ended, or that is
// pending under [WithAsync], prunes none of them.
//
// It returns an outcome for each resource that it reached, beside an error too.
// A member's record has the key that [MemberKey] returns.
func (s *WorkspaceStore) Converge(ctx context.Context, key string, ensure func(*Group) error, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpConverge, key, ensure, opts)
}

// PreviewGroup says what Converge would do to each resource, and does none of it.
// [WorkspaceStore.PlanGroup] gives only the changes, with a digest to approve.
//
// Within it, Ensure returns attributes as planned, some of them not yet known. A resource
// that depends on those is planned with them, and its plan lists them in Awaits.
func (s *WorkspaceStore) PreviewGroup(ctx context.Context, key string, ensure func(*Group) error, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpPreview, key, ensure, opts)
}

// DestroyGroup prunes all of a group's resources, and removes their records and its
// own. It needs no parameters, and of the setups only those that are not
// [Setup.FitsInRecord]. An unknown key is no error.
func (s *WorkspaceStore) DestroyGroup(ctx context.Context, key string, setups []Setup, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpDestroy, key, func(g *Group) error { return g.Provide(ctx, setups...) }, opts)
}

func (s *WorkspaceStore) pass(ctx context.Context, kind OperationType, key string, ensure func(*Group) error, opts []WorkspaceOption) (outcomes []Outcome, _ error) {
	options := newOptions(opts)
	err := s.withKey(ctx, kind, key, func(passCtx context.Context, h *keyHold) (err error) {
		next := func() *Group { return s.newGroup(passCtx, h, options) }
		if len(options.groupGates) > 0 && kind != OpPreview {
			outcomes, err = s.passUnderGates(ctx, next, ensure)
		} else {
			g := next()
			err = g.run(ctx, ensure)
			outcomes = g.outcomes
		}
		if err != nil || kind != OpDestroy {
			return err
		}
		h.key.slowReads.forget()
		return newError(kind, key, "", h.journal.Delete(passCtx))
	})
	return outcomes, err
}

func (s *WorkspaceStore) newGroup(ctx context.Context, h *keyHold, options workspaceOptions) *Group {
	g := &Group{
		store: s, key: h.key.name, kind: h.op.kind, options: options, journal: h.journal, ctx: ctx,
		ensured: map[string]*ensured{}, orphaned: map[string]bool{}, movedAway: map[string]bool{},
	}
	if options.async != nil && !g.isPreview() {
		g.slowReads = &h.key.slowReads
	}
	return g
}

func (g *Group) isPreview() bool { return g.kind == OpPreview }

// run is one pass: the caller's function, and then the pruning. caller is the context
// that the pass was called with.
func (g *Group) run(caller context.Context, ensure func(*Group) error) (err error) {
	ctx := g.ctx
	defer func() { err = alsoFailed(err, g.fail(g.opened.End())) }()
	if g.inventory, err = g.store.loadInventory(ctx, g.journal); err != nil {
		return g.fail(err)
	}
	if g.kind == OpDestroy && !g.journal.Record().Exists() {
		if err := g.checkNoMembers(ctx); err != nil {
			return g.fail(err)
		}
	}
	if err = g.callFunction(ensure); err == nil {
		// A loop over members commonly ends early, with no error, once its context has.
		err = g.fail(cmp.Or(caller.Err(), ctx.Err()))
	}
	if orphaning := g.fail(g.orphanMembers(ctx)); err == nil {
		err = orphaning
	}
	if err != nil {
		if !g.foundChanges {
			_ = g.inventory.Finish(context.WithoutCancel(ctx), false) // harmless to lose: each member was listed before its change
		}
		return err
	}
	return g.fail(g.complete(ctx))
}

// complete ends a pass whose function has succeeded.
func (g *Group) complete(ctx context.Context) error {
	p, err := g.survey(ctx)
	if err != nil {
		return err
	}
	onlyLooks := g.collectsPlan || g.isPreview()
	var deletions []Outcome
	if onlyLooks || g.approved != nil || len(g.options.gates) > 0 {
		if deletions, err = g.planDeletions(ctx, p.members()); err != nil {
			g.outcomes = append(g.outcomes, slices.DeleteFunc(deletions, func(o Outcome) bool { return o.Err == nil && !g.isPreview() })...)
			return err
		}
	}
	due := slices.DeleteFunc(slices.Concat(deletions, p.orphans), func(o Outcome) bool { return !o.Plan.isDue() })
	if g.foundChanges = g.foundChanges || g.collectsPlan && len(due) > 0; g.foundChanges || g.isPreview() {
		g.outcomes = append(g.outcomes, due...)
		return nil
	}
	if err := g.approvePrune(ctx, due); err != nil {
		return err
	}
	if err := g.inventory.Finish(ctx, len(g.inventory.Members()) > len(g.order)); err != nil {
		return err
	}
	if err := g.prune(ctx, p); err != nil {
		return err
	}
	for _, e := range slices.Backward(g.order) {
		if err := g.sweep(ctx, e); err != nil {
			return err
		}
	}
	if g.inventory.Approved != nil {
		g.inventory.Approved = nil
		if err := g.inventory.Save(ctx); err != nil {
			return err
		}
	}
	return g.checkSurvivors(ctx)
}

// approvePrune has every deletion approved before the first is made.
func (g *Group) approvePrune(ctx context.Context, due []Outcome) error {
	for _, o := range due {
		if checkApproved := g.checkApproved(memberOf(g.key, o.Plan.Key)); checkApproved != nil {
			if err := checkApproved(cmp.Or(o.proposal, &approval.Proposal{Change: record.Approved{Action: string(ActionOrphan)}})); err != nil {
				return err
			}
		}
	}
	due = slices.DeleteFunc(due, func(o Outcome) bool { return o.Action != ActionDelete })
	for _, e := range g.order {
		if e.plan.Leftovers > 0 && e.plan.Action != ActionReplace { // a replacement is approved as a whole
			due = append(due, Outcome{Action: ActionReplace, Plan: PlanResult{Key: e.plan.Key, Type: e.plan.Type, Action: ActionReplace, Leftovers: e.plan.Leftovers}})
		}
	}
	for _, o := range due {
		if err := g.askGatesSafely(ctx, o.Plan); err != nil {
			o.Err = newError(OpDestroy, o.Plan.Key, o.Plan.Type, err)
			g.outcomes = append(g.outcomes, o)
			return o.Err
		}
	}
	return nil
}

// askGatesSafely turns a gate's panic into an error, as an operation on one resource does.
func (g *Group) askGatesSafely(ctx context.Context, plan PlanResult) (err error) {
	defer recoverInto(&err, g.store.keys)
	return askGates(ctx, g.options.gates, plan)
}

func (s *WorkspaceStore) loadInventory(ctx context.Context, j *journal.Journal) (*inventory.Inventory, error) {
	return inventory.Load(ctx, j, func() (map[string]record.Record, error) { return s.findMembers(ctx, j.Key) })
}

// findMembers returns the records that name group as theirs, by their members' keys.
func (s *WorkspaceStore) findMembers(ctx context.Context, group string) (map[string]record.Record, error) {
	listing, cancel := timeout.With(ctx, "read", s.timeouts.Read)
	defer cancel()
	keys, err := s.storage.List(listing, group+"/")
	if err != nil {
		return nil, fmt.Errorf("list the records: %w", err)
	}
	found := map[string]record.Record{}
	for _, key := range keys {
		if rec, err := s.load(ctx, key); err != nil {
			return nil, fmt.Errorf("%q: %w", key, err)
		} else if rec.Meta.Group == group {
			found[memberOf(group, key)] = rec
		}
	}
	return found, nil
}

// checkNoMembers tells a group that never was from one whose record is lost.
func (g *Group) checkNoMembers(ctx context.Context) error {
	found, err := g.store.findMembers(ctx, g.key)
	for _, member := range tree.Keys(found) {
		if found[member].IsLive() {
			return errs.BadRecordf("the group's record is missing, though its member %q is not: restore the record, or converge the group once, or destroy each member", MemberKey(g.key, member))
		}
	}
	return err
}

// orphanMembers carries out the function's calls of Orphan, or adds them to the plan.
func (g *Group) orphanMembers(ctx context.Context) error {
	for _, member := range tree.Keys(g.orphaned) {
		if !g.inventory.Has(member) {
			continue
		}
		if g.collectsPlan {
			rec, _ := g.store.load(ctx, MemberKey(g.key, member)) // a damaged record goes too
			g.outcomes, g.foundChanges = append(g.outcomes, orphanOutcome(MemberKey(g.key, member), rec)), true
		} else if g.approved != nil && g.approved[member].Action != string(ActionOrphan) {
			return errPlanGrew
		}
	}
	if g.collectsPlan || g.isPreview() {
		return nil
	}
	return g.inventory.Remove(ctx, inventory.Entries(tree.Keys(g.orphaned)...), func(member string) error {
		return g.store.orphanInGroup(ctx, g.key, MemberKey(g.key, member))
	})
}
