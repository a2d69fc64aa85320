package native

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// ignoreChanges returns v with prior's value at each of paths.
func ignoreChanges(paths []tree.Path, prior, v cty.Value) cty.Value {
	for _, path := range paths {
		v = restore(path, prior, v)
	}
	return v
}

// restore leaves v alone unless path leads somewhere in both values, except
// that a final key of a map may be missing from either.
func restore(path tree.Path, prior, v cty.Value) cty.Value {
	switch {
	case len(path) == 0:
		return prior
	case len(path) == 1 && v.IsKnown() && v.Type().IsMapType() && prior.Type().Equals(v.Type()):
		return restoreKey(path[0].Key, prior, v)
	}
	was, found := tree.Lookup(prior, path[:1])
	if !found || !schema.Present(v) {
		return v
	}
	return schema.MapElements(v, func(key, elem cty.Value) cty.Value {
		if tree.FromPath(cty.IndexPath(key)).Equal(path[:1]) {
			return restore(path[1:], was, elem)
		}
		return elem
	})
}

func restoreKey(key string, prior, v cty.Value) cty.Value {
	elems := map[string]cty.Value{}
	if !v.IsNull() && v.LengthInt() > 0 {
		elems = v.AsValueMap()
	}
	delete(elems, key)
	if was, found := tree.Lookup(prior, tree.Path{{Key: key}}); found {
		elems[key] = was
	}
	switch {
	case len(elems) > 0:
		return cty.MapVal(elems)
	case v.IsNull():
		return v
	}
	return cty.MapValEmpty(v.Type().ElementType())
}
