package settle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Value is data that knows which of its parts are sensitive. Put one anywhere
// in a resource's parameters or a provider's configuration, and those parts
// stay out of plans, errors, logs and the exported configuration.
//
// Printing or marshalling a Value masks them, and a parameter that has that mask
// in it is refused: use [Concat] and [JSON], not fmt.Sprintf and json.Marshal. The
// zero Value is null.
type Value struct {
	// A method of Value is compiled again for each [Typed] in a generated package, which
	// is most of what that takes to build. So its helpers are functions.

	tree any
	// err is why there is no value. It surfaces wherever the Value is used.
	err error
	// awaited is the path of the attribute that the value is, while that is not known.
	awaited string
}

// attributeValue returns the Value of the attribute at path.
func attributeValue(path tree.Path, attribute any) Value {
	if tree.HasUnknown(attribute) {
		return Value{tree: attribute, awaited: path.String()}
	}
	return Value{tree: attribute}
}

// Sensitive marks v, which is anything that a parameter can be, as a secret.
func Sensitive(v any) Value {
	copied, err := copyTree(tree.Hide(v))
	return Value{tree: copied, err: err}
}

// Concat joins strings, numbers and Values into one text, which is sensitive
// if any of them is. Use it where fmt.Sprintf would mask a password.
func Concat(parts ...any) Value {
	copied, err := copyTree(parts)
	whole := Value{tree: copied, err: err}
	if err != nil {
		return whole
	}
	if !whole.IsKnown() {
		return unknownTextOf(whole)
	}
	var text strings.Builder
	list, _ := copied.([]any)
	for i, part := range list {
		s, err := Value{tree: tree.Reveal(part)}.Text()
		if err != nil {
			return Value{err: fmt.Errorf("part %d of Concat: %w", i+1, err)}
		}
		text.WriteString(s)
	}
	if whole.IsSensitive() {
		return Value{tree: tree.HideJoined(text.String(), copied)}
	}
	return Value{tree: text.String()}
}

// JSON encodes v, which is anything that a parameter can be, as the CLIs' jsonencode
// does. The text is sensitive, ephemeral or unknown if any part of v is. Use it for a
// policy or a secret's document, which [Concat] would break at the first quote in a value.
func JSON(v any) Value {
	copied, err := copyTree(v)
	whole := Value{tree: copied, err: err}
	if err != nil {
		return whole
	}
	if !whole.IsKnown() {
		return unknownTextOf(whole)
	}
	text := encodeJSON(tree.Reveal(copied))
	if !whole.IsSensitive() {
		return Value{tree: text}
	}
	// A provider that reformats the document repeats each secret as it is escaped there.
	parts := []any{copied}
	for _, secret := range tree.SecretTexts(copied) {
		quoted := encodeJSON(secret)
		parts = append(parts, tree.Hide(quoted[1:len(quoted)-1]))
	}
	return Value{tree: tree.HideJoined(text, parts)}
}

// unknownTextOf stands for a text that is made from v, which is not all known. It has the marks
// that the text will have.
func unknownTextOf(v Value) Value {
	if v.IsSensitive() {
		return Value{tree: tree.Hide(tree.Derived(tree.Unknown{}, v.tree))}
	}
	return Value{tree: tree.Unknown{}}
}

func encodeJSON(revealed any) string {
	data, _ := json.Marshal(revealed) // a tree always encodes
	return string(data)
}

func copyTree(v any) (any, error) {
	return tree.From(v, func(v any) (any, error) {
		if value, ok := unwrap(v); ok {
			return value.tree, value.err
		}
		return v, nil
	})
}

// unwrap returns the Value that v is, embeds or points to. [Attributes] count as one, and so
// does a generated result, which has their fields but none of their methods.
func unwrap(v any) (_ Value, ok bool) {
	if r, attributes := reflect.ValueOf(v), reflect.TypeFor[Attributes](); r.Kind() == reflect.Struct && r.CanConvert(attributes) {
		v = r.Convert(attributes).Interface()
	}
	holder, ok := v.(interface{ all() Value })
	if !ok {
		return Value{}, false
	}
	if pointer := reflect.ValueOf(v); pointer.Kind() == reflect.Pointer && pointer.IsNil() {
		return Value{}, true
	}
	return holder.all(), true
}

func (v Value) all() Value { return v }

// partOf returns what is one step below v, or null.
func partOf(v Value, step tree.Step) Value {
	part, _ := tree.Get(v.tree, tree.Path{step})
	return Value{tree: part, err: v.err}
}

// IsSensitive reports whether any part of v is sensitive.
func (v Value) IsSensitive() bool { return len(tree.Find[tree.Secret](v.tree)) > 0 }

// IsEphemeral reports whether any part of v comes from an [EphemeralResource].
func (v Value) IsEphemeral() bool { return tree.Origins(v.tree) != nil }

// NonEphemeral returns v with its ephemeral parts as ordinary secrets, for code of your
// own that must read them. They are then stored wherever you put them, and an operation
// that uses them no longer keeps their resource open.
func (v Value) NonEphemeral() Value { return Value{tree: tree.NonEphemeral(v.tree), err: v.err} }

// IsKnown reports whether all of v is known. It can be false only while
// [Group.Planning] is true.
func (v Value) IsKnown() bool { return !tree.HasUnknown(v.tree) }

