package record

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/mirror"
)

// Target is what a record says of the resource that it is for. With credentials,
// it is enough to destroy the object.
type Target struct {
	Type, Name string
	// Address is the provider's, as Provider.Source spells it.
	Address  tfaddr.Provider
	Provider ProviderRef
	Group    string
	Timeouts Timeouts
	Rotation string
	// Rank, Missing and Deletion are as [Metadata] has them.
	Rank              int
	Missing, Deletion string
}

// Target returns what a live record was last saved for.
func (r Record) Target() (t Target, err error) {
	t = Target{
		Type: cmp.Or(r.State.Type, r.Meta.Type), Name: r.State.Name, Address: r.State.Provider,
		Provider: r.Meta.Provider, Group: r.Meta.Group, Timeouts: r.Meta.Timeouts, Rotation: r.Meta.Rotation,
		Missing: r.Meta.Missing, Deletion: r.Meta.Deletion,
	}
	if r.State.IsEmpty() {
		if t.Address, err = tfaddr.ParseProviderSource(t.Provider.Source); err != nil {
			return t, errs.BadRecordf("its metadata names no provider")
		}
	}
	t.Provider.Source = cmp.Or(t.Provider.Source, t.Address.String())
	return t, nil
}

// Check returns an [errs.ErrBadRecord] unless r may be used for want. A record of
// one of formerAccounts may move to want's account.
func (r Record) Check(want Target, formerAccounts ...string) error {
	switch {
	case r.IsGroup():
		return errs.BadRecordf("it is that of a group")
	case want.Group != "" && r.IsOutside(want.Group):
		return errs.BadRecordf("it does not belong to the group %q", want.Group)
	case !r.IsLive():
		return nil // a record with no object is free to take another type
	}
	have, err := r.Target()
	switch was, is := have.Provider.Account, want.Provider.Account; {
	case err != nil:
		return err
	case have.Type != want.Type || !mirror.Same(have.Address, want.Address):
		return have.ErrOtherType()
	case was != "" && is != "" && was != is && !slices.Contains(formerAccounts, was):
		return errs.BadRecordf("its object is in the account %q, and the setup is for %q: use the right setup, or move the record with WithFormerAccount", was, is)
	}
	return nil
}

// ErrOtherType returns the error of a record that holds t, for a resource of another type.
func (t Target) ErrOtherType() error {
	return errs.BadRecordf("it holds an object of the type %s of %s: to keep that object under the new type, orphan the key and adopt the object by its ID; "+
		"otherwise destroy that first, or use another key", t.Type, t.Address.ForDisplay())
}

// Describes reports whether r says what a destroy of want must know. A new
// version of the provider is not worth a write, and neither is a new constraint.
func (r Record) Describes(want Target) bool {
	want.Provider.Version, want.Provider.Constraint = r.Meta.Provider.Version, r.Meta.Provider.Constraint
	want.Provider.Account = cmp.Or(want.Provider.Account, r.Meta.Provider.Account)
	return r.Meta.Provider == want.Provider && r.Meta.Timeouts == want.Timeouts &&
		r.Meta.Missing == want.Missing && r.Meta.Deletion == want.Deletion
}

// For returns r, which is to be saved in the place of was, as the record of t.
func (r Record) For(t Target, was Record) Record {
	if r.State.Current == was.State.Current && was.IsLive() {
		t.Provider.Version = was.Meta.Provider.Version // this provider has not written the object
	}
	if !was.HasMetadata() && was.State.Current != nil {
		// A CLI made the object, which has whatever rotation it is found with.
		r.Meta.Rotation = t.Rotation
		if len(r.State.Deposed) > 0 {
			r.Meta.DeposedRotation = t.Rotation
		}
	}
	if r.State.Lineage == "" {
		r.State.Lineage = rand.Text()
	}
	r.State.Type, r.State.Name, r.State.Provider = t.Type, cmp.Or(t.Name, "this"), t.Address
	if was.IsLive() {
		t.Provider.Account = cmp.Or(t.Provider.Account, was.Meta.Provider.Account)
	}
	r.Meta.Lineage, r.Meta.Type, r.Meta.Provider = r.State.Lineage, t.Type, t.Provider
	r.Meta.Group, r.Meta.Timeouts, r.Meta.Missing = cmp.Or(t.Group, r.Meta.Group), t.Timeouts, t.Missing
	r.Meta.Rank, r.Meta.Deletion = cmp.Or(t.Rank, r.Meta.Rank), t.Deletion
	r.Meta.Format = r.Meta.neededFormat()
	return r
}

// Constraints returns the version constraints to try, in order, for a provider
// that can destroy the object: the caller's own, or else the version that wrote
// the state, and failing that a later one, of the same major version if possible.
func (p ProviderRef) Constraints() []string {
	first := cmp.Or(p.Constraint, p.Version)
	wrote, err := version.NewSemver(p.Version)
	if err != nil {
		return []string{first}
	}
	return []string{first, fmt.Sprintf(">= %s, < %d.0.0", wrote, wrote.Segments()[0]+1), ">= " + wrote.String()}
}
