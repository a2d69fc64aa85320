package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/internal/approval"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/inventory"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tree"
)

// Group is one pass over a set of resources that feed one another. It is valid
// only inside the function that it was passed to, where it may be used from
// several goroutines.
type Group struct {
	store   *WorkspaceStore
	key     string
	kind    OperationType
	options workspaceOptions
	journal *journal.Journal
	// ctx is that of the pass, which bounds the writes of its inventory.
	ctx context.Context
	// slowReads outlives the pass. It is nil unless the pass is under WithAsync.
	slowReads *slowReads

	// A pass is in one of five modes:
	//
	//   - By default it makes each change as it finds it.
	//   - With the kind OpPreview, it plans each member and writes nothing.
	//   - With collectsPlan, it checks each member, and notes changes for a [GroupPlan] in
	//     place of making them. PlanGroup does so within a preview.
	//   - With approved, it makes only the changes that lie within that.
	//   - With validation, it reads no record, and has providers check the parameters.
	collectsPlan bool
	approved     map[string]record.Approved
	validation   *groupValidation

	// opened has the pass's ephemeral resources.
	opened provider.Scope

	mu        sync.Mutex
	over      bool
	inventory *inventory.Inventory
	// ensured has the members that the pass has asked for, which order has as they began.
	ensured  map[string]*ensured
	order    []*ensured
	orphaned map[string]bool
	// movedAway has the former keys whose records have moved, or in a plan, would.
	movedAway map[string]bool
	// foundChanges means that the plan which is being collected is not empty.
	foundChanges bool
	setups       provider.Setups
	outcomes     []Outcome
	// failure is the first error of any call, even one that the function ignored.
	failure error
	calls   sync.WaitGroup
}

// ensured is a member that this pass has asked for.
type ensured struct {
	key       string
	workspace *Workspace
	plan      PlanResult
	// swept means that the objects which it has replaced have been seen to.
	swept bool
}

// membership is what a group asks of an operation on one of its members.
type membership struct {
	// expectsRecord means that the inventory says that the member has had a record.
	expectsRecord bool
	// expectsFormer, which may be nil, says the same of one of its former keys.
	expectsFormer func(formerKey string) bool
	// isPruned means that the operation was made from an earlier read of the member's record.
	isPruned bool
	// plansOnly ends the operation before its first change.
	plansOnly bool
	// Each of these may be nil. checkApproved may refuse a change before the gates see it,
	// prepare follows the gates, and prepareMove comes before a move from a former key.
	checkApproved func(*approval.Proposal) error
	prepare       func(deposes bool) (rank int, _ error)
	prepareMove   func(formerKey string) error
}

// MemberKey returns the key of the record of a group's member. The member's part
// is escaped as in a URL, so that no two groups can make the same key.
func MemberKey(group, member string) string { return group + "/" + url.PathEscape(member) }

// ParseMemberKey undoes [MemberKey], as for the key in a [PlanResult] or an [*Error]. It
// reports whether key is that of a member of group.
func ParseMemberKey(group, key string) (member string, ok bool) {
	member = memberOf(group, key)
	return member, member != ""
}

func memberOf(group, key string) string {
	escaped, ok := strings.CutPrefix(key, group+"/")
	if !ok {
		return ""
	}
	member, _ := url.PathUnescape(escaped) // what was not escaped is no member
	return member
}

func (g *Group) fail(err error) error {
	if _, described := errors.AsType[*Error](err); described {
		return err
	}
	return newError(g.kind, g.key, "", err)
}

// callFunction calls the caller's function, and ends the time in which g may be used.
func (g *Group) callFunction(ensure func(*Group) error) (err error) {
	defer func() {
		g.mu.Lock()
		g.over = true
		g.mu.Unlock()
		g.calls.Wait()
		if err == nil {
			err = g.failure
		}
	}()
	if ensure == nil {
		return g.fail(errs.Invalidf("the group has no function"))
	}
	return ensure(g)
}

// call runs f as a call of the caller's function, whose failure spoils the pass.
func (g *Group) call(f func() error) error {
	g.mu.Lock()
	if g.over {
		g.mu.Unlock()
		return g.fail(fmt.Errorf("the pass is %w", ErrClosed))
	}
	g.calls.Add(1)
	g.mu.Unlock()
	defer g.calls.Done()

	err := g.fail(f())
	if g.validation != nil && g.ctx.Err() == nil {
		g.validation.note(err)
		return nil // so that the function goes on, and shows what else is wrong
	}
	g.locked(func() { g.failure = cmp.Or(g.failure, err) })
	return err
}

