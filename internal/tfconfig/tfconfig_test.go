package tfconfig

import (
	"encoding/json"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

func TestValuesStayTextAndSecretsBecomeVariables(t *testing.T) {
	var s tfjson.Schema
	require.NoError(t, json.Unmarshal([]byte(`{"block": {
		"attributes": {
			"tags":   {"type": ["map", "string"], "optional": true},
			"source": {"type": "string", "optional": true, "sensitive": true},
			"token":  {"type": "string", "optional": true, "write_only": true}
		},
		"block_types": {"site": {"nesting_mode": "map", "block": {}}}
	}}`), &s))
	widget := schema.Compile(&s, nil).Object

	module := Build(
		Provider{Address: tfaddr.MustParseProviderSource("acme/cloud"), Schema: widget, Parameters: map[string]any{"tags": map[string]any{"a": "b"}}},
		&Resource{Type: "widget", Name: "this", Schema: widget, Config: &engine.Config{
			Parameters: map[string]any{
				"tags":   map[string]any{"${k}": "%{v}", "a b": tree.Hide("${one}"), "a-b": tree.Hide(nil)},
				"source": "two", "token": "three", "site": map[string]any{"${label}": map[string]any{}},
			},
			Ignore: []tree.Path{{{Key: "tags"}, {Key: `${"`}}},
		}},
		true,
	)

	main, err := json.Marshal(module.Main)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"terraform": {"required_providers": {"cloud": {"source": "registry.terraform.io/acme/cloud"}}},
		"provider": {"cloud": {"tags": "${var.provider_tags}"}},
		"resource": {"widget": {"this": {
			"provider": "cloud",
			"tags": {"$${k}": "%%{v}", "a b": "${var.resource_tags_a_b}", "a-b": "${var.resource_tags_a_b_2}"},
			"source": "${var.resource_source}",
			"token": "${var.resource_token}",
			"site": {"${label}": {}},
			"lifecycle": {"ignore_changes": ["tags[\"\\u0024{\\u0022\"]"]}
		}}},
		"variable": {
			"provider_tags": {"sensitive": true},
			"resource_tags_a_b": {"sensitive": true},
			"resource_tags_a_b_2": {"sensitive": true},
			"resource_source": {"sensitive": true},
			"resource_token": {"ephemeral": true}
		}
	}`, string(main))
	assert.Equal(t, map[string]any{
		"provider_tags":     map[string]any{"a": "b"},
		"resource_tags_a_b": "${one}", "resource_tags_a_b_2": nil, "resource_source": "two", "resource_token": "three",
	}, module.Variables)
}
