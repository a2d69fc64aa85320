package settle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// This file decides what is done to an object, in pure functions of the record, of
// what the provider has said, and of what the caller wants. What to make of a create
// whose result was lost is in internal/recovery.

// observation is what the provider has said about a resource.
type observation struct {
	// object is what the plan starts from. It is nil if there is no object.
	object *tfstate.Object
	// origin says where object comes from, and id is its ID as it may be shown.
	origin origin
	id     func() string

	plan *engine.Plan
	// rotated means that the resource has asked for a new object by its Rotation.
	rotated bool
	// shown is plan as a caller may see it.
	shown PlanResult

	// lookedUp means that the provider was asked for what has the resource's ID or
	// identity, and occupant is its answer.
	lookedUp bool
	occupant *tfstate.Object
	// lost is the search that has just failed to find the object of a lost create.
	lost *record.Search
}

// origin is a place in which a resource's object can be found.
type origin int

const (
	inRecord  origin = iota
	atLocator        // at the resource's ID or Identity
	inFrom           // in the resource's From
)

// change is what is to be done about a resource. The zero value does nothing.
type change struct {
	// adopt, if set, is recorded before the first step.
	adopt *tfstate.Object
	steps []step
}

// step is one effect on an object, or the destruction of all that are deposed.
type step struct {
	action stepAction
	// object is the one to update or delete, or for a create, the one to depose.
	object *tfstate.Object
	// plan is that of a create or an update.
	plan *engine.Plan
	// expectedID is where a create will put its object, if that is known, and is
	// known to have nothing in it by then.
	expectedID record.Locator
	// lost is the search that has not found the object of an earlier try at this create.
	lost *record.Search
}

type stepAction string

const (
	stepCreate stepAction = "create"
	stepUpdate stepAction = "update"
	stepDelete stepAction = "delete"
	stepSweep  stepAction = "sweep"
)

// whereToLook says where to look for an object when the record has none. With
// inRecord there is nowhere else, so the object is to be created.
func whereToLook(rec record.Record, want *desired, expectsRecord bool) (origin, error) {
	switch {
	case want.From != nil && !rec.Meta.Used:
		return inFrom, nil
	case !rec.Exists() && expectsRecord && want.Adopt == AdoptNever:
		return inRecord, errMemberLost
	case want.locator().IsSet():
		return atLocator, nil
	}
	return inRecord, nil
}

// checkAdoption applies the Adopt policy to what was found at the resource's ID
// or identity, which may be nothing.
func checkAdoption(rec record.Record, found *tfstate.Object, want *desired) error {
	switch {
	case found != nil && want.Adopt == AdoptNever:
		return fmt.Errorf("%w with %s, and is not recorded here: set Resource.Adopt to take it over, or Resource.FormerKeys if it has had another key. "+
			"If there is no such object, this type's import cannot tell absent from present: %s", ErrExists, want.locator(), doWithoutImport)
	case found == nil && want.Adopt == AdoptRequired && !rec.Meta.Used:
		return want.locator().ErrNoObject()
	}
	return nil
}

// doWithoutImport is the way out for a type whose import is of no use to a create.
const doWithoutImport = "leave out its ID, and set FindBy or Repeatable"

// checkAbsence says whether a recorded object that reads as gone may be forgotten.
func checkAbsence(rec record.Record, policy MissingPolicy, consistency time.Duration, now time.Time) error {
	notes := rec.Meta.Object
	switch shownBy := notes.Created.Add(consistency); {
	case notes.Deleting:
	case now.Before(shownBy):
		return fmt.Errorf("the object reads as gone, but it is new, and the API has until %s to show it", shownBy.Format(time.RFC3339))
	case policy == MissingRefuse && !rec.State.Current.IsTainted() && len(rec.State.Deposed) == 0:
		return errVanished
	}
	return nil
}

var errVanished = fmt.Errorf("the recorded object is %w, and Resource.Missing forbids making another: "+
	"restore it, or import the one that has taken its place, or set a new Rotation, or destroy the key", ErrNotFound)

// isRotated reports whether the resource asks for a new object by its Rotation.
func isRotated(rec record.Record, want *desired) bool {
	return want.Rotation != "" && rec.HasMetadata() && want.Rotation != rec.Meta.Rotation
}

// keepsTainted reports whether obj, which has just been read, loses its taint.
func keepsTainted(obj *tfstate.Object, want *desired) bool {
	return obj.IsTainted() && want.Tainted == TaintedKeep
}

// decide returns the steps that bring the object to its desired state, or refuses.
// A member of a group keeps its replaced objects until nothing depends on them.
func decide(rec record.Record, seen observation, want *desired, inGroup bool) (c change, err error) {
	if seen.origin == inFrom && !want.From.accepts(seen.plan, want.spec.Parameters) {
		return change{}, &AdoptionError{Address: want.From.address, Plan: seen.shown}
	}
	if seen.origin != inRecord {
		c.adopt = seen.object
	}
	switch seen.plan.Action {
	case engine.Update:
		c.steps = []step{{action: stepUpdate, object: seen.object, plan: seen.plan}}
	case engine.Create:
		c.steps = []step{{action: stepCreate, plan: seen.plan, expectedID: expectedID(rec, seen, want), lost: seen.lost}}
	case engine.Replace:
		if c.steps, err = decideReplacement(rec, seen, want); err != nil {
			return change{}, err
		}
	}
	deposes := slices.ContainsFunc(c.steps, func(s step) bool { return s.action == stepCreate && s.object != nil })
	if !inGroup && (deposes || len(rec.State.Deposed) > 0) {
		c.steps = append(c.steps, step{action: stepSweep})
	}
	return c, nil
}

