package schema

import "github.com/zclconf/go-cty/cty"

// Absent returns the value of o when nothing in it is set.
func (o *Object) Absent() cty.Value {
	return o.Build(func(f *Field) cty.Value { return f.Absent() })
}

// Absent returns the value of f when a configuration leaves it out.
func (f *Field) Absent() cty.Value {
	switch {
	case !f.Block || f.Nesting == Single:
		return cty.NullVal(f.Type)
	case f.Nesting == Group:
		return f.Object.Absent()
	case f.Type == cty.DynamicPseudoType && f.Nesting == List:
		return cty.EmptyTupleVal
	case f.Type == cty.DynamicPseudoType:
		return cty.EmptyObjectVal
	case f.Nesting == List:
		return cty.ListValEmpty(f.Object.Type)
	case f.Nesting == Set:
		return cty.SetValEmpty(f.Object.Type)
	}
	return cty.MapValEmpty(f.Object.Type)
}

// Build returns the object that has value(f) for each field.
func (o *Object) Build(value func(*Field) cty.Value) cty.Value {
	attrs := make(map[string]cty.Value, len(o.Fields))
	for _, f := range o.Fields {
		attrs[f.Name] = value(f)
	}
	return cty.ObjectVal(attrs)
}

// Present reports whether v is known and not null, and so can be looked into.
func Present(v cty.Value) bool { return v.IsKnown() && !v.IsNull() }

// MapObjects replaces each object that v, a value of f, holds. key is
// cty.NilVal for a singular field. Null and unknown objects are kept.
func (f *Field) MapObjects(v cty.Value, replace func(key, obj cty.Value) cty.Value) cty.Value {
	if f.Object == nil || !Present(v) {
		return v
	}
	if f.IsSingular() {
		return replace(cty.NilVal, v)
	}
	return MapElements(v, func(key, elem cty.Value) cty.Value {
		if !Present(elem) || !elem.Type().IsObjectType() {
			return elem
		}
		return replace(key, elem)
	})
}

// MapElements rebuilds a collection, tuple or object from replaced elements.
// If they no longer share a type, a collection becomes a tuple or an object.
func MapElements(v cty.Value, replace func(key, elem cty.Value) cty.Value) cty.Value {
	ty := v.Type()
	if !v.CanIterateElements() || v.LengthInt() == 0 {
		return v
	}
	if ty.IsMapType() || ty.IsObjectType() {
		elems := make(map[string]cty.Value, v.LengthInt())
		for key, elem := range v.Elements() {
			elems[key.AsString()] = replace(key, elem)
		}
		if ty.IsMapType() && cty.CanMapVal(elems) {
			return cty.MapVal(elems)
		}
		return cty.ObjectVal(elems)
	}
	elems := make([]cty.Value, 0, v.LengthInt())
	for key, elem := range v.Elements() {
		elems = append(elems, replace(key, elem))
	}
	switch {
	case ty.IsListType() && cty.CanListVal(elems):
		return cty.ListVal(elems)
	case ty.IsSetType() && cty.CanSetVal(elems):
		return cty.SetVal(elems)
	}
	return cty.TupleVal(elems)
}

// Transform replaces every field of v by edit's result, outermost first.
func (o *Object) Transform(v cty.Value, edit func(*Field, cty.Value) cty.Value) cty.Value {
	if !Present(v) {
		return v
	}
	return o.Build(func(f *Field) cty.Value {
		if !v.Type().HasAttribute(f.Name) { // only under a dynamic block
			return f.Absent()
		}
		return f.MapObjects(edit(f, v.GetAttr(f.Name)), func(_, obj cty.Value) cty.Value {
			return f.Object.Transform(obj, edit)
		})
	})
}

// NullWhere returns v with null in each field for which test holds.
func (o *Object) NullWhere(v cty.Value, test func(*Field) bool) cty.Value {
	if !o.Any(test) {
		return v
	}
	return o.Transform(v, func(f *Field, v cty.Value) cty.Value {
		if test(f) {
			return cty.NullVal(f.Type)
		}
		return v
	})
}

// Normalize repairs what SDK v2 providers return for blocks: null where a
// configuration would have none.
func (o *Object) Normalize(v cty.Value) cty.Value {
	if !o.Any(func(f *Field) bool { return f.Block }) {
		return v
	}
	return o.Transform(v, func(f *Field, v cty.Value) cty.Value {
		switch {
		case !f.Block || f.Nesting == Single || f.Nesting == Map || f.Type == cty.DynamicPseudoType:
			return v
		case v.IsNull():
			return f.Absent()
		}
		return v
	})
}
