// Package refresh reads a recorded object, saves what has changed, and tells drift from
// an edit. Both give a plan. An attribute has drifted if a read shows another value than
// the object had when it was last as desired.
package refresh

import (
	"context"
	"reflect"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// LastRead is a key's current object as one provider last read it. It can be ahead of
// the record, since not every difference is worth a write. The zero value is ready for use.
type LastRead struct {
	schema *schema.Resource
	// stored is the record's current object, of which object is the latest read.
	stored, object *tfstate.Object
	// baseline is the object as settle last made it or found it as desired. It is nil if
	// no read has followed that, or if a difference would not be drift.
	baseline *tfstate.Object
}

// Reader is one operation's view of its object.
type Reader struct {
	Journal *journal.Journal
	Session *provider.Session
	// ProviderVersion is that of the session's provider.
	ProviderVersion string
	// Last lasts from one operation on the key to the next.
	Last *LastRead
}

// hasRead reports whether this provider has read the object as the record has it now.
func (r Reader) hasRead() bool {
	return r.Last.schema == r.Session.Schema && r.Last.stored == r.Journal.Record().State.Current
}

// Current returns the latest that is known of the object, or nil.
func (r Reader) Current() *tfstate.Object {
	if r.hasRead() {
		return r.Last.object
	}
	return r.Journal.Record().State.Current
}

// Refresh reads the recorded object, and saves what has changed. It returns nil if there
// is no object. One that reads as gone is forgotten, unless checkAbsence returns an error.
func (r Reader) Refresh(ctx context.Context, checkAbsence func(record.Record) error) (*tfstate.Object, error) {
	prior, rec := r.Current(), r.Journal.Record()
	if prior == nil {
		return nil, nil
	}
	look := r.Session.Read
	if isYoung(rec.Meta.Object) {
		look = r.Session.ReadPatiently
	}
	read, err := look(ctx, prior)
	if read == nil && err == nil {
		err = checkAbsence(rec)
	}
	if err != nil {
		return nil, err
	}
	baseline := r.baseline(prior)
	if read != prior && r.NeedsSaving(prior, read) {
		if err := r.Journal.Save(ctx, rec.Set("", read)); err != nil {
			return nil, err
		}
	}
	*r.Last = LastRead{r.Session.Schema, r.Journal.Record().State.Current, read, baseline}
	return read, nil
}

// isYoung reports whether an eventually consistent API may still miss the object.
func isYoung(notes record.Notes) bool {
	return notes.Created.IsZero() || time.Since(notes.Created) < time.Hour
}

// NeedsSaving reports whether a read must be saved. What another version of the
// provider merely makes of the stored object is not: writing that would keep the
// earlier version from reading it again.
func (r Reader) NeedsSaving(prior, read *tfstate.Object) bool {
	if read == nil {
		return true
	}
	otherVersion := read.SchemaVersion != prior.SchemaVersion || r.Journal.Record().Meta.Provider.Version != r.ProviderVersion
	return (r.hasRead() || !otherVersion) && !read.IsEquivalent(prior)
}

// baseline returns what a read that starts from prior is to be compared with. It is nil
// while a change of settle's own is unfinished, since that explains any difference.
func (r Reader) baseline(prior *tfstate.Object) *tfstate.Object {
	switch {
	case prior.IsTainted() || !r.Journal.Record().Meta.Object.IsSettled():
		return nil
	case r.hasRead() && r.Last.baseline != nil:
		return r.Last.baseline
	}
	return prior
}

// Drift returns the paths at which plan, which starts from obj, undoes a change that was
// made outside settle, and whether the recorded object has vanished. A plan with nothing
// to do makes the object as it is now the next baseline.
func (r Reader) Drift(obj *tfstate.Object, plan *engine.Plan) (paths []string, vanished bool) {
	baseline := r.Last.baseline
	switch {
	case baseline == nil || !r.hasRead():
		return nil, false
	case obj == nil:
		return nil, true
	case plan.Action == engine.None:
		r.Last.baseline = nil
		return nil, false
	case obj != r.Last.object || obj.SchemaVersion != baseline.SchemaVersion: // another object, or another shape
		return nil, false
	}
	masks := r.Session.Masks()
	before, _ := masks.Decode(baseline) // the provider has read from both
	now, _ := masks.Decode(obj)
	before, now = tree.Reveal(before), tree.Reveal(now)
	changes, _ := masks.With(obj).Diff(plan)
	for _, change := range changes {
		path, _ := tree.ParsePath(change.Path) // it was written from one
		if change.After != tree.UnknownText && len(path) > 0 && differsAt(path, before, now) {
			paths = append(paths, change.Path)
		}
	}
	return paths, false
}

// differsAt compares two trees of attributes. It passes over what a provider's own
// read does to a state: adding an attribute after an upgrade, and in SDK v2, putting
// zero values in the place of nulls.
func differsAt(path tree.Path, before, now any) bool {
	if _, existed := tree.Get(before, path[:1]); !existed {
		return false
	}
	was, _ := tree.Get(before, path)
	is, _ := tree.Get(now, path)
	return !reflect.DeepEqual(was, is) && (was != nil || !isZero(is)) && (is != nil || !isZero(was))
}

func isZero(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	text, _ := tree.Text(v)
	return text == "" || text == "0" || text == "false"
}