func decideReplacement(rec record.Record, seen observation, want *desired) ([]step, error) {
	old := seen.object
	// Beside a deposed object, a tainted one is a failed successor, and it is the
	// deposed one that must outlive the next attempt.
	createFirst := want.Replace == ReplaceCreateFirst && (!old.IsTainted() || len(rec.State.Deposed) == 0)
	switch sameID := seen.occupant.IsSameAs(old); {
	case want.Replace == ReplaceRefuse:
		return nil, &ReplacementError{ID: seen.id(), Plan: seen.shown}
	case seen.origin != inRecord, rec.Meta.Object.Imported && !seen.rotated:
		return nil, &AdoptionError{Address: seen.id(), Plan: seen.shown}
	case sameID && createFirst:
		return nil, errs.Invalidf("the old object and the new one would both have %s, so the new one cannot be created first", want.locator())
	case seen.occupant != nil && !sameID && want.Adopt == AdoptNever:
		return nil, fmt.Errorf("%w with %s, which the replacement needs", ErrExists, want.locator())
	}
	create := step{action: stepCreate, plan: seen.plan, expectedID: expectedID(rec, seen, want), lost: seen.lost}
	if createFirst {
		create.object = old
		return []step{create}, nil
	}
	return []step{{action: stepDelete, object: old}, create}, nil
}

// expectedID returns where a new object will be, if that place is known, and is
// empty or holds only the object that is destroyed first.
func expectedID(rec record.Record, seen observation, want *desired) record.Locator {
	if seen.lookedUp && knowsID(rec, want) && (seen.occupant == nil || seen.occupant.IsSameAs(seen.object)) {
		return want.locator()
	}
	return record.Locator{}
}

// knowsID reports whether the resource's ID is the one that a new object will
// have. The ID of an existing object need not be, if the server assigned it, and
// its absence after a lost reply would then prove nothing.
func knowsID(rec record.Record, want *desired) bool {
	if !want.locator().IsSet() {
		return false
	}
	if want.Adopt == AdoptNever && (!rec.Meta.Used || rec.Meta.KnewID) {
		return true
	}
	name := want.ID[strings.LastIndexAny(want.ID, "/:")+1:]
	return slices.ContainsFunc(tree.Texts(want.spec.Parameters, false), func(given string) bool {
		return given != "" && (given == want.ID || given == name)
	})
}

// decideDestroy returns the steps that destroy obj, which may be nil, and the
// objects that it has replaced.
func decideDestroy(rec record.Record, obj *tfstate.Object) (c change) {
	if !rec.Exists() {
		c.adopt = obj
	}
	if c.steps = decideSweep(rec); obj != nil {
		c.steps = append(c.steps, step{action: stepDelete, object: obj})
	}
	return c
}

// decideSweep returns the steps that destroy the objects which others have replaced.
func decideSweep(rec record.Record) []step {
	if len(rec.State.Deposed) == 0 {
		return nil
	}
	return []step{{action: stepSweep}}
}

// isMoveDue reports whether the record of a former key is to move to the key that has
// rec: that has never held an object, or has a copy from a move that was cut off.
func isMoveDue(rec, former record.Record, group string) bool {
	if !former.IsLive() || former.IsGroup() || former.IsOutside(group) || rec.IsGroup() {
		return false
	}
	return !rec.Meta.Used && !rec.IsLive() || rec.State.Lineage == former.State.Lineage
}

// fate is what becomes of a member that a pass has not ensured.
type fate int

const (
	// fateUnlist is that of a member with no object of its own. Its record goes, if it is
	// the group's.
	fateUnlist fate = iota
	fateOrphan
	fateDestroy
)

// decideFate applies the recorded Deletion policy. holder is a member that stays and
// has the same object, if any. isCopy says that a move has given the object another record.
func decideFate(rec record.Record, group string, recorded bool, holder string, isCopy bool) (fate, error) {
	switch policy := DeletionPolicy(rec.Meta.Deletion); {
	case !rec.Exists() && recorded:
		return 0, errMemberLost
	case rec.IsOutside(group) || !rec.IsLive() || isCopy:
		return fateUnlist, nil
	case policy == DeletionOrphan:
		return fateOrphan, nil
	case holder != "":
		return 0, fmt.Errorf("%w, and seems to be that of %q too: call Group.Orphan for the old key if it is, or destroy that key if it is not", ErrExists, holder)
	case policy != DeletionDelete:
		return 0, fmt.Errorf("%w: the member is protected by its Deletion policy: ensure it again with another, or orphan it, or destroy its own key", ErrRefused)
	}
	return fateDestroy, nil
}

var errMemberLost = errs.BadRecordf("the member's record is missing, though its group lists it: restore the record, or adopt the object by its ID, or have the group orphan the member")

// checkStillPrunable compares rec, which the operation that prunes a member has loaded, with
// what the pass had read of that record when it decided to.
func checkStillPrunable(rec record.Record, decided record.Target) error {
	switch {
	case !rec.IsLive():
	case DeletionPolicy(rec.Meta.Deletion) != DeletionDelete:
		return errNewPolicy
	case rec.Meta.Provider.Setup != decided.Provider.Setup:
		return fmt.Errorf("%w: the member has got another setup during the pass", ErrConflict)
	}
	return nil
}

var errNewPolicy = fmt.Errorf("%w: the member has got a Deletion policy during the pass", ErrConflict)
