package settle

import (
	"maps"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// shortestEcho is the length from which a string that contains a marked secret
// is taken to be a copy of it, and not a coincidence.
const shortestEcho = 6

// masks says which parts of a resource's objects are sensitive.
type masks struct {
	schema *schema.Resource
	// paths are those that the caller has marked.
	paths   []tree.Path
	desired *desired
	binding *binding // nil for the provider's own configuration
}

// apply marks the secrets in attributes: by the schema, by the caller's marks,
// and wherever the provider has copied a marked or write-only value, or one of
// its own secret settings.
func (m masks) apply(attributes any) any {
	attributes = tree.HideAt(attributes, m.paths)
	echoed := tree.SecretTexts(attributes)
	echoed = append(echoed, tree.SecretTexts(m.parameters(schema.IsWriteOnly))...)
	echoed = append(echoed, m.binding.secretTexts()...)
	echoed = slices.DeleteFunc(echoed, func(text string) bool { return len(text) < shortestEcho })

	sensitive := m.schema.Paths(attributes, schema.IsSecret)
	return tree.Rewrite(attributes, func(at tree.Path, v any) (any, bool) {
		if _, unknown := v.(tree.Unknown); unknown || v == nil {
			return v, true
		}
		texts := []string{}
		switch v := v.(type) {
		case string:
			texts = append(texts, v)
		case map[string]any:
			if len(at) > 0 {
				texts = slices.AppendSeq(texts, maps.Keys(v))
			}
		}
		isEcho := slices.ContainsFunc(texts, func(text string) bool {
			return slices.ContainsFunc(echoed, func(secret string) bool { return strings.Contains(text, secret) })
		})
		if isEcho || slices.ContainsFunc(sensitive, at.Equal) {
			return tree.Hide(v), true
		}
		return v, false
	})
}

// parameters returns the parameters with the caller's marks, and with the
// fields that also selects marked too.
func (m masks) parameters(also func(*schema.Field) bool) []any {
	var all []any
	for _, parameters := range []any{m.desired.parameters, m.desired.createParameters} {
		all = append(all, parameters)
		if m.schema != nil {
			shaped, _ := m.schema.Shape(parameters) // it returns as much as it can
			all = append(all, tree.HideAt(shaped, m.schema.Paths(shaped, also)))
		}
	}
	return all
}

// decode returns an object's attributes, marked.
func (m masks) decode(obj *tfstate.Object) Value {
	var attributes any
	if m.schema.Type.HasDynamicTypes() { // these are stored with their types
		if typed, err := ctyjson.Unmarshal(obj.Attributes, m.schema.Type); err == nil {
			attributes = tree.FromValue(typed)
		}
	}
	if attributes == nil {
		if err := tree.Unmarshal(obj.Attributes, &attributes); err != nil {
			return Value{err: badRecord("its attributes are not JSON")}
		}
	}
	m.paths = slices.Concat(m.paths, m.unexplained(obj))
	return Value{tree: m.apply(attributes)}
}

// unexplained returns the paths that obj lists as sensitive for a reason other
// than its schema, as one from a CLI does for a sensitive variable.
func (m masks) unexplained(obj *tfstate.Object) []tree.Path {
	return slices.DeleteFunc(obj.SensitivePaths(), func(path tree.Path) bool {
		fields := m.schema.Along(path)
		if len(fields) == 0 {
			return true
		}
		last := fields[len(fields)-1]
		return slices.ContainsFunc(fields, schema.IsSensitive) || last.Nesting == schema.Set && last.Object.Any(schema.IsSensitive)
	})
}

// keepMarks records the caller's marks, even on what the schema marks too: they
// are how copies of a value are found once its parameter has gone.
func (r *run) keepMarks(next *record) {
	shaped, _ := r.schema.Shape(r.w.desired.parameters) // it returns as much as it can
	next.meta.Sensitive = tree.Union(next.meta.Sensitive, r.schema.Addressable(tree.Find[tree.Secret](shaped)))
}

func (r *run) masks() masks {
	m := masks{schema: r.schema, desired: r.w.desired, binding: r.w.binding}
	if summary, err := r.summary(); err == nil {
		m.paths = summary.marks
	}
	if r.slot.record != nil {
		m.paths = slices.Concat(m.paths, r.slot.record.meta.Sensitive)
	}
	return m
}
