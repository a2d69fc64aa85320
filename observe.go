package settle

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"

	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// view is the current object as one provider last read it. It can be ahead of
// the record, since not every difference is worth a write.
type view struct {
	schema *schema.Resource
	object *tfstate.Object
}

// open loads the record and connects to the provider.
func (r *run) open() error {
	if err := r.w.checkKnown(); err != nil {
		return err
	}
	if err := r.load(); err != nil {
		return err
	}
	if err := r.connect(plugin.Managed); err != nil {
		return err
	}
	for _, obj := range r.slot.record.state.Objects() {
		if err := r.admit(obj); err != nil {
			return err
		}
	}
	return nil
}

// admit checks that the provider can understand a stored object.
func (r *run) admit(obj *tfstate.Object) error {
	r.known.add(obj)
	const newer = "its %s has schema version %d, newer than this provider's %d: use a later provider"
	switch s := r.schema; {
	case obj.SchemaVersion > s.Version:
		return badRecord(newer, "state", obj.SchemaVersion, s.Version)
	case obj.Identity != nil && s.Identity.IsObjectType() && obj.IdentityVersion > s.IdentityVersion:
		return badRecord(newer, "identity", obj.IdentityVersion, s.IdentityVersion)
	}
	return nil
}

// current returns the latest that is known of the object, or nil.
func (r *run) current() *tfstate.Object {
	if v := r.slot.view; v.schema == r.schema {
		return v.object
	}
	return r.slot.record.state.Current
}

func (r *run) readObject(obj *tfstate.Object) (read *tfstate.Object, err error) {
	r.known.add(obj)
	err = r.ask(func(ctx context.Context) (err error) {
		read, err = r.engine.Read(ctx, obj)
		return err
	})
	r.known.add(read)
	return read, err
}

// observe closes any intent that was left open, reads the object, and saves
// what has changed.
func (r *run) observe() error {
	if err := r.recover(); err != nil {
		return err
	}
	prior := r.current()
	if prior == nil {
		return nil
	}
	read, err := r.readObject(prior)
	if err != nil {
		return err
	}
	if read != prior && r.isNews(prior, read) {
		if err := r.save(func(next *record) { next.state.Current = read }); err != nil {
			return err
		}
	}
	if read != nil {
		r.slot.view = view{r.schema, read}
	}
	r.outcome.Attributes = r.attributes(read)
	return nil
}

// isNews reports whether a read must be saved. What another version of the
// provider merely makes of the stored object is not: writing that would keep the
// earlier version from reading it again.
func (r *run) isNews(prior, read *tfstate.Object) bool {
	if read == nil {
		return true
	}
	firstRead := r.slot.view.schema != r.schema
	if firstRead && (read.SchemaVersion != prior.SchemaVersion || r.slot.record.meta.Provider.Version != r.w.provider.version) {
		return false
	}
	// tofu drops identities, and older providers have none.
	moved := prior.Identity != nil && read.Identity != nil && prior.IdentityVersion == read.IdentityVersion &&
		!bytes.Equal(prior.Identity, read.Identity)
	return moved || !bytes.Equal(prior.Private, read.Private) || !equivalent(prior.Attributes, read.Attributes)
}

// equivalent compares attributes, except those that only one schema has.
func equivalent(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var before, after map[string]any
	if tree.Unmarshal(a, &before) != nil || tree.Unmarshal(b, &after) != nil {
		return false
	}
	for name, was := range before {
		if is, ok := after[name]; ok && !reflect.DeepEqual(withoutEmpties(was), withoutEmpties(is)) {
			return false
		}
	}
	return true
}

// withoutEmpties erases the difference between null and an empty collection,
// which SDK v2 providers make at the first read after a create.
func withoutEmpties(v any) any {
	return tree.Rewrite(v, func(_ tree.Path, v any) (any, bool) {
		members, isMap := v.(map[string]any)
		elems, isList := v.([]any)
		if isMap && len(members) == 0 || isList && len(elems) == 0 {
			return nil, true
		}
		return v, false
	})
}
