package tfconfig

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// checkUnstored refuses each ephemeral value in parameters, which are shaped, that is not in a
// write-only argument. Any other is stored, or for a data source, returned as a result that may be.
func checkUnstored(s *schema.Resource, parameters map[string]any) (err error) {
	if s.Ephemeral {
		return nil
	}
	tree.Walk(parameters, func(at tree.Path, v any) (enter bool) {
		fields := s.Along(at)
		switch {
		case tree.Origins(v) == nil || slices.ContainsFunc(fields, schema.IsWriteOnly):
			return false
		case len(fields) == 0 || !tree.IsEphemeral(v) && fields[len(fields)-1].Object != nil:
			return true // a field within may be write-only
		}
		advice := ""
		if slices.ContainsFunc(s.Along(twinOf(at)), schema.IsWriteOnly) {
			advice = ", such as " + twinOf(at).String()
		}
		err = errors.Join(err, tree.Errorf(at, "an ephemeral value could be stored from here: it may go only into a write-only argument%s", advice))
		return false
	})
	return err
}

// WithoutWriteOnly returns obj without the values of the configuration's write-only
// arguments. An import does not know that an object was made with "value_wo", and
// reads its secret into the plain twin of that argument, "value".
func (b *Bound) WithoutWriteOnly(obj *tfstate.Object) *tfstate.Object {
	if !b.Schema.Any(schema.IsWriteOnly) {
		return obj
	}
	config, err := b.Spec.shape(b.Schema)
	if err != nil {
		return WithoutNewTwins(b.Schema, obj, nil)
	}
	var secrets []string
	for _, at := range b.Schema.Paths(config.Parameters, schema.IsWriteOnly) {
		v, _ := tree.Get(config.Parameters, at)
		secrets = append(secrets, tree.Texts(v, false)...)
	}
	return withoutArguments(b.Schema, obj, func(at tree.Path, text string) bool {
		return !isSet(config.Parameters, at) && (slices.Contains(secrets, text) || isSet(config.Parameters, twinOf(at)))
	})
}

// WithoutNewTwins is [Bound.WithoutWriteOnly] for one who has no configuration. It
// drops the twin of every write-only argument, unless one of stored has a value there.
func WithoutNewTwins(s *schema.Resource, obj *tfstate.Object, stored []*tfstate.Object) *tfstate.Object {
	if !s.Any(schema.IsWriteOnly) {
		return obj
	}
	return withoutArguments(s, obj, func(at tree.Path, _ string) bool {
		return slices.ContainsFunc(s.Along(twinOf(at)), schema.IsWriteOnly) && !slices.ContainsFunc(stored, func(earlier *tfstate.Object) bool {
			var attributes any
			return tree.Unmarshal(earlier.Attributes, &attributes) == nil && isSet(attributes, at)
		})
	})
}

func twinOf(at tree.Path) tree.Path {
	last := len(at) - 1
	return at[:last:last].Key(at[last].Key + "_wo")
}

func isSet(parameters any, at tree.Path) bool {
	v, _ := tree.Get(parameters, at)
	v = tree.Reveal(v)
	return v != nil && v != ""
}

// withoutArguments returns obj with null for each optional text that isSecret selects.
func withoutArguments(s *schema.Resource, obj *tfstate.Object, isSecret func(at tree.Path, text string) bool) *tfstate.Object {
	var attributes any
	_ = tree.Unmarshal(obj.Attributes, &attributes) // they were checked when they came in
	changed := false
	attributes = tree.Rewrite(attributes, func(at tree.Path, v any) (any, bool) {
		text, _ := v.(string)
		if text == "" || at.String() == "id" {
			return v, false
		}
		fields := s.Along(at)
		if n := len(fields); n == 0 || !fields[n-1].Optional || fields[n-1].Name != at[len(at)-1].Key || !isSecret(at, text) {
			return v, false
		}
		changed = true
		return nil, true
	})
	if !changed {
		return obj
	}
	encoded, _ := json.Marshal(attributes) // it came from JSON
	return obj.With(func(o *tfstate.Object) { o.Attributes = encoded })
}

// Lasting returns the parameters that stay the same from one draw of the ephemeral values to
// the next, with the sensitive ones marked. That leaves out every write-only argument. The
// configuration must be valid.
func (b *Bound) Lasting() any {
	config, _ := b.Config()
	writeOnly := b.Schema.Paths(config.Parameters, schema.IsWriteOnly)
	lasting := tree.WithoutEphemeral(config.Parameters) // a secret may have write-only arguments within it
	return tree.Rewrite(tree.HideAt(lasting, b.Schema.Paths(config.Parameters, schema.IsSensitive)), func(at tree.Path, v any) (any, bool) {
		if slices.ContainsFunc(writeOnly, at.Equal) {
			return nil, true
		}
		return v, false
	})
}