func (g *Group) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// Planning reports whether Ensure is only planning: in a preview, in
// [WorkspaceStore.ValidateGroup], and under [WithGroupGate] from the first change that
// is yet to be approved. Attributes are then as planned, and some may be unknown. A
// function with effects of its own must skip them.
func (g *Group) Planning() (planning bool) {
	g.locked(func() { planning = g.foundChanges || g.isPreview() || g.validation != nil })
	return planning
}

// Ensure reconciles one of the group's resources, and returns its attributes.
// Its Key need only be unique within the group. It is taken to depend on each
// resource whose Ensure has returned by now.
//
// Return Ensure's error, [ErrPending] included. Even if the function goes on,
// the pass has failed.
func (g *Group) Ensure(ctx context.Context, resource Resource, setup Setup) (Attributes, error) {
	attributes, err := g.EnsureAll(ctx, setup, resource)
	return attributes[0], err
}

// EnsureAll is Ensure for resources that do not depend on one another. It reconciles
// them side by side, within [WithParallelism], and they are destroyed so too. It
// returns the attributes of each, and the first error, after which it begins no other.
func (g *Group) EnsureAll(ctx context.Context, setup Setup, resources ...Resource) ([]Attributes, error) {
	if g.validation != nil {
		return g.validateAll(ctx, setup, resources)
	}
	attributes := make([]Attributes, len(resources))
	err := g.call(func() error {
		members, keys := make([]*ensured, len(resources)), make([]string, len(resources))
		for i, resource := range resources {
			var err error
			if members[i], err = g.addMember(ctx, OpReconcile, resource, setup); err != nil {
				return err
			}
			keys[i] = resource.Key
		}
		g.locked(func() { g.inventory.Begin(keys...) })
		return sideBySide(len(members), g.options.parallelism, func(i int) (err error) {
			attributes[i], err = g.ensure(ctx, members[i])
			return err
		})
	})
	return attributes, err
}

// sideBySide calls f with each index below n, for at most limit at once. It returns the
// first error, after which it begins no other call.
func sideBySide(n, limit int, f func(i int) error) error {
	if n == 1 {
		return f(0)
	}
	calls, failed := errgroup.WithContext(context.Background())
	calls.SetLimit(limit)
	for i := range n {
		calls.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return f(i)
		})
	}
	return calls.Wait()
}

// addMember checks a resource, and makes it one of those that the pass ensures.
func (g *Group) addMember(ctx context.Context, op OperationType, resource Resource, setup Setup) (*ensured, error) {
	e, formers := &ensured{key: resource.Key}, resource.FormerKeys
	if e.key == "" {
		return nil, newError(op, "", resource.Type, checkKey(e.key))
	}
	if err := cmp.Or(tree.CheckUnprinted(e.key), inventory.CheckKey(e.key)); err != nil { // escaping would hide both
		return nil, newError(op, e.key, resource.Type, errs.Invalidf("the Key: %w", err))
	}
	resource.Key, resource.FormerKeys = MemberKey(g.key, e.key), nil
	recordedFormers := map[string]bool{}
	g.locked(func() {
		for _, former := range formers {
			// A quiet pass need not look for a record that the inventory knows to have gone.
			if g.inventory.Has(former) || !g.inventory.IsRecorded(e.key) {
				resource.FormerKeys = append(resource.FormerKeys, MemberKey(g.key, former))
			}
			recordedFormers[former] = g.inventory.IsRecorded(former)
		}
	})
	w, err := g.store.workspace(ctx, op, resource, setup, g.options)

	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err != nil:
	case g.ensured[e.key] != nil:
		err = w.fail(op, errs.Invalidf("the key is used twice in one pass"))
	case g.orphaned[e.key]:
		delete(g.orphaned, e.key)
		err = w.fail(op, errBothEnsuredAndOrphaned(e.key))
	default:
		err = w.fail(op, g.setups.Add(w.setup, false))
	}
	if err != nil {
		outcome, _ := noOutcome(resource.Key, resource.Type).withErr(err)
		g.outcomes = append(g.outcomes, outcome)
		return nil, err
	}
	w.target.Group, w.member = g.key, g.membership(e.key, recordedFormers)
	e.workspace, g.ensured[e.key], g.order = w, e, append(g.order, e)
	return e, nil
}

