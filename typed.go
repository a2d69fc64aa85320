package settle

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// Typed is a [Value] that the compiler knows to stand for a T. The arguments and the results
// of the types that "settle generate" writes are all Typed, so a result fits only where its
// type does, and takes its sensitivity along. The zero Typed is null, which leaves an
// argument unset.
//
// Make one with [Of], [Number], [ListOf] or [As].
type Typed[T any] struct{ Value }

// Of returns a copy of v: a string, a bool, a struct of arguments, or a slice or map of those.
func Of[T any](v T) Typed[T] { return As[T](v) }

// Number returns n as a number. A schema has one type for all numbers, for which float64
// stands, but an integer stays exact.
func Number[N ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64](n N) Typed[float64] {
	switch v := reflect.ValueOf(n); { // to pass by any method of a named type
	case v.CanInt():
		return As[float64](int64(n))
	case v.CanUint():
		return As[float64](uint64(n))
	case v.Kind() == reflect.Float32:
		return As[float64](float32(n))
	}
	return As[float64](float64(n))
}

// ListOf returns the list, or the set, of elements.
func ListOf[T any](elements ...Typed[T]) Typed[[]T] {
	return As[[]T](append([]Typed[T]{}, elements...))
}

// As declares that v, which is anything that a parameter can be, stands for a T. Use it for
// a [Value], for a pointer that may be nil, and for a map that has Values in it. The
// compiler takes your word, and the provider's schema checks it.
func As[T any](v any) Typed[T] {
	copied, err := copyTree(v)
	return Typed[T]{Value{tree: copied, err: err}}
}

// Reveal returns t as a plain T, as [Value.Decode] does. Null gives the zero T. What is
// ephemeral is refused, and so is what is not known yet, as it may be while [Group.Planning].
func (t Typed[T]) Reveal() (plain T, err error) {
	err = t.Decode(&plain)
	return plain, err
}

// ParametersOf returns the fields of a struct, by their json tags, as the parameters of a
// resource or the configuration of a provider. Any error surfaces where they are used.
//
// If the struct is one that "settle generate" wrote, they also have a comment, under the key
// "//", by which an error about the provider's schema knows to advise generating it again.
func ParametersOf(v any) map[string]any {
	copied, err := copyTree(v)
	if failure, ok := errors.AsType[*tree.Error](err); ok && len(failure.Path) > 0 && !failure.Path[0].IsIndex {
		return map[string]any{failure.Path[0].Key: Value{err: &tree.Error{Path: failure.Path[1:], Reason: failure.Reason}}}
	}
	opened, _ := tree.Open(copied)
	members, isObject := opened.(map[string]any)
	if err == nil && !isObject && opened != nil {
		err = fmt.Errorf("a %T has no named fields", v)
	}
	if err != nil {
		return map[string]any{"ParametersOf": Value{err: err}}
	}
	parameters := make(map[string]any, len(members)+1)
	for name := range members {
		parameters[name] = partOf(Value{tree: copied}, tree.Step{Key: name})
	}
	if isGenerated(reflect.Indirect(reflect.ValueOf(v))) {
		parameters[schema.CommentKey] = schema.GeneratedComment
	}
	return parameters
}

func isGenerated(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && v.NumField() > 0 && v.Type().Field(0).Tag.Get("settle") == "generated"
}

// TypedAttribute is what generated accessors call. It returns an attribute of from, which is
// [Attributes] or a [Value] that is an object, and then the element of that at each index
// (an int) or key (a string). A list of at most one object counts as that object, and an
// attribute of a null is null.
//
// If there is no such attribute, or it is no T, the result has an error that says to regenerate.
func TypedAttribute[T any](from any, attribute string, element ...any) Typed[T] {
	return Typed[T]{selectValue(reflect.TypeFor[T](), from, attribute, element)}
}

// selectValue is all of TypedAttribute that need not be compiled for each type.
func selectValue(want reflect.Type, from any, attribute string, element []any) Value {
	v, ok := unwrap(from)
	if !ok {
		v = As[any](from).Value
	}
	opened, _ := tree.Open(v.tree)
	if list, isList := opened.([]any); isList && len(list) <= 1 {
		v = partOf(v, tree.Step{IsIndex: true})
		opened, _ = tree.Open(v.tree)
	}
	if v.err != nil || opened == nil {
		return Value{err: v.err}
	}
	path := tree.Path{}.Key(attribute)
	selected, found := tree.Get(v.tree, path)
	if members, isObject := opened.(map[string]any); isObject && len(members) == 0 {
		return Value{err: fmt.Errorf("there is no attribute %s, since there is no object", attribute)}
	} else if !found {
		return Value{err: schema.Regenerate(fmt.Errorf("there is no attribute %s", attribute))}
	}
	for _, step := range element {
		if i, isIndex := step.(int); isIndex {
			path = path.Index(i)
		} else {
			path = path.Key(fmt.Sprint(step))
		}
		if selected, found = tree.Get(v.tree, path); !found {
			return Value{err: fmt.Errorf("there is no element %s", path)}
		}
	}
	if !canBe(selected, want.Kind()) {
		return Value{err: schema.Regenerate(fmt.Errorf("the attribute %s is no %s", path, want))}
	}
	return attributeValue(path, selected)
}

// canBe reports whether v, a tree, is of the kind that generated code would give it.
func canBe(v any, kind reflect.Kind) bool {
	switch v, _ := tree.Open(v); v.(type) {
	case nil, tree.Unknown:
		return true
	case json.Number:
		return kind == reflect.Interface || kind == reflect.Float64
	default:
		return kind == reflect.Interface || kind == reflect.TypeOf(v).Kind()
	}
}
