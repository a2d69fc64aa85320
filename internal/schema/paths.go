package schema

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/tree"
)

// IsSensitive selects the fields that the provider marks as sensitive.
func IsSensitive(f *Field) bool { return f.Sensitive }

// IsWriteOnly selects the fields that no state or plan may hold.
func IsWriteOnly(f *Field) bool { return f.WriteOnly }

// IsSecret selects the fields whose values are never shown.
func IsSecret(f *Field) bool { return f.Sensitive || f.WriteOnly }

// Paths returns where v, a tree shaped like o, has the outermost fields for
// which test holds, whether they are set or not.
func (o *Object) Paths(v any, test func(*Field) bool) []tree.Path {
	var paths []tree.Path
	if obj, ok := v.(map[string]any); ok {
		o.collect(nil, obj, test, &paths)
	}
	return paths
}

func (o *Object) collect(at tree.Path, obj map[string]any, test func(*Field) bool, paths *[]tree.Path) {
	for _, f := range o.Fields {
		if test(f) {
			*paths = append(*paths, at.Key(f.Name))
		} else if f.Object != nil {
			f.eachObject(at.Key(f.Name), obj[f.Name], func(at tree.Path, obj map[string]any) {
				f.Object.collect(at, obj, test, paths)
			})
		}
	}
}

// Along returns the fields that path passes through, outermost first.
func (o *Object) Along(path tree.Path) []*Field {
	var fields []*Field
	for o != nil && len(path) > 0 {
		f := o.Field(path[0].Key)
		if f == nil {
			break
		}
		fields, o, path = append(fields, f), f.Object, path[1:]
		if !f.IsSingular() && len(path) > 0 {
			path = path[1:]
		}
	}
	return fields
}

// Resolve follows path through o's type. It stops short at a set, whose
// elements have no address, and fails at a step that no value can have. Below
// a dynamic type, a key is taken to name an attribute, as it does in JSON.
func (o *Object) Resolve(path tree.Path) (cty.Path, error) {
	var resolved cty.Path
	ty := o.Type
	for i, step := range path {
		switch {
		case ty.IsSetType():
			return resolved, nil
		case ty.IsObjectType() && !step.IsIndex:
			if !ty.HasAttribute(step.Key) {
				return nil, tree.Errorf(path[:i+1], "no such attribute%s", Suggest(step.Key, tree.Keys(ty.AttributeTypes())))
			}
			resolved, ty = resolved.GetAttr(step.Key), ty.AttributeType(step.Key)
			continue
		case ty.IsMapType() && !step.IsIndex, ty.IsListType() && step.IsIndex:
			ty = ty.ElementType()
		case ty.IsTupleType() && step.IsIndex && step.Index < ty.Length():
			ty = ty.TupleElementType(step.Index)
		case ty == cty.DynamicPseudoType && !step.IsIndex:
			resolved = resolved.GetAttr(step.Key)
			continue
		case ty != cty.DynamicPseudoType:
			return nil, tree.Errorf(path[:i+1], "%s is a %s, which has no such part", path[:i], ty.FriendlyName())
		}
		if step.IsIndex {
			resolved = resolved.IndexInt(step.Index)
		} else {
			resolved = resolved.IndexString(step.Key)
		}
	}
	return resolved, nil
}

// Ignorable returns as much of path as ignore_changes can single out. Besides a
// set, that stops at a member of a dynamic value whose name needs quotes: the
// CLIs take it for the key of a map, and ignore all of its parent or nothing.
func (o *Object) Ignorable(path tree.Path) (tree.Path, error) {
	resolved, err := o.Resolve(path)
	for i, step := range resolved {
		if name, ok := step.(cty.GetAttrStep); ok && !tree.IsName(name.Name) {
			return path[:i], nil
		}
	}
	return path[:len(resolved)], err
}

// Addressable cuts each of paths where it enters a set, and drops those that
// lead nowhere.
func (o *Object) Addressable(paths []tree.Path) []tree.Path {
	var out []tree.Path
	for _, path := range paths {
		if resolved, err := o.Resolve(path); err == nil {
			out = append(out, path[:len(resolved)])
		}
	}
	return tree.Union(out)
}
