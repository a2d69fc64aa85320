package main

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// values are parameters as they were typed. Left to itself, YAML would round a
// long number, read the file mode 0644 as 420, and turn a date into a time.
// The schema decides instead: it converts text wherever it wants a number.
type values map[string]any

func (v *values) UnmarshalYAML(node *yaml.Node) error {
	var checked map[string]any
	if err := node.Decode(&checked); err != nil { // refuses duplicate keys, and aliases that multiply
		return err
	}
	var members map[string]value
	err := node.Decode(&members)
	*v = values{}
	for name, member := range members {
		(*v)[name] = member.v
	}
	return err
}

type value struct{ v any }

func (v *value) UnmarshalYAML(node *yaml.Node) error {
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		var members values
		err := node.Decode(&members)
		v.v = map[string]any(members)
		return err
	case node.Kind == yaml.SequenceNode:
		var elems []*value
		err := node.Decode(&elems)
		list := make([]any, len(elems))
		for i, elem := range elems {
			if elem != nil {
				list[i] = elem.v
			}
		}
		v.v = list
		return err
	case tag == "!!bool":
		return node.Decode(&v.v)
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		v.v = json.Number(node.Value)
	default:
		v.v = node.Value
	}
	return nil
}
