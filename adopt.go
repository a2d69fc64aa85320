package settle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

func (r *run) adoptsFromState() bool { return r.w.desired.From != nil && !r.slot.record.meta.Used }

// findExisting returns the object to adopt, if there is one, when none is recorded.
func (r *run) findExisting() (*tfstate.Object, error) {
	d, rec := r.w.desired, r.slot.record
	switch {
	case r.adoptsFromState():
		return r.readFrom(d.From)
	case !rec.exists() && r.w.options.recorded && d.Adopt == AdoptNever:
		return nil, errMemberLost
	case !rec.meta.Used && d.Adopt == AdoptRequired:
		return r.mustImport(d.locator())
	case d.locator().isSet():
		return r.findByLocator()
	}
	return nil, nil
}

func (r *run) findByLocator() (*tfstate.Object, error) {
	where := r.w.desired.locator()
	obj, err := r.importObject(where)
	if obj != nil && r.w.desired.Adopt == AdoptNever {
		return nil, fmt.Errorf("%w with %s, and is not recorded here: set Resource.Adopt to take it over", ErrExists, where)
	}
	if obj == nil && r.foresees() {
		r.vacant = where
	}
	return obj, err
}

// foresees reports whether the resource's ID is the one that a new object will
// have. The ID of an existing object need not be, if the server assigned it, and
// its absence after a lost reply would then prove nothing.
func (r *run) foresees() bool {
	d, meta := r.w.desired, r.slot.record.meta
	if d.Adopt == AdoptNever && (!meta.Used || meta.Foreseen) {
		return true
	}
	name := d.ID[strings.LastIndexAny(d.ID, "/:")+1:]
	return slices.ContainsFunc(tree.Texts(d.parameters, false), func(given string) bool {
		return given != "" && (given == d.ID || given == name)
	})
}

// checkSuccessorsPlace looks, before old is destroyed, at what has the ID that
// its replacement is to have.
func (r *run) checkSuccessorsPlace(old *tfstate.Object) error {
	where := r.w.desired.locator()
	if !where.isSet() || !r.foresees() {
		return nil
	}
	found, err := r.importObject(where)
	switch isOld := found.IsSameAs(old); {
	case err != nil:
		return err
	case isOld && r.createsFirst(old):
		return invalid(fmt.Errorf("the old object and the new one would both have %s, so the new one cannot be created first", where))
	case found == nil || isOld:
		r.vacant = where
	case r.w.desired.Adopt == AdoptNever:
		return fmt.Errorf("%w with %s, which the replacement needs", ErrExists, where)
	}
	return nil
}

func (r *run) readFrom(from *Instance) (*tfstate.Object, error) {
	if from.object == nil {
		return nil, invalid(errors.New("the Instance in From does not come from a State"))
	}
	if from.kind != r.w.desired.Type || !mirror.Same(from.provider, r.w.provider.address) {
		return nil, invalid(fmt.Errorf("%s is a %s of %s", from.address, from.kind, from.provider.ForDisplay()))
	}
	if err := r.admit(from.object); err != nil {
		return nil, fmt.Errorf("%s: %w", from.address, err)
	}
	obj, err := r.readObject(from.object)
	if err != nil {
		return nil, err
	}
	if obj == nil {
		return nil, fmt.Errorf("the object of %s is %w by the provider", from.address, ErrNotFound)
	}
	return obj.With(func(o *tfstate.Object) { o.Sensitive = from.object.Sensitive }), nil
}

// importObject returns nil if the provider finds nothing there.
func (r *run) importObject(where locator) (obj *tfstate.Object, err error) {
	if tree.Find[tree.Secret](r.w.desired.identity) != nil {
		return nil, invalid(errors.New("an Identity is stored in plain text, so it cannot be sensitive"))
	}
	identity, err := where.identity(r.schema)
	if err != nil {
		return nil, err
	}
	err = r.ask(func(ctx context.Context) (err error) {
		obj, err = r.engine.Import(ctx, where.ID, identity)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("import by %s: %w", where, err)
	}
	r.known.add(obj)
	return obj, nil
}

func (r *run) mustImport(where locator) (*tfstate.Object, error) {
	if !where.isSet() {
		return nil, invalid(errors.New("an object that was created can be imported only with its ID"))
	}
	obj, err := r.importObject(where)
	if err == nil && obj == nil {
		err = fmt.Errorf("an object with %s is %w", where, ErrNotFound)
	}
	return obj, err
}

func (r *run) saveAdopted(obj *tfstate.Object) error {
	r.log().Info("adopting resource")
	return r.save(func(next *record) {
		if !obj.IsSameAs(next.state.Current) {
			next.meta.Rotation, next.meta.Foreseen = r.w.desired.Rotation, false
		}
		next.hold(obj, true)
		next.meta.Intent = nil
		r.keepMarks(next)
		next.meta.Sensitive = tree.Union(next.meta.Sensitive, r.masks().unexplained(obj))
	})
}

// importOver is the work of Workspace.Import.
func (r *run) importOver() error {
	where := r.w.desired.locator()
	if !where.isSet() {
		return nil
	}
	if err := r.open(); err != nil {
		return err
	}
	if _, err := r.orphanedIntent(); err != nil {
		return err
	}
	obj, err := r.importObject(where)
	if err != nil || obj == nil {
		return err
	}
	r.outcome.Attributes = r.attributes(obj)
	prior := r.current()
	if prior != nil && !prior.IsSameAs(obj) {
		if prior, err = r.readObject(prior); err != nil {
			return err
		} else if prior != nil && !prior.IsSameAs(obj) {
			return fmt.Errorf("%w: %q is recorded here, and would be forgotten: destroy or orphan it first", ErrExists, r.attributes(prior).ID())
		}
	}
	if prior != nil && !prior.IsTainted() && r.slot.record.meta.Intent == nil && !r.isNews(prior, obj) {
		return nil
	}
	return r.saveAdopted(obj)
}
