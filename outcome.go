package settle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/settle/settle/internal/approval"
	"github.com/settle/settle/internal/tree"
)

// Action is what is done to an object.
type Action string

// The actions.
const (
	ActionNone    Action = "none"
	ActionCreate  Action = "create"
	ActionImport  Action = "import"
	ActionUpdate  Action = "update"
	ActionReplace Action = "replace"
	ActionDelete  Action = "delete"
	// ActionOrphan is that of a group's member whose record goes and whose object stays.
	ActionOrphan Action = "orphan"
	// ActionUnknown occurs only in a preview, for an existing object whose
	// parameters depend on a change that has not been made. Where the provider could
	// plan with them, it is only the outcome's, and the plan has the update that
	// may follow.
	ActionUnknown Action = "unknown"
)

// PlanResult says what it would take to reach the desired state. It holds no
// sensitive value.
type PlanResult struct {
	Key, Type string
	// Action is never ActionImport.
	Action Action
	// Changes are the attributes that differ, in order of their paths.
	Changes []Change

	// ReplacePaths are the attributes that force a replacement. There may be
	// none if the object is Tainted, or if a new [Resource.Rotation] is the cause.
	ReplacePaths []string
	// Tainted means that the object's create did not finish.
	Tainted bool
	// Leftovers counts the old objects that a create-first replacement has yet
	// to destroy.
	Leftovers int
	// Awaits are the parameters that a preview does not know yet.
	Awaits []string
	// Adopts means that the object is adopted first.
	Adopts bool
	// FormerKey and FormerType are set if the record is first moved from another key, or
	// its object turned from another type.
	FormerKey, FormerType string

	// Drift has the paths of those Changes that undo a change made outside settle, and
	// Vanished means that the recorded object has gone. Drift whose repair has to wait
	// is remembered in memory, so after a restart it looks like an edit.
	Drift    []string
	Vanished bool
}

// Exists reports whether there is an object already.
func (p PlanResult) Exists() bool { return p.Action != ActionCreate }

// UpToDate reports whether no object has to change. Its record may yet adopt it, or move.
func (p PlanResult) UpToDate() bool { return p.Action == ActionNone && p.Leftovers == 0 }

// isDue reports whether there is anything to do, to the object or to its record.
func (p PlanResult) isDue() bool { return !p.UpToDate() || p.Adopts || p.movedFrom() != "" }

func (p PlanResult) movedFrom() string { return cmp.Or(p.FormerKey, p.FormerType) }

// String describes the plan in a line, and then each change in another.
func (p PlanResult) String() string {
	lines := []string{fmt.Sprintf("%s %s %q", p.Action, p.Type, p.Key)}
	if p.movedFrom() != "" {
		lines[0] += fmt.Sprintf(", moved from %q", p.movedFrom())
	}
	if p.Adopts {
		lines[0] += ", adopted first"
	}
	for _, c := range p.Changes {
		lines = append(lines, "  "+c.String())
	}
	if len(p.Awaits) > 0 {
		lines = append(lines, "  not yet known: "+strings.Join(p.Awaits, ", "))
	}
	return strings.Join(lines, "\n")
}

// causes returns the paths that explain the plan, without those that merely
// become unknown because of them.
func (p PlanResult) causes() []string {
	if len(p.ReplacePaths) > 0 {
		return p.ReplacePaths
	}
	var known, unknown []string
	for _, c := range p.Changes {
		if c.After == tree.UnknownText {
			unknown = append(unknown, c.Path)
		} else {
			known = append(known, c.Path)
		}
	}
	if known == nil {
		return unknown
	}
	return known
}

// Change is one attribute that differs. A set or a sensitive value is compared
// as a whole.
type Change struct {
	Path string
	// Before and After are as JSON would decode, with exact numbers. The text
	// "(sensitive)" or "(known after apply)" stands for what cannot be shown.
	Before, After     any
	ForcesReplacement bool
}

func (c Change) String() string {
	show := func(v any) string { return cmp.Or(Value{tree: v}.String(), `""`) }
	text := fmt.Sprintf("%s: %s -> %s", c.Path, show(c.Before), show(c.After))
	if c.ForcesReplacement {
		text += " (forces replacement)"
	}
	return text
}

// Outcome is what a reconcile did, or in a preview, would do. Beside an error,
// it says how far that got.
type Outcome struct {
	// Action is that of Plan, but ActionImport if the object was adopted first.
	Action Action
	Plan   PlanResult
	// Attributes are those of the object afterwards.
	Attributes Attributes
	Warnings   []Diagnostic
	// Duplicates are the IDs of objects that match the resource's FindBy, have appeared
	// since one of its creates began, and are in no record. settle deletes none of them.
	Duplicates []string
	// Err is the error that came with it. In a group, it is this resource's own, or under
	// a [GroupGate], the one that kept its plan from being carried out.
	Err error

	// planned is what Attributes would become, and proposal is the plan as a group's
	// gate approves it. They are set only if the change was not made.
	planned  Attributes
	proposal *approval.Proposal
	// policyChangeWaits means that a member's new Deletion policy waits until its group's plan is approved.
	policyChangeWaits bool
}

// String says in a line what was done to what, or why not. Plan has the details.
func (o Outcome) String() string {
	if o.Err != nil {
		return o.Err.Error()
	}
	return fmt.Sprintf("%s %s %q", o.Action, o.Plan.Type, o.Plan.Key)
}

func (o Outcome) withErr(err error) (Outcome, error) {
	o.Err = err
	return o, err
}

func noOutcome(key, resourceType string) Outcome {
	return Outcome{Action: ActionNone, Plan: PlanResult{Key: key, Type: resourceType, Action: ActionNone}}
}
