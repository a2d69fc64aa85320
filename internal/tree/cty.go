package tree

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
)

// FromValue converts a cty value. Sets become lists, in cty's order.
func FromValue(v cty.Value) any {
	ty := v.Type()
	switch {
	case !v.IsKnown():
		return Unknown{}
	case v.IsNull():
		return nil
	case ty == cty.String:
		return v.AsString()
	case ty == cty.Bool:
		return v.True()
	case ty == cty.Number:
		return json.Number(v.AsBigFloat().Text('f', -1))
	case ty.IsObjectType() || ty.IsMapType():
		out := make(map[string]any, v.LengthInt())
		for key, elem := range v.Elements() {
			out[key.AsString()] = FromValue(elem)
		}
		return out
	}
	out := make([]any, 0, v.LengthInt())
	for _, elem := range v.Elements() {
		out = append(out, FromValue(elem))
	}
	return out
}

// ToValue converts a tree to the cty value that the same JSON would be in a
// configuration: objects, tuples and primitives. Marks are dropped.
func ToValue(v any) cty.Value {
	switch v, _ := Open(v); v := v.(type) {
	case Unknown:
		return cty.DynamicVal
	case bool:
		return cty.BoolVal(v)
	case string:
		return cty.StringVal(v)
	case json.Number:
		return cty.MustParseNumberVal(string(v)) // From checked it
	case []any:
		elems := make([]cty.Value, len(v))
		for i, elem := range v {
			elems[i] = ToValue(elem)
		}
		return cty.TupleVal(elems)
	case map[string]any:
		attrs := make(map[string]cty.Value, len(v))
		for _, key := range Keys(v) {
			attrs[key] = ToValue(v[key])
		}
		return cty.ObjectVal(attrs)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// FromPath converts a cty path, as far as its steps are names and indexes.
func FromPath(path cty.Path) Path {
	var out Path
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			out = out.Key(step.Name)
		case cty.IndexStep:
			switch key := step.Key; {
			case !key.IsKnown() || key.IsNull():
				return out
			case key.Type() == cty.String:
				out = out.Key(key.AsString())
			case key.Type() == cty.Number:
				i, _ := key.AsBigFloat().Int64()
				out = out.Index(int(i))
			default:
				return out
			}
		}
	}
	return out
}

// Lookup returns the part of v at path. A part of an unknown is unknown, and a
// path into a set leads nowhere.
func Lookup(v cty.Value, path Path) (_ cty.Value, found bool) {
	for _, step := range path {
		ty := v.Type()
		key := cty.NumberIntVal(int64(step.Index))
		if !step.IsIndex {
			key = cty.StringVal(step.Key)
		}
		switch {
		case !v.IsKnown():
			return cty.DynamicVal, true
		case v.IsNull():
			return cty.NilVal, false
		case ty.IsObjectType() && !step.IsIndex && ty.HasAttribute(step.Key):
			v = v.GetAttr(step.Key)
		case (ty.IsMapType() || ty.IsListType() || ty.IsTupleType()) && v.HasIndex(key).True():
			v = v.Index(key)
		default:
			return cty.NilVal, false
		}
	}
	return v, true
}
