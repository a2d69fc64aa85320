package settle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
)

func thing(id string) *tfstate.Object {
	return &tfstate.Object{Attributes: fmt.Appendf(nil, `{"id":%q}`, id)}
}

// describeChange spells a decision, such as "delete old; create at x; sweep".
func describeChange(c change, err error) string {
	var replacement *ReplacementError
	var adoption *AdoptionError
	switch {
	case errors.As(err, &replacement):
		return "refused: replacement"
	case errors.As(err, &adoption):
		return "refused: adoption"
	case err != nil:
		kinds := []error{ErrExists, ErrNotFound, ErrInvalid, ErrBadRecord}
		return "refused: " + kinds[slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })].Error()
	}
	id := func(obj *tfstate.Object) string { return strings.Split(string(obj.Attributes), `"`)[3] }
	var words []string
	if c.adopt != nil {
		words = append(words, "adopt "+id(c.adopt))
	}
	for _, s := range c.steps {
		word := string(s.action)
		switch {
		case s.object != nil && s.action == stepCreate:
			word += " beside " + id(s.object)
		case s.object != nil:
			word += " " + id(s.object)
		}
		if s.expectedID.IsSet() {
			word += " at " + s.expectedID.ID
		}
		words = append(words, word)
	}
	return strings.Join(words, "; ")
}

func mustDesire(t *testing.T, r Resource) *desired {
	r.Type = "thing"
	want, err := newDesired(r)
	require.NoError(t, err)
	return want
}

func recordOf(current *tfstate.Object, deposed ...*tfstate.Object) record.Record {
	return record.Record{Version: "1", State: tfstate.State{Current: current, Deposed: deposed}, Meta: record.Metadata{Format: 1, Used: true}}
}

func planned(action engine.Action, obj *tfstate.Object) observation {
	return observation{object: obj, plan: &engine.Plan{Action: action}, id: func() string { return "old" }}
}

func TestEachReplacePolicyDecides(t *testing.T) {
	old, stranger, older := thing("old"), thing("stranger"), thing("older")
	tainted := old.With(func(o *tfstate.Object) { o.Status = tfstate.Tainted })
	const refused, exists, invalid = "refused: replacement", "refused: the object exists", "refused: invalid configuration"
	for name, c := range map[string]struct {
		plan                              engine.Action
		object, deposed, occupant         *tfstate.Object
		hasID, inGroup                    bool
		adopt                             AdoptPolicy
		refuse, destroyFirst, createFirst string
	}{
		"nothing differs":     {plan: engine.None, object: old},
		"no object":           {plan: engine.Create, refuse: "create", destroyFirst: "create", createFirst: "create"},
		"an update":           {plan: engine.Update, object: old, refuse: "update old", destroyFirst: "update old", createFirst: "update old"},
		"a leftover":          {plan: engine.None, object: old, deposed: older, refuse: "sweep", destroyFirst: "sweep", createFirst: "sweep"},
		"a member's leftover": {plan: engine.None, object: old, deposed: older, inGroup: true},
		"a replacement": {
			plan: engine.Replace, object: old,
			refuse: refused, destroyFirst: "delete old; create", createFirst: "create beside old; sweep",
		},
		"a member's replacement": {
			plan: engine.Replace, object: old, inGroup: true,
			refuse: refused, destroyFirst: "delete old; create", createFirst: "create beside old",
		},
		"a tainted object": {
			plan: engine.Replace, object: tainted,
			refuse: refused, destroyFirst: "delete old; create", createFirst: "create beside old; sweep",
		},
		"a tainted successor": {
			plan: engine.Replace, object: tainted, deposed: older,
			refuse: refused, destroyFirst: "delete old; create; sweep", createFirst: "delete old; create; sweep",
		},
		"a new ID that is free": {
			plan: engine.Replace, object: old, hasID: true,
			refuse: refused, destroyFirst: "delete old; create at new", createFirst: "create beside old at new; sweep",
		},
		"a new ID that the old object has": {
			plan: engine.Replace, object: old, hasID: true, occupant: old,
			refuse: refused, destroyFirst: "delete old; create at new", createFirst: invalid,
		},
		"a new ID that a stranger has": {
			plan: engine.Replace, object: old, hasID: true, occupant: stranger,
			refuse: refused, destroyFirst: exists, createFirst: exists,
		},
		"a new ID that a stranger has, who may be adopted": {
			plan: engine.Replace, object: old, hasID: true, occupant: stranger, adopt: AdoptIfPresent,
			refuse: refused, destroyFirst: "delete old; create", createFirst: "create beside old; sweep",
		},
	} {
		rec, seen := recordOf(c.object), planned(c.plan, c.object)
		if c.deposed != nil {
			rec = recordOf(c.object, c.deposed)
		}
		seen.lookedUp, seen.occupant = c.hasID, c.occupant
		for policy, want := range map[ReplacePolicy]string{ReplaceRefuse: c.refuse, ReplaceDestroyFirst: c.destroyFirst, ReplaceCreateFirst: c.createFirst} {
			r := Resource{Replace: policy, Adopt: c.adopt}
			if c.hasID {
				r.ID, r.Parameters = "new", map[string]any{"name": "new"}
			}
			assert.Equal(t, want, describeChange(decide(rec, seen, mustDesire(t, r), c.inGroup)), "%s, under %q", name, policy)
		}
	}
}

