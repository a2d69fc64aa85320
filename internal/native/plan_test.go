package native

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

func TestAPlanMustKeepToItsConfigurationUnlessItIsFromSDKv2(t *testing.T) {
	for name, c := range map[string]struct{ prior, config, planned, fault string }{
		"computed values are free":      {`null`, `{"rule": [{}]}`, `{"id": "?", "policy": "?", "rule": [{"uid": "u"}]}`, ""},
		"the prior value may stand":     {`{"name": "A"}`, `{"name": "a"}`, `{"name": "A"}`, ""},
		"set elements may merge":        {`null`, `{"mount": [{"port": 1}, {"port": 2}]}`, `{"mount": [{"port": 1, "uid": "?"}]}`, ""},
		"another value":                 {`null`, `{"name": "a"}`, `{"name": "b"}`, "name: the planned value"},
		"an unknown for a known":        {`null`, `{"name": "a"}`, `{"name": "?"}`, "name: the planned value"},
		"an invented value":             {`null`, `{}`, `{"name": "b"}`, "name: the planned value"},
		"a removed value stays":         {`{"name": "a"}`, `{}`, `{"name": "a"}`, "name: the planned value"},
		"a write-only value":            {`null`, `{"token": "t"}`, `{"token": "t"}`, "token: the planned value"},
		"a lost block":                  {`null`, `{"rule": [{}, {}]}`, `{"rule": [{}]}`, "rule: the plan has another number"},
		"a lost element of a set":       {`null`, `{"grants": [{"mode": "r"}]}`, `{"grants": []}`, "grants: the plan has another number"},
		"another value in a block":      {`null`, `{"rule": [{}, {"port": 1}]}`, `{"rule": [{}, {"port": 2}]}`, "rule[1].port: the planned value"},
		"another value in an attribute": {`null`, `{"policy": {"mode": "r"}}`, `{"policy": {"mode": "w"}}`, "policy.mode: the planned value"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, c.planned)}}
			_, err := s.engine(t).Plan(t.Context(), stored(t, c.prior), desired(t, c.config), false)
			if c.fault == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "a bug in the provider: "+c.fault)
			}

			s.plan.UnsafeToUseLegacyTypeSystem = true //nolint:staticcheck // this is how SDK v2 identifies itself
			_, err = s.engine(t).Plan(t.Context(), stored(t, c.prior), desired(t, c.config), false)
			assert.NoError(t, err)
		})
	}
}

