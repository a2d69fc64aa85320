package settle

import (
	"fmt"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// Attributes are what the provider reports of an object. Printing or
// marshalling them masks the sensitive ones. The zero value has none.
type Attributes struct {
	// value is lazy, because most checks are never asked for their attributes.
	value func() Value
}

// NewAttributes returns attributes for a test. Mark values with [Sensitive].
func NewAttributes(values map[string]any) Attributes {
	copied, err := copyTree(values)
	return attributesOf(Value{copied, err})
}

func attributesOf(v Value) Attributes { return Attributes{func() Value { return v }} }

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
		return Value{tree: v}
	}
	last := len(parsed) - 1
	parent, _ := tree.Get(all.tree, parsed[:last])
	siblings, _ := parent.(map[string]any)
	return Value{err: fmt.Errorf("there is no attribute %s%s", path, schema.Suggest(parsed[last].Key, tree.Keys(siblings)))}
}

// ID returns the attribute "id", or "" if there is none or it is not yet known.
// It is masked if it holds a secret.
func (a Attributes) ID() string {
	id := a.Get("id")
	if id.err != nil || id.tree == nil || !id.IsKnown() {
		return ""
	}
	return id.String()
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
// path: what belongs in a Secret, and never in a status.
func (a Attributes) Secrets() map[string]string {
	secrets := map[string]string{}
	all := a.all().tree
	for _, path := range tree.Find[tree.Secret](all) {
		secret, _ := tree.Get(all, path)
		tree.Walk(tree.Reveal(secret), func(inner tree.Path, v any) bool {
			if text, ok := asText(v); ok {
				secrets[append(path[:len(path):len(path)], inner...).String()] = text
			}
			return true
		})
	}
	return secrets
}

// Decode stores all attributes, the sensitive ones too, in the struct that into
// points to, by its json tags.
func (a Attributes) Decode(into any) error { return a.all().Decode(into) }

// MarshalJSON encodes the attributes, masked.
func (a Attributes) MarshalJSON() ([]byte, error) { return a.masked().MarshalJSON() }

// Format prints the attributes as JSON, masked, for every verb.
func (a Attributes) Format(f fmt.State, verb rune) { a.masked().Format(f, verb) }

func (a Attributes) masked() Value {
	all := a.all()
	return Value{tree.Mask(all.tree), all.err}
}