func TestEachAdoptPolicyDecidesWhenTheRecordHasNoObject(t *testing.T) {
	found := thing("found")
	const exists, absent, lost = "refused: the object exists", "refused: not found", "refused: unusable record"
	for name, c := range map[string]struct {
		rec                        record.Record
		found                      *tfstate.Object
		plan                       engine.Action
		idIsGiven, member, from    bool
		never, ifPresent, required string
	}{
		"nothing there": {plan: engine.Create, never: "create at x", ifPresent: "create", required: absent},
		"nothing there, and the ID is a parameter": {
			plan: engine.Create, idIsGiven: true, never: "create at x", ifPresent: "create at x", required: absent,
		},
		"nothing there any more": {rec: recordOf(nil), plan: engine.Create, never: "create", ifPresent: "create", required: "create"},
		"an object as desired":   {found: found, plan: engine.None, never: exists, ifPresent: "adopt found", required: "adopt found"},
		"an object that differs": {
			found: found, plan: engine.Update, never: exists, ifPresent: "adopt found; update found", required: "adopt found; update found",
		},
		"an object that would be replaced": {
			found: found, plan: engine.Replace, never: exists, ifPresent: "refused: adoption", required: "refused: adoption",
		},
		"a member's lost record, and no object": {member: true, plan: engine.Create, never: lost, ifPresent: "create", required: absent},
		"a member's lost record":                {member: true, found: found, plan: engine.None, never: lost, ifPresent: "adopt found", required: "adopt found"},
		"a state's object as desired":           {from: true, found: found, plan: engine.None, never: "adopt found", ifPresent: "adopt found", required: "adopt found"},
		"a state's object that differs": {
			from: true, found: found, plan: engine.Update, never: "refused: adoption", ifPresent: "refused: adoption", required: "refused: adoption",
		},
		"a state, once the key has been used": {from: true, rec: recordOf(nil), plan: engine.Create, never: "create", ifPresent: "create", required: "create"},
	} {
		for policy, expected := range map[AdoptPolicy]string{AdoptNever: c.never, AdoptIfPresent: c.ifPresent, AdoptRequired: c.required} {
			r := Resource{ID: "x", Adopt: policy, Replace: ReplaceDestroyFirst}
			if c.idIsGiven {
				r.Parameters = map[string]any{"name": "x"}
			}
			if c.from {
				r.From = &Instance{address: "thing.this"}
			}
			want, seen := mustDesire(t, r), planned(c.plan, c.found)
			var decided change
			var err error
			if seen.origin, err = whereToLook(c.rec, want, c.member); seen.origin == atLocator {
				seen.lookedUp, err = c.found == nil, checkAdoption(c.rec, c.found, want)
			}
			if err == nil {
				decided, err = decide(c.rec, seen, want, c.member)
			}
			assert.Equal(t, expected, describeChange(decided, err), "%s, under %q", name, policy)
		}
	}
}

