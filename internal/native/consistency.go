package native

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// checkPlan reports where a planned object departs from its configuration.
func checkPlan(at tree.Path, o *schema.Object, prior, config, planned cty.Value) error {
	if !schema.Present(config) || !schema.Present(planned) {
		if config.IsNull() != planned.IsNull() || config.IsKnown() != planned.IsKnown() {
			return tree.Errorf(at, "present in only one of the configuration and the plan")
		}
		return nil
	}
	if !planned.Type().IsObjectType() {
		return tree.Errorf(at, "planned as something other than an object")
	}
	var errs []error
	for _, f := range o.Fields {
		key := cty.StringVal(f.Name)
		errs = append(errs, checkField(at.Key(f.Name), f, element(prior, key), config.GetAttr(f.Name), element(planned, key)))
	}
	return errors.Join(errs...)
}

func checkField(at tree.Path, f *schema.Field, prior, config, planned cty.Value) error {
	switch {
	case planned.RawEquals(config), planned.IsNull() && config.IsNull():
		return nil
	case f.Computed && (config.IsNull() || !f.Optional):
		return nil
	case !f.Block && !config.IsNull() && !prior.IsNull() && planned.RawEquals(prior):
		return nil // the provider holds the two to mean the same
	case f.Object == nil || !schema.Present(config) || !schema.Present(planned):
		return tree.Errorf(at, "the planned value is not the configured one")
	case f.IsSingular():
		return checkPlan(at, f.Object, prior, config, planned)
	case f.Nesting == schema.Set && (f.Block || !planned.IsWhollyKnown()):
		return nil // its elements cannot be paired, and may merge
	case !planned.CanIterateElements() || planned.LengthInt() != config.LengthInt():
		return tree.Errorf(at, "the plan has another number of them than the configuration")
	case f.Nesting == schema.Set:
		return nil
	}
	var errs []error
	for key, obj := range config.Elements() {
		errs = append(errs, checkPlan(below(at, key), f.Object, element(prior, key), obj, element(planned, key)))
	}
	return errors.Join(errs...)
}

// checkResult reports where the state that an apply returned departs from its plan.
func checkResult(planned, state cty.Value, legacy bool) error {
	if planned.IsNull() {
		return errors.New("an object remains after its destroy")
	}
	if !state.IsWhollyKnown() {
		return tree.Errorf(tree.Find[tree.Unknown](tree.FromValue(state))[0], "still unknown after the apply")
	}
	if legacy {
		return nil
	}
	return fulfils(nil, planned, state)
}

// fulfils reports the first thing that planned knew and actual has otherwise.
func fulfils(at tree.Path, planned, actual cty.Value) error {
	switch {
	case !planned.IsKnown(), same(planned, actual):
		return nil
	case planned.IsNull() || actual.IsNull() || !planned.CanIterateElements() || !actual.CanIterateElements():
	case planned.Type().IsSetType():
		if setFulfils(planned.AsValueSlice(), actual.AsValueSlice()) {
			return nil
		}
	case planned.LengthInt() == actual.LengthInt():
		for key, elem := range planned.Elements() {
			got, found := tree.Lookup(actual, below(nil, key))
			if !found {
				return tree.Errorf(below(at, key), "not the value that was planned, but none")
			}
			if err := fulfils(below(at, key), elem, got); err != nil {
				return err
			}
		}
		return nil
	}
	return tree.Errorf(at, "not the value that was planned")
}

// setFulfils lets a set shrink, since unknown elements may turn out equal.
func setFulfils(planned, actual []cty.Value) bool {
	paired := make([]bool, len(actual))
	for _, p := range planned {
		found := false
		for i, a := range actual {
			if fulfils(nil, p, a) == nil {
				paired[i], found = true, true
			}
		}
		if !found {
			return false
		}
	}
	return len(actual) <= len(planned) && !slices.Contains(paired, false)
}

func below(at tree.Path, key cty.Value) tree.Path {
	return slices.Concat(at, tree.FromPath(cty.IndexPath(key)))
}
