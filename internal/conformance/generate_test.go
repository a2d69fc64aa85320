package conformance

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// The pools are small, so that values recur and elements of sets collide.
var (
	texts     = list{"", "a", "B", "5", "${x}", "%{ if }", "$${y}", "e\u0301", "two\nlines", `"\`, "<日本>", 7, true}
	integers  = list{0, 1, 443, "8", json.Number("9007199254740993")}
	fractions = list{0, 0.1, 2.5, "1.25", json.Number("1e3"), json.Number("-12345678901234567890.5")}
	keys      = []string{"a", "b", "cost centre", "${k}", "//", "0"}
)

// generator makes parameters from a schema.
type generator struct{ *rand.Rand }

func (g generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

// body returns a new value for o, in which each field is set by that chance.
func (g generator) body(o *schema.Object, percent int) object {
	body := object{}
	for _, f := range settable(o) {
		if f.Required || g.chance(percent) {
			body[f.Name] = g.field(f, nil)
		}
	}
	return body
}

func settable(o *schema.Object) []*schema.Field {
	return slices.DeleteFunc(slices.Clone(o.Fields), func(f *schema.Field) bool {
		return f.Computed && !f.Optional || f.Name == "id" || f.Name == "timeouts"
	})
}

// edit returns body with one field made anew, or edited within.
func (g generator) edit(o *schema.Object, body object) object {
	body = maps.Clone(body)
	fields := settable(o)
	f := pick(g, fields)
	if f.Object == nil { // favour what nests
		f = pick(g, fields)
	}
	if body[f.Name] = g.field(f, body[f.Name]); !f.Required && g.chance(15) {
		delete(body, f.Name)
	}
	return body
}

// field returns a value for f that keeps some of old.
func (g generator) field(f *schema.Field, old any) any {
	switch {
	case f.Name == "name":
		return pick(g, list{"red", "green", "blue"})
	case f.Name == "ratio" || f.Name == "quota":
		return pick(g, fractions)
	case !f.Required && g.chance(8):
		return nil
	case f.Object == nil:
		return g.value(f.Type, 2)
	case f.IsSingular():
		return g.element(f.Object, old)
	case f.Nesting == schema.Map:
		was, _ := old.(object)
		elems := object{}
		for _, key := range keys {
			if was[key] != nil && g.chance(80) || g.chance(20) {
				elems[key] = g.element(f.Object, was[key])
			}
		}
		return elems
	}
	was, _ := old.(list)
	elems := list{}
	for _, elem := range was {
		if g.chance(80) {
			elems = append(elems, g.element(f.Object, elem))
		}
	}
	for range g.IntN(3) {
		elems = slices.Insert(elems, g.IntN(len(elems)+1), any(g.body(f.Object, 50)))
	}
	if f.MaxItems > 0 {
		elems = elems[:min(len(elems), f.MaxItems)]
	}
	return elems
}

func (g generator) element(o *schema.Object, old any) any {
	body, ok := old.(object)
	switch {
	case !ok:
		return g.body(o, 50)
	case g.chance(50):
		return g.edit(o, body)
	}
	return body
}

func (g generator) value(ty cty.Type, depth int) any {
	switch {
	case ty == cty.String:
		return pick(g, texts)
	case ty == cty.Number:
		return pick(g, integers)
	case ty == cty.Bool:
		return pick(g, list{true, false, "true"})
	case ty == cty.DynamicPseudoType && (depth == 0 || g.chance(40)):
		return pick(g, pick(g, []list{texts, fractions}))
	case ty == cty.DynamicPseudoType:
		return g.value(pick(g, []cty.Type{cty.List(ty), cty.Map(ty)}), depth-1)
	case ty.IsObjectType():
		members := object{}
		for _, name := range tree.Keys(ty.AttributeTypes()) {
			members[name] = g.valueOrNull(ty.AttributeType(name), depth, 25)
		}
		return members
	case ty.IsMapType():
		elems := object{}
		for range g.IntN(4) {
			elems[pick(g, keys)] = g.valueOrNull(ty.ElementType(), depth, 10)
		}
		return elems
	}
	elems := list{}
	for range g.IntN(4) {
		elems = append(elems, g.valueOrNull(ty.ElementType(), depth, 2))
	}
	return elems
}

func (g generator) valueOrNull(ty cty.Type, depth, percent int) any {
	if g.chance(percent) {
		return nil
	}
	return g.value(ty, depth)
}

// paths returns every path in parameters that IgnoreChanges could take.
func paths(o *schema.Object, parameters object) (all []tree.Path) {
	tree.Walk(parameters, func(at tree.Path, _ any) bool {
		if path, err := o.Ignorable(at); err == nil && len(path) > 0 && path[0].Key != "name" {
			all = append(all, path)
		}
		return true
	})
	return tree.Union(all)
}

// mark returns parameters with one part of them, at any depth, marked sensitive.
func (g generator) mark(parameters object) object {
	var all []tree.Path
	tree.Walk(parameters, func(at tree.Path, _ any) bool {
		all = append(all, at)
		return true
	})
	chosen := pick(g, all)
	return tree.Rewrite(parameters, func(at tree.Path, v any) (any, bool) {
		if len(at) > 0 && at.Equal(chosen) {
			return settle.Sensitive(v), true
		}
		return v, false
	}).(object)
}