func errBothEnsuredAndOrphaned(key string) error {
	return errs.Invalidf("%q is both ensured and orphaned", key)
}

func (g *Group) membership(key string, recordedFormers map[string]bool) membership {
	return membership{
		expectsRecord: g.inventory.IsRecorded(key), checkApproved: g.checkApproved(key),
		expectsFormer: func(formerKey string) (expects bool) {
			former := memberOf(g.key, formerKey)
			g.locked(func() { expects = recordedFormers[former] && !g.movedAway[former] })
			return expects
		},
		prepare: func(deposes bool) (rank int, err error) {
			g.locked(func() { rank, err = g.inventory.Prepare(g.ctx, key, deposes) })
			return rank, err
		},
		prepareMove: func(formerKey string) error {
			g.mu.Lock()
			defer g.mu.Unlock()
			former := memberOf(g.key, formerKey)
			switch {
			case g.over:
				return ErrPending // the check has outlasted its pass
			case g.ensured[former] != nil || g.movedAway[former]:
				return errs.Invalidf("another member of the pass has that key, or names it too")
			}
			if g.movedAway[former] = true; g.isPreview() || g.collectsPlan {
				return nil
			}
			return g.inventory.PrepareMove(g.ctx, former, key)
		},
	}
}

// ensure reconciles one member, or plans it.
func (g *Group) ensure(ctx context.Context, e *ensured) (Attributes, error) {
	outcome, err := g.reconcileMember(ctx, e.workspace)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.collectsPlan && g.foundChanges && mayAwaitAChange(err) {
		outcome, err = e.workspace.noOutcome(), nil
		outcome.Action, outcome.Plan.Action, outcome.planned = ActionUnknown, ActionUnknown, unknownAttributes()
	}
	deferred := g.collectsPlan && err == nil && (outcome.Plan.isDue() || outcome.policyChangeWaits)
	outcome.Err, e.plan, g.foundChanges = err, outcome.Plan, g.foundChanges || deferred
	g.outcomes = append(g.outcomes, outcome)
	g.inventory.End(e.key, err == nil && !deferred)
	if outcome.planned.value != nil {
		return outcome.planned, err
	}
	return outcome.Attributes, err
}

func (g *Group) reconcileMember(ctx context.Context, w *Workspace) (Outcome, error) {
	switch {
	case g.isPreview(), g.collectsPlan && len(unknownInputs(w.desired, w.setup)) > 0:
		return w.run(ctx, OpPreview, preview)
	case !g.collectsPlan:
		return w.runChange(ctx, OpReconcile, reconcile)
	}
	// This is an ordinary check, and costs no more, until it finds something to do.
	planner := *w
	planner.member.plansOnly = true
	outcome, err := planner.runChange(ctx, OpReconcile, reconcile)
	if errors.Is(err, errMoveIsDue) {
		return w.run(ctx, OpPreview, preview)
	}
	return outcome, err
}

// mayAwaitAChange reports whether err, which has stopped the planning of a member or the
// read of a data source, may come only from the lack of something that is yet to be made.
func mayAwaitAChange(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && len(failure.Diagnostics) > 0 && Retryable(err)
}

// Provide supplies setups that no resource of this pass may use, so that those
// of an earlier pass can be destroyed with them.
func (g *Group) Provide(ctx context.Context, setups ...Setup) error {
	return g.call(func() error {
		for _, setup := range setups {
			config, err := g.store.findProvider(ctx, setup)
			if err == nil {
				g.locked(func() { err = g.setups.Add(config, true) })
			}
			if err == nil && g.validation != nil {
				g.validation.validateSetup(ctx, config)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Orphan takes a resource out of the group and deletes its record, leaving its
// object as it is. That is done when the function returns, even with an error. A key
// that is not in the group is no error, and one that the pass also ensures is.
func (g *Group) Orphan(_ context.Context, key string) error {
	return g.call(func() (err error) {
		g.locked(func() {
			if g.ensured[key] != nil {
				err = errBothEnsuredAndOrphaned(key)
			} else {
				g.orphaned[key] = true
			}
		})
		return err
	})
}
