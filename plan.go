package settle

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/schema"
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
	// ActionUnknown occurs only in a preview, for an existing object whose
	// parameters depend on a change that has not been made.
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
}

// Exists reports whether there is an object already.
func (p PlanResult) Exists() bool { return p.Action != ActionCreate }

// UpToDate reports whether there is nothing to do.
func (p PlanResult) UpToDate() bool { return p.Action == ActionNone && p.Leftovers == 0 }

// String describes the plan in a line, and then each change in another.
func (p PlanResult) String() string {
	lines := []string{fmt.Sprintf("%s %s %q", p.Action, p.Type, p.Key)}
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
	text := fmt.Sprintf("%s: %s -> %s", c.Path, Value{tree: c.Before}, Value{tree: c.After})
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
}

func noOutcome(key, resourceType string) Outcome {
	return Outcome{Action: ActionNone, Plan: PlanResult{Key: key, Type: resourceType, Action: ActionNone}}
}

// differ lists the changes of one plan.
type differ struct {
	schema  *schema.Object
	forcing []tree.Path
	changes []Change
}

// describe turns an engine's plan into one that can be shown.
func describe(plan *engine.Plan, m masks) (changes []Change, replacePaths []string) {
	before, after := m.apply(plan.Before), m.apply(plan.After)
	if before == nil {
		before = map[string]any{}
	}
	secrets := slices.Concat(tree.Find[tree.Secret](before), tree.Find[tree.Secret](after))
	d := differ{schema: m.schema.Object}
	for _, path := range m.schema.Addressable(plan.ForcesReplace) {
		if i := slices.IndexFunc(secrets, path.Within); i >= 0 {
			path = secrets[i] // its keys are part of the secret
		}
		d.forcing = tree.Union(d.forcing, []tree.Path{path})
	}
	d.compare(nil, before, after)
	return d.changes, tree.Strings(d.forcing)
}

func (d *differ) compare(at tree.Path, before, after any) {
	beforeMap, wasMap := before.(map[string]any)
	afterMap, isMap := after.(map[string]any)
	beforeList, wasList := before.([]any)
	afterList, isList := after.([]any)
	switch {
	case wasMap && isMap && (len(at) == 0 || !hasLoneNull(beforeMap, afterMap) && !hasLoneNull(afterMap, beforeMap)):
		keys := slices.Concat(tree.Keys(beforeMap), tree.Keys(afterMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			d.compare(at.Key(key), beforeMap[key], afterMap[key])
		}
	case wasList && isList && len(beforeList) == len(afterList) && !d.isSet(at):
		for i := range beforeList {
			d.compare(at.Index(i), beforeList[i], afterList[i])
		}
	case !reflect.DeepEqual(tree.Reveal(before), tree.Reveal(after)):
		d.changes = append(d.changes, Change{
			Path: at.String(), Before: tree.Mask(before), After: tree.Mask(after),
			ForcesReplacement: slices.ContainsFunc(d.forcing, func(p tree.Path) bool { return at.Within(p) || p.Within(at) }),
		})
	}
}

// hasLoneNull reports whether a has a null under a key that b lacks: a
// difference that shows only in the maps as a whole.
func hasLoneNull(a, b map[string]any) bool {
	for key, v := range a {
		if _, shared := b[key]; v == nil && !shared {
			return true
		}
	}
	return false
}

func (d *differ) isSet(at tree.Path) bool {
	resolved, err := d.schema.Resolve(at.Index(0))
	return err == nil && len(resolved) <= len(at)
}
