package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/settle/settle/internal/approval"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tree"
)

// GroupPlan is all that a pass over a group would change. It holds no sensitive value,
// and [encoding/json] encodes it.
type GroupPlan struct {
	Key string
	// Members are the plans of those that have something to do, in the order of their
	// keys, which [ParseMemberKey] reads. One that could not be planned yet has no Changes, and once it can be, the
	// gate is asked again.
	Members []PlanResult
	// Digest is the same wherever and whenever the same changes are planned, and differs
	// if a parameter of one of them does. It covers sensitive parameters without
	// revealing them, and no write-only argument, so no ephemeral value. Of a setup it covers
	// the Name and the Account.
	Digest string
}

// Deletes counts the members that would be deleted or replaced.
func (p GroupPlan) Deletes() (n int) {
	for _, m := range p.Members {
		if m.Action == ActionDelete || m.Action == ActionReplace || m.Leftovers > 0 {
			n++
		}
	}
	return n
}

// String describes the plan in a line, and then each member's.
func (p GroupPlan) String() string {
	if len(p.Members) == 0 {
		return fmt.Sprintf("group %q: nothing to do", p.Key)
	}
	lines := []string{fmt.Sprintf("group %q: %d to change, of which %d to delete or replace (digest %s)", p.Key, len(p.Members), p.Deletes(), p.Digest)}
	for _, m := range p.Members {
		lines = append(lines, m.String())
	}
	return strings.Join(lines, "\n")
}

// PlanGroup returns the plan that a [GroupGate] would be shown by Converge, and changes
// nothing. With a function that ensures nothing, it is that of DestroyGroup.
func (s *WorkspaceStore) PlanGroup(ctx context.Context, key string, ensure func(*Group) error, opts ...WorkspaceOption) (plan GroupPlan, _ error) {
	err := s.withKey(ctx, OpPreview, key, func(passCtx context.Context, h *keyHold) error {
		g := s.newGroup(passCtx, h, newOptions(opts))
		g.collectsPlan = true
		err := g.run(ctx, ensure)
		if err == nil {
			plan, _ = g.changes().plan(key)
		}
		return err
	})
	return plan, err
}

// plannedChange is one member's part of a plan, as it is shown and as it is approved.
type plannedChange struct {
	shown    PlanResult
	proposal approval.Proposal
}

// plannedChanges are by their members' keys.
type plannedChanges map[string]plannedChange

// changes returns what a pass that has only planned has found to do.
func (g *Group) changes() plannedChanges {
	changes := plannedChanges{}
	for _, o := range g.outcomes {
		if !o.Plan.isDue() {
			continue
		}
		c := plannedChange{o.Plan, approval.Proposal{Key: o.Plan.Key, Change: record.Approved{Action: string(o.Plan.Action), MovedFrom: o.Plan.movedFrom()}}}
		if o.proposal != nil {
			c.proposal = *o.proposal
		}
		if c.shown.Action == ActionNone && c.shown.Leftovers > 0 {
			c.shown.Action = ActionReplace
		}
		changes[memberOf(g.key, o.Plan.Key)] = c
	}
	return changes
}

func (changes plannedChanges) plan(group string) (GroupPlan, map[string]record.Approved) {
	plan, approved := GroupPlan{Key: group}, make(map[string]record.Approved, len(changes))
	for _, member := range tree.Keys(changes) {
		plan.Members, approved[member] = append(plan.Members, changes[member].shown), changes[member].proposal.Approved()
	}
	plan.Digest = approval.Digest(group, approved)
	return plan, approved
}

// areWithin reports whether approved allows all of the changes. A member that cannot be
// planned yet passes if it could not be then, since it is checked again before it is changed.
func (changes plannedChanges) areWithin(approved map[string]record.Approved) bool {
	for member, c := range changes {
		was, ok := approved[member]
		stillUnplanned := c.proposal.Inputs == nil && reflect.DeepEqual(c.proposal.Change, was)
		if !ok || !stillUnplanned && !c.proposal.IsWithin(was) {
			return false
		}
	}
	return true
}