func TestADestroyDecidesToDeleteReplacedObjectsFirst(t *testing.T) {
	obj, older := thing("current"), thing("older")
	assert.Empty(t, describeChange(decideDestroy(recordOf(nil), nil), nil))
	assert.Equal(t, "sweep", describeChange(decideDestroy(recordOf(nil, older), nil), nil))
	assert.Equal(t, "sweep; delete current", describeChange(decideDestroy(recordOf(obj, older), obj), nil))
	assert.Equal(t, "adopt current; delete current", describeChange(decideDestroy(record.Record{}, obj), nil))
}

func TestAnImportedObjectIsReplacedOnlyByARotation(t *testing.T) {
	rec, seen, want := recordOf(thing("old")), planned(engine.Replace, thing("old")), mustDesire(t, Resource{Replace: ReplaceDestroyFirst})
	rec.Meta.Object.Imported = true
	assert.Equal(t, "refused: adoption", describeChange(decide(rec, seen, want, false)))
	seen.rotated = true
	assert.Equal(t, "delete old; create", describeChange(decide(rec, seen, want, false)))
}

func TestEachMissingPolicyDecidesWhetherAbsenceIsBelieved(t *testing.T) {
	now, whole := time.Now(), thing("a")
	tainted := whole.With(func(o *tfstate.Object) { o.Status = tfstate.Tainted })
	for name, c := range map[string]struct {
		rec              record.Record
		notes            record.Notes
		recreate, refuse string
	}{
		"old":                {recordOf(whole), record.Notes{Created: now.Add(-time.Minute)}, "believed", "refused"},
		"of an unknown age":  {recordOf(whole), record.Notes{}, "believed", "refused"},
		"new":                {recordOf(whole), record.Notes{Created: now.Add(-time.Second)}, "retried", "retried"},
		"new, but deleted":   {recordOf(whole), record.Notes{Created: now, Deleting: true}, "believed", "believed"},
		"never whole":        {recordOf(tainted), record.Notes{}, "believed", "believed"},
		"with a predecessor": {recordOf(whole, thing("older")), record.Notes{}, "believed", "believed"},
	} {
		c.rec.Meta.Object = c.notes
		for policy, want := range map[MissingPolicy]string{MissingRecreate: c.recreate, MissingRefuse: c.refuse} {
			got := "believed"
			if err := checkAbsence(c.rec, policy, time.Minute, now); Retryable(err) {
				got = "retried"
			} else if err != nil {
				got = "refused"
			}
			assert.Equal(t, want, got, "%s, under %q", name, policy)
		}
	}
}

func TestEachDeletionPolicyDecidesAStaleMembersFate(t *testing.T) {
	member := func(policy DeletionPolicy, current *tfstate.Object) record.Record {
		rec := recordOf(current)
		rec.Meta.Group, rec.Meta.Deletion = "g", string(policy)
		return rec
	}
	for name, c := range map[string]struct {
		rec              record.Record
		recorded, isCopy bool
		holder           string
		want             fate
		err              error
	}{
		"delete":                  {rec: member(DeletionDelete, thing("a")), want: fateDestroy},
		"orphan":                  {rec: member(DeletionOrphan, thing("a")), want: fateOrphan},
		"refuse":                  {rec: member(DeletionRefuse, thing("a")), err: ErrRefused},
		"a later release's":       {rec: member("Archive", thing("a")), err: ErrRefused},
		"refuse, with no object":  {rec: member(DeletionRefuse, nil), want: fateUnlist},
		"half of a move":          {rec: member(DeletionRefuse, thing("a")), holder: "new", isCopy: true, want: fateUnlist},
		"delete another's object": {rec: member(DeletionDelete, thing("a")), holder: "new", err: ErrExists},
		"orphan another's object": {rec: member(DeletionOrphan, thing("a")), holder: "new", want: fateOrphan},
		"outside the group":       {rec: recordOf(thing("a")), want: fateUnlist},
		"never recorded":          {want: fateUnlist},
		"lost record":             {recorded: true, err: ErrBadRecord},
	} {
		got, err := decideFate(c.rec, "g", c.recorded, c.holder, c.isCopy)
		if assert.ErrorIs(t, err, c.err, name) && err == nil {
			assert.Equal(t, c.want, got, name)
		}
	}
}
