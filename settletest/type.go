package settletest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/settle/settle/internal/tree"
)

// Type is a resource type. Every type also has a computed attribute "id", can
// be imported by it, and is a data source that takes it.
type Type struct {
	Name string
	// Arguments are the attributes that can be set. Each takes any value.
	Arguments []string
	// Computed are attributes that get a new, unique string at each create.
	Computed []string
	// Sensitive are those of the above that the schema marks as such.
	Sensitive []string
	// ForceNew are the arguments that cannot be changed in place.
	ForceNew []string
	// IDFrom is the argument that is an object's ID, so that a second create
	// with the same value fails. By default an ID is assigned.
	IDFrom string
}

// check refuses a slip that would leave a test passing for the wrong reason.
func (t Type) check() error {
	if t.Name == "" {
		return errors.New("it has no Name")
	}
	all := slices.Concat([]string{"id"}, t.Arguments, t.Computed)
	for i, name := range all {
		if slices.Contains(all[:i], name) {
			return fmt.Errorf("it already has the attribute %q", name)
		}
	}
	for _, name := range t.Sensitive {
		if !slices.Contains(all[1:], name) {
			return fmt.Errorf("%q is in Sensitive, but not in Arguments or Computed", name)
		}
	}
	for _, name := range t.fixed() {
		if !slices.Contains(t.Arguments, name) {
			return fmt.Errorf("%q is in ForceNew or IDFrom, but not in Arguments", name)
		}
	}
	return nil
}

// fixed returns the arguments that cannot be changed in place.
func (t Type) fixed() []string {
	if t.IDFrom == "" {
		return t.ForceNew
	}
	return append(slices.Clone(t.ForceNew), t.IDFrom)
}

func (t Type) schema(data bool) *tfprotov6.Schema {
	attributes := []*tfprotov6.SchemaAttribute{{Name: "id", Type: tftypes.String, Computed: !data, Required: data}}
	for _, name := range slices.Concat(t.Arguments, t.Computed) {
		a := &tfprotov6.SchemaAttribute{Name: name, Type: tftypes.String, Computed: true, Sensitive: slices.Contains(t.Sensitive, name)}
		if slices.Contains(t.Arguments, name) {
			a.Type, a.Optional, a.Computed = tftypes.DynamicPseudoType, !data, data
		}
		attributes = append(attributes, a)
	}
	return &tfprotov6.Schema{Block: &tfprotov6.SchemaBlock{Attributes: attributes}}
}

func (t Type) valueType() cty.Type {
	types := map[string]cty.Type{"id": cty.String}
	for _, name := range t.Computed {
		types[name] = cty.String
	}
	for _, name := range t.Arguments {
		types[name] = cty.DynamicPseudoType
	}
	return cty.Object(types)
}

// decode returns nil for null. settle has checked the value against the schema.
func (t Type) decode(v *tfprotov6.DynamicValue) map[string]any {
	decoded, err := msgpack.Unmarshal(v.MsgPack, t.valueType())
	if err != nil {
		panic(err)
	}
	object, _ := tree.FromValue(decoded).(map[string]any)
	return object
}

func (t Type) encode(object map[string]any) *tfprotov6.DynamicValue {
	ty := t.valueType()
	v := cty.NullVal(ty)
	if object != nil {
		attributes := map[string]cty.Value{}
		for name := range ty.AttributeTypes() {
			attributes[name] = tree.ToValue(object[name])
		}
		v = cty.ObjectVal(attributes)
	}
	encoded, err := msgpack.Marshal(v, ty)
	if err != nil {
		panic(err) // Set has checked whatever came from outside
	}
	return &tfprotov6.DynamicValue{MsgPack: encoded}
}
