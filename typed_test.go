package settle_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

// unknownValue returns the ID of a key that a preview has only planned.
func unknownValue(t *testing.T) (v settle.Value) {
	_, err := newStore(t, memory()).PreviewGroup(t.Context(), "g", func(g *settle.Group) error {
		planned, err := g.Ensure(t.Context(), key("k", 1), newCloud().Setup())
		v = planned.Get("id")
		return err
	})
	require.NoError(t, err)
	require.False(t, v.IsKnown())
	return v
}

func TestReadingWhatAPlanDoesNotKnowNamesTheAttributeAndTheWayOut(t *testing.T) {
	t.Parallel()
	planned := settle.NewAttributes(object{"rules": []any{object{"arn": unknownValue(t)}}})
	_, err := planned.Get("rules[0].arn").Text()
	assert.EqualError(t, err, "rules[0].arn is not known until it is applied: pass it on as a Value, or read it only when Group.Planning is false")
	_, err = settle.TypedAttribute[[]any](planned, "rules").Reveal()
	assert.ErrorContains(t, err, "rules is not known")
}

func TestAStructIsItsJSONFormWithItsValuesKept(t *testing.T) {
	t.Parallel()
	type credentials struct {
		Token    settle.Value `json:"token"`
		Shadowed settle.Value `json:"user"`
	}
	type login struct {
		*credentials
		User    string                  `json:"user"`
		Port    int                     `json:"port,string"`
		Salt    []byte                  `json:"salt"`
		Since   time.Time               `json:"since"`
		Unset   settle.Typed[string]    `json:"unset,omitzero"`
		Empty   settle.Typed[string]    `json:"empty,omitzero"`
		Skipped settle.Value            `json:"-"`
		Missing *settle.Value           `json:"missing"`
		Backups map[int][]*settle.Value `json:"backups"`
		Other   any
	}
	secret := settle.Sensitive("hunter22")
	given := login{
		credentials: &credentials{Token: secret, Shadowed: secret}, User: "ada", Port: 80, Salt: []byte("x"), Empty: settle.Of(""),
		Skipped: secret, Backups: map[int][]*settle.Value{7: {&secret}}, Other: struct{ Key settle.Typed[string] }{settle.As[string](secret)},
	}
	v := settle.NewAttributes(object{"login": given})
	assert.Equal(t, map[string]string{"login.token": "hunter22", `login.backups["7"][0]`: "hunter22", "login.Other.Key": "hunter22"}, v.Secrets())
	assert.JSONEq(t, `{"token": "hunter22", "user": "ada", "port": "80", "salt": "eA==", "since": "0001-01-01T00:00:00Z", "empty": "",
		"missing": null, "backups": {"7": ["hunter22"]}, "Other": {"Key": "hunter22"}}`, text(t, settle.JSON(v.Get("login"))))

	given.Other = []any{unknownValue(t)}
	assert.False(t, settle.Of(given).IsKnown())
	given.Other = object{"key": v.Get("logn")}
	_, err := settle.Of(given).Reveal()
	assert.ErrorContains(t, err, "Other.key: there is no attribute logn")

	type ring struct{ Left, Right *ring }
	cycle := &ring{}
	cycle.Left, cycle.Right = cycle, cycle
	_, err = settle.Of(cycle).Reveal()
	assert.ErrorContains(t, err, "no JSON form")
}

func TestJSONKeepsAValueSensitiveOrUnknown(t *testing.T) {
	t.Parallel()
	const password = `a "quoted" \ <pass>`
	plain := settle.JSON(object{"b": []any{1, nil, json.Number("9007199254740993")}, "a": password})
	assert.False(t, plain.IsSensitive())
	assert.Equal(t, `{"a":"a \"quoted\" \\ \u003cpass\u003e","b":[1,null,9007199254740993]}`, text(t, plain))

	document := settle.JSON(object{"user": "ada", "nested": settle.JSON(object{"password": settle.Sensitive(password)})})
	assert.True(t, document.IsSensitive())
	assert.NotContains(t, fmt.Sprint(document), "quoted")
	var outer, inner map[string]string
	require.NoError(t, json.Unmarshal([]byte(text(t, document)), &outer))
	require.NoError(t, json.Unmarshal([]byte(outer["nested"]), &inner))
	assert.Equal(t, password, inner["password"])

	later := settle.As[string](unknownValue(t)).Value
	assert.Equal(t, later, settle.JSON(object{"resource": []any{later}}))
	assert.Equal(t, settle.Sensitive(later), settle.JSON([]any{later, document}))
	assert.Equal(t, settle.Sensitive(later), settle.Concat(later, document))
	_, err := settle.JSON(object{"ratio": math.Inf(1)}).Text()
	assert.ErrorContains(t, err, "ratio: a float64 that has no JSON form")
}

func TestAReformattedDocumentIsStillKnownForASecret(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	r := key("k", 1)
	r.Parameters["label"] = settle.JSON(object{"password": settle.Sensitive(`with a " in it`)})
	id := reconcile(t, store, r, cloud.Setup(), settle.ActionCreate).Attributes.ID()
	require.NoError(t, cloud.Set("cloud_key", id, object{"size": `{ "password": "with a \" in it" }`}))
	r.IgnoreChanges = []string{"size"}
	assert.True(t, reconcile(t, store, r, cloud.Setup(), settle.ActionNone).Attributes.Get("size").IsSensitive())
}

