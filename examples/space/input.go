package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/space"
)

// input is the content of a file, which stands for one namespace.
type input struct {
	spaces   []space.Space // sorted by name
	bindings []space.SpaceBinding
	tiers    map[string]*space.NSTemplateTier

	namespace string
	seen      map[string]bool
}

func load(path string) (*input, error) {
	if path == "" {
		return read(strings.NewReader(builtIn))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

func read(r io.Reader) (*input, error) {
	in := &input{tiers: map[string]*space.NSTemplateTier{}, seen: map[string]bool{}}
	documents := yamlv3.NewDecoder(r)
	for n := 1; ; n++ {
		document, err := nextAsJSON(documents)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && string(document) != "null" {
			err = in.add(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
	if len(in.spaces) == 0 {
		return nil, errors.New("there is no Space")
	}
	slices.SortFunc(in.spaces, func(a, b space.Space) int { return cmp.Compare(a.Name, b.Name) })
	return in, nil
}

// nextAsJSON reads a document as kubectl would. Going through JSON refuses a
// user named no or 007, who would otherwise become "false" or "7".
func nextAsJSON(documents *yamlv3.Decoder) ([]byte, error) {
	var node yamlv3.Node
	if err := documents.Decode(&node); err != nil {
		return nil, err
	}
	text, err := yamlv3.Marshal(&node)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSONStrict(text)
}

func (in *input) add(document []byte) error {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(document, &head); err != nil {
		return err
	}
	switch head.Kind {
	case "List":
		var list metav1.List
		err := decode(document, &list)
		for _, item := range list.Items {
			err = cmp.Or(err, in.add(item.Raw))
		}
		return err
	case "Space":
		in.spaces = append(in.spaces, space.Space{})
		return cmp.Or(decode(document, &in.spaces[len(in.spaces)-1]), in.admit(&head))
	case "SpaceBinding":
		var b space.SpaceBinding
		if err := cmp.Or(decode(document, &b), in.admit(&head)); err != nil {
			return err
		}
		if b.Spec.Space == "" || b.Spec.MasterUserRecord == "" || b.Spec.SpaceRole == "" {
			return errors.New("a SpaceBinding needs spec.space, spec.masterUserRecord and spec.spaceRole")
		}
		in.bindings = append(in.bindings, b)
		return nil
	case "NSTemplateTier":
		in.tiers[head.Name] = &space.NSTemplateTier{}
		return cmp.Or(decode(document, in.tiers[head.Name]), in.admit(&head))
	case "TierTemplate": // it has no say in who gets a role
		return cmp.Or(decode(document, &space.TierTemplate{}), in.admit(&head))
	default:
		return fmt.Errorf("kind %q is not Space, SpaceBinding, NSTemplateTier or TierTemplate", head.Kind)
	}
}

// admit refuses an object that could not stand beside the earlier ones.
func (in *input) admit(obj *metav1.PartialObjectMetadata) error {
	id := obj.Kind + " " + obj.Name
	in.namespace = cmp.Or(in.namespace, obj.Namespace)
	switch {
	case obj.APIVersion != space.GroupVersion.String():
		return fmt.Errorf("apiVersion is %q, not %s", obj.APIVersion, space.GroupVersion)
	case obj.Namespace != "" && obj.Namespace != in.namespace:
		return fmt.Errorf("%s is in namespace %s, and earlier objects are in %s", id, obj.Namespace, in.namespace)
	case obj.Name == "" && obj.Kind == "SpaceBinding": // nothing refers to one by name
		return nil
	case obj.Name == "":
		return fmt.Errorf("a %s needs metadata.name", obj.Kind)
	case in.seen[id]:
		return fmt.Errorf("%s appears twice", id)
	}
	in.seen[id] = true
	return nil
}

func decode(document []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
