package native

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/schema"
)

// proposed merges prior into config: what the configuration leaves to the
// provider stays as it is. It is the provider that marks anything unknown.
func proposed(o *schema.Object, prior, config cty.Value) cty.Value {
	if !schema.Present(prior) {
		prior = o.Absent()
	}
	return o.Build(func(f *schema.Field) cty.Value {
		was, want := prior.GetAttr(f.Name), config.GetAttr(f.Name)
		if f.Computed && want.IsNull() && !wasConfigured(f, was) {
			return was
		}
		partner := partners(f, was)
		return f.MapObjects(want, func(key, obj cty.Value) cty.Value {
			if before := partner(key, obj); schema.Present(before) {
				return proposed(f.Object, before, obj)
			}
			return obj
		})
	})
}

// wasConfigured reports whether v, the value of an optional nested attribute,
// holds something that only a configuration can have put there. Leaving such an
// attribute out then means to remove it.
func wasConfigured(f *schema.Field, v cty.Value) (configured bool) {
	if !f.Optional {
		return false
	}
	f.MapObjects(v, func(_, obj cty.Value) cty.Value {
		return f.Object.Transform(obj, func(member *schema.Field, v cty.Value) cty.Value {
			configured = configured || !member.Computed && !v.IsNull()
			return v
		})
	})
	return configured
}

// partners returns a function that finds, for each configured object of f, the
// one in prior that it continues, or a null.
func partners(f *schema.Field, prior cty.Value) func(key, obj cty.Value) cty.Value {
	if f.Nesting != schema.Set || !schema.Present(prior) {
		return func(key, _ cty.Value) cty.Value { return element(prior, key) }
	}
	unused := prior.AsValueSlice()
	return func(_, obj cty.Value) cty.Value {
		i := slices.IndexFunc(unused, func(was cty.Value) bool { return continues(f.Object, was, obj) })
		if i < 0 {
			return cty.NullVal(f.Object.Type)
		}
		was := unused[i]
		unused = slices.Delete(unused, i, i+1)
		return was
	}
}

// element returns what v holds under key, or a null. With no key, that is v.
func element(v, key cty.Value) cty.Value {
	switch ty := v.Type(); {
	case key == cty.NilVal:
		return v
	case !schema.Present(v) || ty.IsSetType():
	case ty.IsObjectType():
		if key.Type() == cty.String && ty.HasAttribute(key.AsString()) {
			return v.GetAttr(key.AsString())
		}
	case v.CanIterateElements() && v.HasIndex(key).True():
		return v.Index(key)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// continues reports whether prior differs from config only in computed
// attributes that config leaves out.
func continues(o *schema.Object, prior, config cty.Value) bool {
	if !schema.Present(prior) || !schema.Present(config) {
		return prior.RawEquals(config)
	}
	for _, f := range o.Fields {
		was, want := prior.GetAttr(f.Name), config.GetAttr(f.Name)
		switch {
		case was.RawEquals(want), f.Computed && want.IsNull():
		case f.Object == nil || f.Nesting == schema.Set || !schema.Present(was) || !schema.Present(want):
			return false
		case f.IsSingular():
			if !continues(f.Object, was, want) {
				return false
			}
		default:
			for key, obj := range was.Elements() {
				if !continues(f.Object, obj, element(want, key)) {
					return false
				}
			}
		}
	}
	return true
}
