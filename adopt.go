package settle

import (
	"context"
	"fmt"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
)

// State is a Terraform or OpenTofu state from which objects can be adopted. It
// is safe for concurrent use.
type State struct{ source tfstate.Source }

// ParseState reads a state file, or the output of "terraform state pull". It may
// be up to 256 MiB. An object that cannot be read is an error only of [State.Instance].
func ParseState(data []byte) (*State, error) {
	s := &State{}
	text, err := cli.Decode("it", data)
	if err == nil {
		s.source, err = tfstate.ParseSource(text)
	}
	if err != nil {
		return nil, errs.Invalidf("the state cannot be read: %w", err)
	}
	return s, nil
}

// Addresses returns the address of every managed object, in order.
func (s *State) Addresses() []string { return s.source.Addresses() }

// Instance is one object of a [State], for [Resource.From].
//
// It is adopted only if it is as its resource says, or needs an update that changes nothing
// real, such as from "" to null. Otherwise the error is an [*AdoptionError].
type Instance struct {
	address       string
	found         tfstate.Instance
	allowsUpdates bool
}

// Instance returns the object at an address as "terraform state list" prints it, such as
// module.db["eu"].random_password.this[0].
func (s *State) Instance(address string) (*Instance, error) {
	address = strings.TrimSpace(address)
	found, ok := s.source.Find(address)
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is %w in the state%s", address, ErrNotFound, schema.Suggest(address, s.Addresses()))
	case found.Fault != nil:
		return nil, errs.Invalidf("%s %w", address, found.Fault)
	}
	return &Instance{address: address, found: found}, nil
}

// AllowUpdate returns a copy of i that is adopted even if it differs from its resource, and is
// then updated in place. One that would have to be replaced is still refused.
func (i *Instance) AllowUpdate() *Instance {
	if i == nil {
		return nil
	}
	return &Instance{address: i.address, found: i.found, allowsUpdates: true}
}

// String returns the address, and none of the object's values.
func (i *Instance) String() string { return i.address }

// accepts reports whether i may be adopted, given the plan that parameters make for it.
func (i *Instance) accepts(plan *engine.Plan, parameters any) bool {
	return plan.Action == engine.None || plan.Action == engine.Update && (i.allowsUpdates || plan.IsCosmetic(parameters))
}

// read returns the object as it is now, if it is of the type and the provider of target.
func (i *Instance) read(ctx context.Context, session *provider.Session, target record.Target) (*tfstate.Object, error) {
	stored, address := i.found.Object, i.found.Provider
	if address.Namespace == tfaddr.LegacyProviderNamespace { // Terraform 0.12 knew a provider by its name alone
		address.Hostname, address.Namespace = target.Address.Hostname, target.Address.Namespace
	}
	switch {
	case stored == nil:
		return nil, errs.Invalidf("the Instance in From does not come from a State")
	case i.found.Type != target.Type:
		return nil, errs.Invalidf("%s has the type %s of %s", i.address, i.found.Type, i.found.Provider.ForDisplay())
	case !mirror.Same(address, target.Address):
		return nil, errs.Invalidf("%s belongs to the provider %s: if that has become %s, run `state replace-provider` on the state",
			i.address, i.found.Provider.ForDisplay(), target.Address.ForDisplay())
	}
	if err := session.CheckVersion(stored); err != nil {
		return nil, fmt.Errorf("%s: %w", i.address, err)
	}
	read := session.Read
	if stored.Flat != nil {
		read = session.ReadFlat
	}
	obj, err := read(ctx, stored)
	if err != nil {
		return nil, err
	}
	if obj == nil {
		return nil, fmt.Errorf("the object of %s is %w by the provider", i.address, ErrNotFound)
	}
	return obj.With(func(o *tfstate.Object) { o.Sensitive, o.Flat = stored.Sensitive, nil }), nil
}
