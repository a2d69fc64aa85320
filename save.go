package settle

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// load reads the record, and checks that it is this resource's.
func (r *run) load() (err error) {
	if r.stored, err = r.read(); err != nil {
		return err
	}
	rec := r.slot.record
	if rec.meta.Inventory != nil {
		return badRecord("it is that of a group")
	}
	if group := r.w.options.group; group != "" && rec.isOutside(group) {
		return badRecord("it does not belong to the group %q", group)
	}
	// A record with no object is free to take another type.
	if !rec.isLive() {
		return nil
	}
	kind, address := rec.state.Type, rec.state.Provider
	if rec.state.IsEmpty() {
		kind = rec.meta.Type
		if address, err = parseSource(rec.meta.Provider.Source); err != nil {
			return badRecord("its metadata names no provider")
		}
	}
	if kind != r.w.desired.Type || !mirror.Same(address, r.w.provider.address) {
		return badRecord("it holds a %s of %s: destroy that first, or use another key", kind, address.ForDisplay())
	}
	return nil
}

// save writes the record as edit leaves it, if that differs from what is stored.
func (r *run) save(edit func(*record)) error {
	next, stored, err := r.draft(edit)
	if err != nil || stored == nil {
		return err
	}
	if !r.preview {
		if next.version, err = r.put(*stored); err != nil {
			return err
		}
	}
	r.accept(next, *stored)
	return nil
}

// accept makes a record that has been saved the current one.
func (r *run) accept(next *record, stored Record) {
	if next.state.Current != r.slot.record.state.Current {
		r.slot.view = view{}
	}
	stored.Version = next.version
	r.slot.record, r.stored = next, stored
}

// draft applies edit to a copy of the record, brings the rest up to date with
// the resource, and encodes it. stored is nil if nothing has changed.
func (r *run) draft(edit func(*record)) (next *record, stored *Record, err error) {
	was := r.slot.record
	next = new(*was)
	next.state.Deposed = slices.Clone(was.state.Deposed)
	edit(next)
	state, meta, w := &next.state, &next.meta, r.w

	version := meta.Provider.Version
	if state.Current != was.state.Current || !was.isLive() {
		version = w.provider.version
	}
	state.Lineage = cmp.Or(state.Lineage, rand.Text())
	meta.Format, meta.Lineage, meta.Type = recordFormat, state.Lineage, w.desired.Type
	if !w.recordOnly {
		meta.Provider, meta.Group = w.reference(), cmp.Or(w.options.group, meta.Group)
		state.Name = w.desired.Name
	}
	meta.Provider.Version = version
	state.Type, state.Name, state.Provider = w.desired.Type, cmp.Or(state.Name, w.desired.Name), w.provider.address

	stored = &Record{State: r.stored.State, Version: was.version}
	hidden := r.hidden(meta.Sensitive) // a CLI's marks are about to be written over
	if summary, err := r.summarize(hidden); err == nil && !w.recordOnly {
		meta.Sensitive, meta.Export = tree.Union(hidden, summary.marks), summary.export
		state.Current = r.schema.Marked(state.Current, summary.marks)
		if stored.Export, err = r.export(hidden); err != nil {
			return nil, nil, err
		}
	}

	if !was.exists() || differs(was.state, *state) {
		state.Serial++
		if stored.State, err = state.Encode(); err != nil {
			return nil, nil, fmt.Errorf("encode the state: %w", err)
		}
	} else if reflect.DeepEqual(was.meta, *meta) {
		return next, nil, nil
	}
	if stored.Metadata, err = meta.encode(); err != nil {
		return nil, nil, fmt.Errorf("encode the metadata: %w", err)
	}
	return next, stored, nil
}

func differs(a, b tfstate.State) bool {
	return a.Lineage != b.Lineage || !slices.Equal(a.Objects(), b.Objects()) ||
		!a.IsEmpty() && (a.Name != b.Name || a.Provider != b.Provider)
}

// annotate saves a change to the resource that its object does not show: a new
// mark, a new name, another setup. It costs a quiet check a few comparisons.
func (r *run) annotate() error {
	summary, err := r.summary()
	if err != nil {
		return err
	}
	rec, reference := r.slot.record, r.w.reference()
	reference.Version = rec.meta.Provider.Version
	if rec.meta.Export == summary.export && rec.meta.Provider == reference {
		return nil
	}
	err = r.save(func(*record) {})
	if errors.Is(err, ErrBusy) || errors.Is(err, ErrConflict) {
		return nil // the object is as desired, and the next check will try again
	}
	return err
}