func revealValue(v Value) (any, error) {
	if v.err == nil && v.IsEphemeral() {
		return nil, errors.New("the value is ephemeral, so it may go only into a provider's configuration or a write-only argument: NonEphemeral lifts that")
	}
	if v.err == nil && !v.IsKnown() {
		return nil, fmt.Errorf("%s is not known until it is applied: pass it on as a Value, or read it only when Group.Planning is false",
			cmp.Or(v.awaited, "the value"))
	}
	return tree.Reveal(v.tree), v.err
}

// Text returns a string, number or bool as text, even if it is sensitive. An ephemeral
// one is refused, and so is one that is not known yet: see [Value.IsKnown].
func (v Value) Text() (string, error) {
	revealed, err := revealValue(v)
	if err != nil {
		return "", err
	}
	text, ok := tree.Text(revealed)
	if !ok {
		return "", errors.New("the value is not a string, a number or a bool")
	}
	return text, nil
}

// MarshalJSON encodes v with its sensitive and unknown parts masked.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.err != nil {
		return nil, v.err
	}
	return json.Marshal(tree.Printable(v.tree))
}

// String returns a string as it is and anything else as JSON, with the
// sensitive and unknown parts masked.
func (v Value) String() string {
	if text, ok := tree.Printable(v.tree).(string); ok {
		return text
	}
	data, err := v.MarshalJSON()
	if err != nil {
		return tree.InvalidPrefix + err.Error() + ")"
	}
	return string(data)
}

// Format prints String for every verb.
func (v Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, v.String()) }

// Attributes are what the provider reports of an object. Printing or
// marshalling them masks the sensitive ones. The zero value has none.
type Attributes struct {
	// value is lazy, because most checks are never asked for their attributes.
	value func() Value
}

// NewAttributes returns attributes for a test. Mark values with [Sensitive].
func NewAttributes(values map[string]any) Attributes {
	copied, err := copyTree(values)
	return attributesOf(Value{tree: copied, err: err})
}

func attributesOf(v Value) Attributes { return Attributes{func() Value { return v }} }

// unknownAttributes are those of an object that a preview cannot plan or read.
func unknownAttributes() Attributes { return attributesOf(Value{tree: tree.Unknown{}}) }

// maskedAttributes returns those of obj, which are decoded when first used.
func maskedAttributes(obj *tfstate.Object, masks redact.Masks) Attributes {
	if obj == nil {
		return Attributes{}
	}
	return Attributes{sync.OnceValue(func() Value {
		attributes, err := masks.Decode(obj)
		return Value{tree: attributes, err: err}
	})}
}

func (a Attributes) all() Value {
	if a.value == nil {
		return Value{tree: map[string]any{}}
	}
	return a.value()
}

// Get returns the value at a path such as result, rule[0].port or tags["team"].
// If there is none, whatever uses the Value returns an error that says so.
func (a Attributes) Get(path string) Value {
	all := a.all()
	if all.err != nil {
		return all
	}
	parsed, err := tree.ParsePath(path)
	if err != nil {
		return Value{err: err}
	}
	if v, found := tree.Get(all.tree, parsed); found {
		return attributeValue(parsed, v)
	}
	last := len(parsed) - 1
	parent, _ := tree.Get(all.tree, parsed[:last])
	siblings, _ := parent.(map[string]any)
	return Value{err: fmt.Errorf("there is no attribute %s%s", path, schema.Suggest(parsed[last].Key, tree.Keys(siblings)))}
}

// ID returns the attribute "id", or "" if there is none or it is not yet known.
// It is masked if it holds a secret.
func (a Attributes) ID() string {
	if all := a.all(); all.err == nil {
		return tree.PrintID(all.tree)
	}
	return ""
}

// Public returns the attributes that are safe to show. A sensitive or unknown
// one is left out, or is nil where it is an element of a list.
func (a Attributes) Public() map[string]any {
	hidden := func(v any) bool {
		switch v.(type) {
		case tree.Secret, tree.Unknown:
			return true
		}
		return false
	}
	public, _ := tree.Rewrite(a.all().tree, func(_ tree.Path, v any) (any, bool) {
		members, ok := v.(map[string]any)
		if hidden(v) {
			return nil, true
		} else if !ok {
			return v, false
		}
		kept := make(map[string]any, len(members))
		for name, member := range members {
			if !hidden(member) {
				kept[name] = member
			}
		}
		return kept, false
	}).(map[string]any)
	return public
}

// Secrets returns the text of every sensitive string, number and bool, by its
// path: what belongs in a Secret, and never in a status. Ephemeral ones are left out.
func (a Attributes) Secrets() map[string]string {
	secrets := map[string]string{}
	all := tree.WithoutEphemeral(a.all().tree)
	for _, path := range tree.Find[tree.Secret](all) {
		secret, _ := tree.Get(all, path)
		tree.Walk(tree.Reveal(secret), func(inner tree.Path, v any) bool {
			if text, ok := tree.Text(v); ok {
				secrets[append(path[:len(path):len(path)], inner...).String()] = text
			}
			return true
		})
	}
	return secrets
}

// Decode stores all attributes, the sensitive ones too, in the struct that into
// points to, by its json tags, as [Value.Decode] does.
func (a Attributes) Decode(into any) error { return a.all().Decode(into) }

// MarshalJSON encodes the attributes, masked.
func (a Attributes) MarshalJSON() ([]byte, error) { return a.masked().MarshalJSON() }

// Format prints the attributes as JSON, masked, for every verb.
func (a Attributes) Format(f fmt.State, verb rune) { a.masked().Format(f, verb) }

func (a Attributes) masked() Value {
	all := a.all()
	return Value{tree: tree.Mask(all.tree), err: all.err}
}
