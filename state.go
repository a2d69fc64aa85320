package settle

import (
	"fmt"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// State is a Terraform or OpenTofu state from which objects can be adopted. It
// is safe for concurrent use.
type State struct{ instances map[string]tfstate.Instance }

// ParseState reads a state file, or the output of "terraform state pull". It may
// be up to 256 MiB.
func ParseState(data []byte) (*State, error) {
	text, err := cli.Decode("it", data)
	var file *tfstate.File
	if err == nil {
		file, err = tfstate.Parse(text)
	}
	s := &State{}
	if err == nil {
		s.instances, err = file.Instances()
	}
	if err != nil {
		return nil, invalid(fmt.Errorf("the state cannot be read: %w", err))
	}
	return s, nil
}

// Addresses returns the address of every managed object, in order.
func (s *State) Addresses() []string { return tree.Keys(s.instances) }

// Instance is one object of a [State], for [Resource.From].
type Instance struct {
	address  string
	kind     string
	provider tfaddr.Provider
	object   *tfstate.Object
}

// Instance returns the object at an address such as
// module.db["eu"].random_password.this[0].
func (s *State) Instance(address string) (*Instance, error) {
	address = strings.TrimSpace(address)
	found, ok := s.instances[address]
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is %w in the state%s", address, ErrNotFound, schema.Suggest(address, s.Addresses()))
	case found.HasDeposed || found.Object.IsTainted():
		return nil, invalid(fmt.Errorf("%s is tainted or half replaced: apply it, or untaint it, before it is adopted", address))
	}
	provider, err := found.Resource.ProviderAddress()
	if err != nil {
		return nil, invalid(err)
	}
	object := found.Object.With(func(o *tfstate.Object) { o.IndexKey = nil })
	return &Instance{address: address, kind: found.Resource.Type, provider: provider, object: object}, nil
}

// String returns the address, and none of the object's values.
func (i *Instance) String() string { return i.address }
