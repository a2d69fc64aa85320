package cluster

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// CheckStored checks YAML files of custom resources as users have stored them.
// Each must open strictly into its Go type, and come out of that and of the API
// server with the same spec and status. Together they must set every field of
// every kind that config/crd has for version.
func (c *Cluster) CheckStored(t testing.TB, version schema.GroupVersion, paths ...string) {
	t.Helper()
	var documents []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		documents = append(documents, strings.Split(string(text), "\n---\n")...)
	}
	namespace, samples := c.Namespace(t), map[string][]any{}
	decoder := serializer.NewCodecFactory(c.Client.Scheme(), serializer.EnableStrict).UniversalDeserializer()

	for _, document := range documents {
		want := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), want))
		typed, _, err := decoder.Decode([]byte(document), nil, nil)
		require.NoError(t, err)
		opened, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		require.NoError(t, err)

		stored := want.DeepCopy()
		stored.SetNamespace(namespace)
		require.NoError(t, c.Client.Create(t.Context(), stored, client.FieldValidation("Strict")))
		if status, ok := want.DeepCopy().Object["status"]; ok {
			stored.Object["status"] = status
			require.NoError(t, c.Client.Status().Update(t.Context(), stored, client.FieldValidation("Strict")))
		}

		samples[want.GetKind()] = append(samples[want.GetKind()], want.Object)
		for _, part := range []string{"spec", "status"} {
			assert.Equal(t, want.Object[part], opened[part], "the %s of %s %s, in Go", part, want.GetKind(), want.GetName())
			assert.Equal(t, want.Object[part], stored.Object[part], "the %s of %s %s, on the server", part, want.GetKind(), want.GetName())
		}
	}
	for kind, s := range schemasOf(t, version) {
		maps.DeleteFunc(s.Properties, func(name string, _ openAPI) bool { return name != "spec" && name != "status" })
		assert.Empty(t, s.unset(kind, samples[kind]), "no object in %s sets these fields: add one that does", paths)
	}
}

// openAPI is the shape of a schema.
type openAPI struct {
	Properties                  map[string]openAPI
	Items, AdditionalProperties *openAPI
}

// unset returns the paths of the fields that none of the JSON values has.
func (s openAPI) unset(path string, values []any) (paths []string) {
	if len(values) == 0 {
		return []string{path}
	}
	var elements []any
	fields := map[string][]any{}
	for _, value := range values {
		switch value := value.(type) {
		case []any:
			elements = append(elements, value...)
		case map[string]any:
			for name, field := range value {
				elements, fields[name] = append(elements, field), append(fields[name], field)
			}
		}
	}
	if element := cmp.Or(s.Items, s.AdditionalProperties); element != nil {
		return element.unset(path+"[]", elements)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		paths = append(paths, s.Properties[name].unset(path+"."+name, fields[name])...)
	}
	return paths
}

// schemasOf returns by kind the schemas that config/crd has for version.
func schemasOf(t testing.TB, version schema.GroupVersion) map[string]openAPI {
	t.Helper()
	paths, err := filepath.Glob(Root("config", "crd", version.Group+"_*.yaml"))
	require.NoError(t, err)
	schemas := map[string]openAPI{}
	for _, path := range paths {
		var crd struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Schema struct{ OpenAPIV3Schema openAPI }
				}
			}
		}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, yaml.Unmarshal(text, &crd))
		for _, v := range crd.Spec.Versions {
			if v.Name == version.Version {
				schemas[crd.Spec.Names.Kind] = v.Schema.OpenAPIV3Schema
			}
		}
	}
	require.NotEmpty(t, schemas, "config/crd has no kind of %s", version)
	return schemas
}