// remainderOf returns approved without the members that have nothing left to do. While
// another member holds the plan up, those could otherwise be replaced again and again.
func (changes plannedChanges) remainderOf(approved map[string]record.Approved) map[string]record.Approved {
	remainder := maps.Clone(approved)
	maps.DeleteFunc(remainder, func(member string, _ record.Approved) bool {
		_, isDue := changes[member]
		return !isDue
	})
	return remainder
}

// toApprove returns plan, which is for the object with that ID, as a group's gate approves it.
func toApprove(plan PlanResult, id string) record.Approved {
	change := record.Approved{
		Action: string(plan.Action), Adopts: plan.Adopts, MovedFrom: plan.movedFrom(), Object: id,
		Sweeps: plan.Leftovers > 0 && plan.Action != ActionDelete, // a delete takes them with it
	}
	if plan.Action == ActionUpdate {
		for _, c := range plan.Changes {
			path, _ := tree.ParsePath(c.Path) // it was written from one
			change.Attributes = append(change.Attributes, tree.Roots(path)...)
		}
		change.Attributes = slices.Compact(change.Attributes)
	}
	return change
}

// errPlanGrew stops a pass at a change that its approval does not cover.
var errPlanGrew = errors.New("the plan has grown since it was approved")

// checkApproved returns the check of a member's changes against the approval, if the pass has one.
func (g *Group) checkApproved(member string) func(*approval.Proposal) error {
	if g.approved == nil {
		return nil
	}
	return func(p *approval.Proposal) error {
		if approved, ok := g.approved[member]; !ok || !p.IsWithin(approved) {
			return errPlanGrew
		}
		return nil
	}
}

// maxRounds bounds how often one call plans again. Each round makes what was approved,
// after which more can be planned.
const maxRounds = 20

// passUnderGates plans, has the gates approve what is new in the plan, and makes that.
// If there is nothing to do, the planning was the whole pass.
func (s *WorkspaceStore) passUnderGates(ctx context.Context, next func() *Group, ensure func(*Group) error) (made []Outcome, err error) {
	for range maxRounds {
		planner := next()
		planner.collectsPlan = true
		if err := planner.run(ctx, ensure); err != nil || !planner.foundChanges {
			return mergeOutcomes(made, planner.outcomesNotMade(err)), err
		}
		members := planner.inventory
		if changes := planner.changes(); !changes.areWithin(members.Approved) {
			plan, approved := changes.plan(planner.key)
			if err := askGates(ctx, planner.options.groupGates, plan); err != nil {
				if members.Approved != nil { // it must not come back to life if the change is undone
					members.Approved = nil
					err = cmp.Or(members.Save(planner.ctx), err)
				}
				err = planner.fail(err)
				return mergeOutcomes(made, planner.outcomesNotMade(err)), err
			}
			members.Approved = approved
		} else {
			members.Approved = changes.remainderOf(members.Approved)
		}
		if err := members.Save(planner.ctx); err != nil {
			return made, planner.fail(err)
		}
		maker := next()
		if maker.approved = members.Approved; maker.approved == nil {
			maker.approved = map[string]record.Approved{} // only a policy is due, so no change is approved
		}
		err = maker.run(ctx, ensure)
		if made = mergeOutcomes(made, maker.outcomes); !errors.Is(err, errPlanGrew) {
			break
		}
	}
	return made, err
}

// outcomesNotMade returns the outcomes of a pass that has only planned. Each that has something
// to do gets err, for which that was not done.
func (g *Group) outcomesNotMade(err error) []Outcome {
	for i, o := range g.outcomes {
		if g.foundChanges && o.Plan.isDue() {
			g.outcomes[i].Err = cmp.Or(o.Err, err)
		}
	}
	return g.outcomes
}

// mergeOutcomes returns latest, with the changes that earlier rounds have made in the
// place of the quiet checks that followed them.
func mergeOutcomes(earlier, latest []Outcome) []Outcome {
	made := map[string]Outcome{}
	for _, o := range earlier {
		if o.Err == nil && o.Action != ActionNone {
			made[o.Plan.Key] = o
		}
	}
	for i, o := range latest {
		if was, ok := made[o.Plan.Key]; ok && o.Err == nil && o.Action == ActionNone {
			latest[i] = was
		}
		delete(made, o.Plan.Key)
	}
	return append(latest, slices.DeleteFunc(earlier, func(o Outcome) bool { return made[o.Plan.Key].Action == "" })...)
}