func TestDecodeLeavesMarksInValues(t *testing.T) {
	t.Parallel()
	type rule struct {
		Port   int
		Secret settle.Typed[string] `json:"secret"`
	}
	var got struct {
		Name  string
		ID    settle.Value
		Rules []*rule
		Keys  map[string]settle.Value
	}
	attributes := settle.NewAttributes(object{
		"name": "n", "id": unknownValue(t), "ignored": unknownValue(t),
		"rules": settle.Sensitive([]any{object{"port": 80, "secret": "s"}, nil}), "keys": object{"a": settle.Sensitive("x"), "b": "y"},
	})
	require.NoError(t, attributes.Decode(&got))
	assert.Equal(t, "n", got.Name)
	assert.False(t, got.ID.IsKnown())
	assert.Equal(t, []*rule{{Port: 80, Secret: settle.As[string](settle.Sensitive("s"))}, nil}, got.Rules)
	assert.Equal(t, map[string]settle.Value{"a": settle.Sensitive("x"), "b": settle.Of("y").Value}, got.Keys)

	assert.ErrorContains(t, settle.NewAttributes(object{"name": unknownValue(t)}).Decode(&got), "not known")
	assert.ErrorContains(t, settle.NewAttributes(object{"rules": unknownValue(t)}).Decode(&got), "Rules: the value is not known")
	assert.ErrorContains(t, settle.NewAttributes(object{"rules": "text"}).Decode(&got), "cannot unmarshal string")
}

func TestTypedLiteralsAreExactAndUnsetIsNotZero(t *testing.T) {
	t.Parallel()
	type arguments struct {
		Size  settle.Typed[float64]  `json:"size,omitzero"`
		Ratio settle.Typed[float64]  `json:"ratio,omitzero"`
		Wait  settle.Typed[float64]  `json:"wait,omitzero"`
		On    settle.Typed[bool]     `json:"on,omitzero"`
		Limit settle.Typed[float64]  `json:"limit,omitzero"`
		Zones settle.Typed[[]string] `json:"zones,omitzero"`
	}
	given := arguments{
		Size: settle.Number(uint64(math.MaxUint64)), Ratio: settle.Number(float32(0.1)), Wait: settle.Number(time.Duration(0)),
		On: settle.Of(false), Limit: settle.As[float64]((*int32)(nil)), Zones: settle.ListOf[string](),
	}
	assert.Equal(t, `{"on":false,"ratio":0.1,"size":18446744073709551615,"wait":0,"zones":[]}`, text(t, settle.JSON(settle.ParametersOf(given))))
	assert.Equal(t, "3000000 bytes", text(t, settle.Concat(settle.Number(3e6), " bytes")))

	for want, bad := range map[string]any{
		"size: a float64 that has no JSON form": arguments{Size: settle.Number(math.NaN())},
		"a bool has no named fields":            true,
	} {
		_, err := newStore(t, memory()).Reconcile(t.Context(), settle.Resource{Key: "k", Type: "cloud_key", Parameters: settle.ParametersOf(bad)}, newCloud().Setup())
		assert.ErrorIs(t, err, settle.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
}

func TestSelectKeepsMarksAndNoticesAnotherSchema(t *testing.T) {
	t.Parallel()
	attributes := settle.NewAttributes(object{
		"size": 3, "absent": []any{}, "later": unknownValue(t), "zones": []any{"a"}, "tags": object{"team": "db"},
		"login": settle.Sensitive([]any{object{"password": "hunter22"}}),
	})
	inner := func(block, name string) settle.Typed[string] {
		return settle.TypedAttribute[string](settle.TypedAttribute[any](attributes, block), name)
	}
	assert.Equal(t, settle.Sensitive("hunter22"), inner("login", "password").Value)
	assert.Zero(t, inner("absent", "password"))
	assert.False(t, inner("later", "password").IsKnown())
	assert.False(t, settle.TypedAttribute[string](attributes, "later", 5).IsKnown())
	assert.Equal(t, settle.Of("db"), settle.TypedAttribute[string](attributes, "tags", "team"))
	assert.Equal(t, settle.Number(3), settle.TypedAttribute[float64](attributes, "size"))

	for want, v := range map[string]settle.Typed[string]{
		`^there is no attribute name; .* regenerate`:     inner("login", "name"),
		`^the attribute size is no string; .*regenerate`: settle.TypedAttribute[string](attributes, "size"),
		`^there is no element zones\[1\]$`:               settle.TypedAttribute[string](attributes, "zones", 1),
		`^there is no element zones\[-1\]$`:              settle.TypedAttribute[string](attributes, "zones", -1),
		`since there is no object$`:                      settle.TypedAttribute[string](settle.Attributes{}, "name"),
	} {
		_, err := v.Reveal()
		assert.Regexp(t, want, err)
	}
}
