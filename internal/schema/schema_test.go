package schema

import (
	"encoding/json"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

func widget(t *testing.T) *Resource {
	const (
		members = `"attributes": {"port": {"type": "number", "required": true}, "key": {"type": "string", "optional": true, "sensitive": true}}`
		loose   = `{"attributes": {"value": {"type": "dynamic", "optional": true}}}`
	)
	var s tfjson.Schema
	require.NoError(t, json.Unmarshal([]byte(`{"block": {
		"attributes": {
			"text":   {"type": "string", "optional": true},
			"number": {"type": "number", "optional": true},
			"flag":   {"type": "bool", "optional": true},
			"names":  {"type": ["set", "string"], "optional": true},
			"sizes":  {"type": ["map", "number"], "optional": true},
			"pins":   {"type": ["map", "number"], "optional": true, "sensitive": true},
			"point":  {"type": ["object", {"x": "number", "y": "number"}], "optional": true},
			"any":    {"type": "dynamic", "optional": true},
			"nested": {"nested_type": {"nesting_mode": "list", `+members+`}, "optional": true}
		},
		"block_types": {
			"single": {"nesting_mode": "single", "block": {`+members+`}},
			"group":  {"nesting_mode": "group", "block": {"attributes": {"on": {"type": "bool", "optional": true}}}},
			"list":   {"nesting_mode": "list", "max_items": 2, "block": {`+members+`}},
			"set":    {"nesting_mode": "set", "block": {`+members+`}},
			"map":    {"nesting_mode": "map", "block": {`+members+`}},
			"loose":  {"nesting_mode": "list", "block": `+loose+`},
			"outer":  {"nesting_mode": "single", "block": {"block_types": {"inner": {"nesting_mode": "list", "min_items": 1, "block": {}}}}}
		}
	}}`), &s))
	return Compile(&s, nil)
}

func parse(t *testing.T, text string) (v any) {
	require.NoError(t, tree.Unmarshal([]byte(text), &v))
	return v
}

func configure(t *testing.T, parameters any) (cty.Value, error) {
	w := widget(t)
	shaped, err := w.Shape(parameters)
	if err != nil {
		return cty.NilVal, err
	}
	return w.Decode(shaped)
}

func TestParametersAreCoercedAsInAJSONConfiguration(t *testing.T) {
	const one = `{"key":null,"port":1}`
	for _, c := range []struct{ field, given, want string }{
		{"text", `5`, `"5"`},
		{"text", `true`, `"true"`},
		{"text", `"e\u0301"`, "\"\u00e9\""},
		{"number", `"5"`, `5`},
		{"number", `9007199254740993`, `9007199254740993`},
		{"number", `1e3`, `1000`},
		{"flag", `"true"`, `true`},
		{"names", `["b", 1, "b"]`, `["1","b"]`},
		{"names", `[]`, `[]`},
		{"names", `null`, `null`},
		{"sizes", `{"//": "1", "a": null}`, `{"//":1,"a":null}`},
		{"point", `{"x": 1, "y": null, "z": 3}`, `{"x":1,"y":null}`},
		{"any", `[1, "a"]`, `{"value":[1,"a"],"type":["tuple",["number","string"]]}`},
		{"nested", `[{"port": 1}]`, `[` + one + `]`},
		{"nested", `null`, `null`},
		{"single", `[{"port": 1, "//": "a comment"}]`, one},
		{"single", `[]`, `null`},
		{"group", `null`, `{"on":null}`},
		{"list", `{"port": 1}`, `[` + one + `]`},
		{"list", `null`, `[]`},
		{"set", `[{"port": 1}, {"port": "1"}]`, `[` + one + `]`},
		{"map", `{"a": {"port": 1}}`, `{"a":` + one + `}`},
		{"map", `{}`, `{}`},
		{"loose", `[{"value": 1}, {"value": "a"}]`, `{"value":[{"value":1},{"value":"a"}],"type":["tuple",[["object",{"value":"number"}],["object",{"value":"string"}]]]}`},
		{"loose", `null`, `{"value":[],"type":["tuple",[]]}`},
	} {
		t.Run(c.field+"="+c.given, func(t *testing.T) {
			config, err := configure(t, map[string]any{c.field: parse(t, c.given)})
			require.NoError(t, err)
			got, err := ctyjson.Marshal(config.GetAttr(c.field), widget(t).Field(c.field).Type)
			require.NoError(t, err)
			assert.Equal(t, c.want, string(got))
		})
	}
}

func TestWrongParametersAreNamed(t *testing.T) {
	for given, want := range map[string]string{
		`{"Text": null}`:                         `Text: no such attribute or block; the nearest is "text"`,
		`{"count": 2}`:                           "count: no such attribute or block",
		`{"lifecycle": {}}`:                      "lifecycle: no such attribute or block",
		`{"nested": [{"port": 1, "kye": "k"}]}`:  `nested[0].kye: no such attribute or block; the nearest is "key"`,
		`{"nested": {"port": 1}}`:                "nested: wrong type",
		`{"nested": [{}]}`:                       `attribute "port" is required`,
		`{"point": {"x": 1}}`:                    `attribute "y" is required`,
		`{"sizes": {"a": "big"}}`:                "sizes.a: wrong type",
		`{"flag": 1}`:                            "flag: wrong type",
		`{"text": ["a"]}`:                        "text: wrong type",
		`{"list": {}}`:                           "list[0].port: a value is required",
		`{"list": [1]}`:                          "list[0]: a block must be an object",
		`{"map": [{"port": 1}]}`:                 "map: these blocks have labels",
		`{"single": [{"port": 1}, {"port": 2}]}`: "single: at most 1",
		`{"outer": {}}`:                          "outer.inner: at least 1",
		`{"list": [{"port": 1}, {"port": 2}, {"port": 3}]}`: "list: at most 2",
	} {
		_, err := configure(t, parse(t, given))
		assert.ErrorContains(t, err, want, given)
	}
}

func TestAnErrorShowsNoPartOfASecret(t *testing.T) {
	for _, parameters := range []map[string]any{
		{"pins": parse(t, `{"hush": "hush"}`)},
		{"sizes": tree.Hide(parse(t, `{"hush": "hush"}`))},
		{"nested": []any{tree.Hide(parse(t, `{"port": "hush"}`))}},
	} {
		_, err := configure(t, parameters)
		require.ErrorContains(t, err, "wrong type")
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestAMarkDoesNotLetAMisspeltMemberThrough(t *testing.T) {
	element := parse(t, `{"port": 1, "kye": "hush"}`)
	_, err := configure(t, map[string]any{"nested": tree.Hide([]any{element})})
	assert.EqualError(t, err, `nested: within it, no such attribute or block; the nearest is "key"`)
	_, err = configure(t, map[string]any{"nested": []any{tree.Hide(element)}})
	assert.ErrorContains(t, err, "nested[0].kye: no such attribute")
}

func TestAMarkOnABlockOrAnElementMovesToItsAttributes(t *testing.T) {
	element := tree.Hide(parse(t, `{"port": 1}`))
	shaped, err := widget(t).Shape(map[string]any{"list": element, "nested": []any{element}})
	require.NoError(t, err)
	assert.Equal(t, []string{"list[0].port", "nested[0].port"}, tree.Strings(tree.Find[tree.Secret](shaped)))
}

func TestNoLabelledBlocksAreLeftOutOfTheConfiguration(t *testing.T) {
	shaped, err := widget(t).Shape(parse(t, `{"map": {}}`))
	require.NoError(t, err)
	assert.Empty(t, shaped)
}

func TestOnlyWhatTheCLIsCanSingleOutIsIgnorable(t *testing.T) {
	for given, want := range map[string]string{
		`list[1].port`: `list[1].port`, `sizes["a b"]`: `sizes["a b"]`, `map["a b"].port`: `map["a b"].port`, `any.a[0].b`: `any.a[0].b`,
		`set[0].port`: `set`, `any.a["b/c"]`: `any.a`, `any["b c"].d`: `any`,
		`text.length`: ``, `lsit`: ``, `list.port`: ``,
	} {
		path, err := tree.ParsePath(given)
		require.NoError(t, err)
		got, err := widget(t).Ignorable(path)
		assert.Equal(t, want == "", err != nil, given)
		assert.Equal(t, want, got.String())
	}
}

func TestSensitivePathsAreListedAsTheCLIsListThem(t *testing.T) {
	obj := &tfstate.Object{Attributes: []byte(`{"pins": null, "list": [{"key": null}], "set": [{"key": "k"}], "map": {"a": {"key": "k"}}, "single": null}`)}
	marked := widget(t).Marked(obj, []tree.Path{{{Key: "text"}}})
	assert.Equal(t, []string{"list[0].key", "map.a.key", "pins", "set", "text"}, tree.Strings(marked.SensitivePaths()))
	assert.Same(t, marked, widget(t).Marked(marked, []tree.Path{{{Key: "text"}}}))
}