func TestEvenSDKv2MustPlanAnObjectOfItsType(t *testing.T) {
	for want, planned := range map[string]*tfprotov6.DynamicValue{
		"planned no object":           wire(t, `null`),
		"does not fit its schema: id": {JSON: []byte(`{"id": []}`)},
		"does not fit its schema":     {MsgPack: []byte{0xc1}},
	} {
		s := &script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: planned, UnsafeToUseLegacyTypeSystem: true}}
		_, err := s.engine(t).Plan(t.Context(), nil, desired(t, `{}`), false)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheProposedStateKeepsWhatTheProviderDecided(t *testing.T) {
	for name, c := range map[string]struct{ prior, config, want string }{
		"attributes":        {`{"id": "i", "name": "a"}`, `{"token": "t"}`, `{"id": "i", "token": "t"}`},
		"lists by index":    {`{"rule": [{"port": 1, "uid": "u"}]}`, `{"rule": [{"port": 2}, {"port": 1}]}`, `{"rule": [{"port": 2, "uid": "u"}, {"port": 1}]}`},
		"sets by content":   {`{"mount": [{"port": 1, "uid": "u"}, {"port": 2, "uid": "v"}]}`, `{"mount": [{"port": 2}, {"port": 3}]}`, `{"mount": [{"port": 2, "uid": "v"}, {"port": 3}]}`},
		"a computed object": {`{"policy": {"uid": "u"}}`, `{}`, `{"policy": {"uid": "u"}}`},
		"a removed object":  {`{"policy": {"mode": "r", "uid": "u"}}`, `{}`, `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			got := proposed(widget.Object, value(t, c.prior), value(t, c.config))
			assert.Equal(t, tree.FromValue(value(t, c.want)), tree.FromValue(got))
		})
	}
}

func TestOnlyAPathThatChangesForcesAReplacement(t *testing.T) {
	at := func(name string) *tftypes.AttributePath { return tftypes.NewAttributePath().WithAttributeName(name) }
	const prior = `{"id": "i", "name": "a", "tags": {"old": "1"}}`
	for name, c := range map[string]struct {
		config, planned string
		path            *tftypes.AttributePath
		want            []string
	}{
		"unchanged":     {`{"name": "a"}`, `{"id": "i", "name": "a"}`, at("name"), nil},
		"changed":       {`{"name": "b"}`, `{"id": "i", "name": "b"}`, at("name"), []string{"name"}},
		"unknown":       {`{"name": "a"}`, `{"id": "?", "name": "a"}`, at("id"), []string{"id"}},
		"write-only":    {`{"name": "a"}`, `{"id": "i", "name": "a"}`, at("token"), []string{"token"}},
		"a removed key": {`{"tags": {}}`, `{"id": "i", "tags": {}}`, at("tags").WithElementKeyString("old"), []string{"tags.old"}},
		"an added item": {`{"rule": [{"port": 1}]}`, `{"rule": [{"port": 1}]}`, at("rule").WithElementKeyInt(0).WithAttributeName("port"), []string{"rule[0].port"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{recreate: wire(t, c.config), plan: tfprotov6.PlanResourceChangeResponse{
				PlannedState: wire(t, c.planned), RequiresReplace: []*tftypes.AttributePath{c.path}, PlannedPrivate: []byte("first"),
			}}
			plan, err := s.engine(t).Plan(t.Context(), stored(t, prior), desired(t, c.config), false)
			require.NoError(t, err)
			assert.Equal(t, c.want, tree.Strings(plan.ForcesReplace))
			if c.want == nil {
				assert.Equal(t, engine.Update, plan.Action)
				return
			}
			assert.Equal(t, engine.Replace, plan.Action)
			assert.Equal(t, "first", string(s.plans[1].PriorPrivate))
		})
	}

	s := &script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, `{}`), RequiresReplace: []*tftypes.AttributePath{at("nowhere")}}}
	_, err := s.engine(t).Plan(t.Context(), stored(t, prior), desired(t, `{}`), false)
	assert.ErrorContains(t, err, "nowhere: the provider says that this forces a replacement")
}

func TestATaintedObjectIsPlannedAsIfThereWereNone(t *testing.T) {
	s := &script{recreate: wire(t, `{"id": "?"}`)}
	tainted := stored(t, `{"id": "i"}`).With(func(o *tfstate.Object) { o.Status, o.Private = tfstate.Tainted, []byte("old") })
	plan, err := s.engine(t).Plan(t.Context(), tainted, desired(t, `{}`), false)
	require.NoError(t, err)
	assert.Equal(t, engine.Replace, plan.Action)
	require.Len(t, s.plans, 1)
	assert.Empty(t, s.plans[0].PriorPrivate)
}

func TestSDKv2CannotChangeWhatIsIgnored(t *testing.T) {
	s := &script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, `{"name": "default"}`), UnsafeToUseLegacyTypeSystem: true}}
	plan, err := s.engine(t).Plan(t.Context(), stored(t, `{}`), desired(t, `{"name": "b"}`, tree.Path{{Key: "name"}}), false)
	require.NoError(t, err)
	assert.Equal(t, engine.None, plan.Action)
}

func TestADestroyIsPlannedOnlyIfTheProviderAsks(t *testing.T) {
	obj := stored(t, `{"id": "i"}`).With(func(o *tfstate.Object) { o.Private = []byte("stored") })
	for want, asks := range map[string]bool{"stored": false, "planned": true} {
		s := &script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, `null`), PlannedPrivate: []byte("planned")}}
		e := s.engine(t)
		e.Schemas.PlanDestroy = asks
		destroy, err := e.PlanDestroy(t.Context(), obj)
		require.NoError(t, err)
		_, err = destroy(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, string(s.applies[0].PlannedPrivate))
	}

	e := (&script{plan: tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, `{"id": "i"}`)}}).engine(t)
	e.Schemas.PlanDestroy = true
	_, err := e.PlanDestroy(t.Context(), obj)
	assert.ErrorContains(t, err, "planned to keep an object")
}
