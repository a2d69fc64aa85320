package provider

import (
	"cmp"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/tree"
)

// Setups are those that one pass over a group has been given, by what a record says of
// them: their provider and their name. The zero value is ready for use.
type Setups []*namedSetup

// namedSetup has the setup that members were ensured with, and the one that was
// provided. Either may be nil, but not both.
type namedSetup struct{ ensured, provided *Config }

// Add refuses two setups that a record could not tell apart: destroying with the
// wrong one would leak an object, or delete its namesake. A provided setup may differ
// from an ensured one, as credentials that are issued for each call do.
func (all *Setups) Add(setup *Config, provided bool) error {
	named := all.find(setup.Binary.Address, setup.Name)
	if named == nil {
		named = &namedSetup{}
		*all = append(*all, named)
	}
	latest := &named.ensured
	if provided {
		latest = &named.provided
	}
	if err := checkSameSetup(*latest, setup); err != nil {
		return err
	}
	*latest = setup // of one account's credentials, the latest last longest
	return nil
}

// Choose returns the setup to destroy a member with, or nil if the pass has none by that
// name. It is an error if there is any doubt of it.
func (all Setups) Choose(address tfaddr.Provider, name string) (*Config, error) {
	named := all.find(address, name)
	if named == nil {
		return nil, nil
	}
	return cmp.Or(named.provided, named.ensured), checkSameSetup(named.ensured, named.provided)
}

func (all Setups) find(address tfaddr.Provider, name string) *namedSetup {
	for _, named := range all {
		if setup := cmp.Or(named.provided, named.ensured); setup.Name == name && mirror.Same(address, setup.Binary.Address) {
			return named
		}
	}
	return nil
}

// checkSameSetup returns an error if a and b are both set, and do not count as one.
func checkSameSetup(a, b *Config) error {
	if a == nil || b == nil || a.Account == b.Account && (a.Account != "" || a.Handle == b.Handle || tree.HasUnknown([]any{a.Configuration, b.Configuration})) {
		return nil
	}
	return errs.Invalidf("the group has two different setups of %s: give each its own Setup.Name, or both one Setup.Account if only their credentials differ", a.Binary.Address.ForDisplay())
}
