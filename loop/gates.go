package loop

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle"
)

// gates are the options that say which plans may be applied.
type gates struct {
	mode               Mode
	maxDeletes         int
	approvalRequired   bool
	resolutionRequired bool
	policy             Policy
}

// facts are all that [decide] knows of a plan that has changes.
type facts struct {
	plan *plan
	// module is what the plan was made from.
	module   *module
	record   record
	approved bool
	now      time.Time
	// retained is the module that was last applied, if any, and retainedErr says why
	// it could not be read. Only a plan that deletes needs them.
	retained    *module
	retainedErr error
	// pathDependent are the addresses that a takeover would change only because the CLI runs
	// in the working copy.
	pathDependent []string
}

// A decision says what becomes of a plan. The two checks that need the outside
// world come first, in the order of their fields, and either may still stop it.
// The zero decision only reports the plan.
type decision struct {
	// rereadModule means that the module must be read again and be the same. A file
	// that was read half-way through being saved has grown since.
	rereadModule bool
	// askPolicy means that the caller's Policy must accept the plan.
	askPolicy bool

	apply bool
	// blocked is a [*BlockedError] if a gate holds the plan back.
	blocked error
}

// decide puts a plan through the gates, in order. It reads and changes nothing
// outside its arguments. A new gate goes here.
func decide(g gates, f facts) (d decision) {
	if g.mode == ModeObserve {
		return d
	}
	if d.blocked = unconfirmedGate(g, f.record); d.blocked != nil {
		return d
	}
	if !f.approved && !f.plan.destroy {
		if d.blocked = takeoverGate(f); d.blocked != nil {
			return d
		}
		deletes := f.guardedDeletes()
		if d.blocked = deletionGate(f, deletes, g.maxDeletes); d.blocked != nil {
			return d
		}
		d.rereadModule = len(deletes) > 0
		if d.blocked = convergenceGate(f); d.blocked != nil {
			return d
		}
	}
	// The policy comes before approval, so that nobody approves in vain.
	d.askPolicy = g.policy != nil
	if g.approvalRequired && !f.approved {
		d.blocked = &BlockedError{GateApproval, fmt.Errorf("plan %s is not approved", f.plan.digest)}
	}
	d.apply = d.blocked == nil
	return d
}

// unconfirmedGate blocks everything while resources may exist that the state lacks.
func unconfirmedGate(g gates, rec record) error {
	unconfirmed := rec.unconfirmed()
	if !g.resolutionRequired || g.mode == ModeObserve || unconfirmed == nil {
		return nil
	}
	return &BlockedError{GateUnconfirmed, &settle.UnconfirmedCreateError{
		Intent: rec.Apply.intent(), Started: rec.Apply.Started, Err: fmt.Errorf("the state lacks %s", firstFew(unconfirmed)),
	}}
}

// takeoverGate blocks changes that the CLI would not make in the module's own directory.
func takeoverGate(f facts) error {
	if len(f.pathDependent) == 0 {
		return nil
	}
	return &BlockedError{GateTakeover, fmt.Errorf(
		"the change to %s depends on the module's absolute path, which is another in the working copy: give the module the path in a variable or, to go ahead, approve %s",
		firstFew(f.pathDependent), f.plan.digest)}
}

// guardedDeletes returns the addresses that the plan deletes or replaces, except
// those that the loop's own apply left tainted when it was cut short. Replacing
// them only finishes a plan that has passed the gates.
func (f facts) guardedDeletes() (addresses []string) {
	for _, d := range f.plan.deletes {
		halfCreated := d.tainted && f.record.Apply != nil && slices.Contains(f.record.Apply.Creates, d.address)
		if !halfCreated {
			addresses = append(addresses, d.address)
		}
	}
	return addresses
}

// deletionGate blocks more deletes than the allowance, and any at all if the
// module looks half-saved.
func deletionGate(f facts, deletes []string, allowance int) error {
	block := func(why string) error {
		return &BlockedError{GateDeletion, fmt.Errorf("the plan deletes or replaces %s, and %s; to go ahead, approve %s",
			firstFew(deletes), why, f.plan.digest)}
	}
	switch {
	case len(deletes) == 0:
		return nil
	case len(deletes) > allowance:
		return block(fmt.Sprintf("the allowance is %d", allowance))
	case f.module.Resources == 0:
		return block("the module has no resources left")
	case f.retainedErr != nil:
		return block(f.retainedErr.Error())
	case f.retained == nil:
		return nil
	}
	if emptied := f.module.Emptied(f.retained.Snapshot); len(emptied) > 0 {
		return block(firstFew(emptied) + " became empty")
	}
	return nil
}

// convergenceGate blocks a plan that would only repeat the last few applies of the
// same module, until the record's hold has ended.
func convergenceGate(f facts) error {
	unsettled := f.record.unsettled()
	isNew := func(c Change) bool { return c.Action != ActionRead && f.record.Streaks[c.Address] < unsettledAfter }
	if len(unsettled) == 0 || !f.now.Before(f.record.HoldUntil) ||
		slices.ContainsFunc(f.plan.changes, isNew) || f.module.identity() != f.record.Retained {
		return nil
	}
	return &BlockedError{GateConvergence, fmt.Errorf("every apply leaves %s with changes, so the next waits until %s",
		firstFew(unsettled), f.record.HoldUntil.Format(time.RFC3339))}
}

// firstFew joins names for an error, and only counts those after the fifth.
func firstFew(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
