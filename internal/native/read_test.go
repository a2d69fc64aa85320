package native

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tfstate"
)

func TestADeferredReplyIsAnError(t *testing.T) {
	deferred, state := &tfprotov6.Deferred{Reason: tfprotov6.DeferredReasonAbsentPrereq}, wire(t, `{}`)
	s := &script{
		read:     tfprotov6.ReadResourceResponse{NewState: state, Deferred: deferred},
		plan:     tfprotov6.PlanResourceChangeResponse{PlannedState: state, Deferred: deferred},
		imported: tfprotov6.ImportResourceStateResponse{Deferred: deferred},
		data:     tfprotov6.ReadDataSourceResponse{State: state, Deferred: deferred},
	}
	e, ctx := s.engine(t), t.Context()
	_, readErr := e.Read(ctx, stored(t, `{}`))
	_, planErr := e.Plan(ctx, nil, desired(t, `{}`), false)
	_, importErr := e.Import(ctx, "i", cty.NilVal)
	_, dataErr := e.ReadData(ctx, &engine.Config{Value: value(t, `{}`)})
	for _, err := range []error{readErr, planErr, importErr, dataErr} {
		assert.ErrorContains(t, err, "defer")
	}
	assert.False(t, s.plans[0].ClientCapabilities.DeferralAllowed)
}

func TestOnlyANullMeansThatAnObjectIsGone(t *testing.T) {
	s := &script{}
	_, err := s.engine(t).Read(t.Context(), stored(t, `{}`))
	assert.ErrorContains(t, err, "no value, not even null")

	s.read.NewState = &tfprotov6.DynamicValue{MsgPack: []byte{0xd4, 0, 0}} // unknown
	_, err = s.engine(t).Read(t.Context(), stored(t, `{}`))
	assert.ErrorContains(t, err, "unknown")

	s.read.NewState = wire(t, `null`)
	obj, err := s.engine(t).Read(t.Context(), stored(t, `{}`))
	require.NoError(t, err)
	assert.Nil(t, obj)
}

func TestAReadKeepsTheTaintAndFillsInNullBlocks(t *testing.T) {
	s := &script{read: tfprotov6.ReadResourceResponse{NewState: &tfprotov6.DynamicValue{JSON: []byte(`{"id": "i", "rule": null}`)}}}
	taint := func(o *tfstate.Object) { o.Status = tfstate.Tainted }
	obj, err := s.engine(t).Read(t.Context(), stored(t, `{}`).With(taint))
	require.NoError(t, err)
	assert.Equal(t, stored(t, `{"id": "i", "rule": [], "mount": []}`).With(taint), obj)
}

func TestAttributesThatTheSchemaHasDroppedAreNotSent(t *testing.T) {
	s := &script{read: tfprotov6.ReadResourceResponse{NewState: wire(t, `{}`)}}
	_, err := s.engine(t).Read(t.Context(), &tfstate.Object{
		Attributes: []byte(`{"gone": 1, "tags": {"gone": "kept"}, "rule": [{"gone": 2, "port": 9007199254740993}]}`),
	})
	require.NoError(t, err)
	assert.Equal(t, []string{`{"rule":[{"port":9007199254740993}],"tags":{"gone":"kept"}}`}, s.upgrades)
}

func TestTheMemoNeverHidesAChange(t *testing.T) {
	s := &script{}
	e, obj := s.engine(t), stored(t, `{"name": "a"}`)
	check := func(read, config, planned string) engine.Action {
		s.read.NewState, s.plan.PlannedState = wire(t, read), wire(t, planned)
		var err error
		obj, err = e.Read(t.Context(), obj)
		require.NoError(t, err)
		plan, err := e.Plan(t.Context(), obj, desired(t, config), false)
		require.NoError(t, err)
		return plan.Action
	}
	const a, b = `{"name": "a"}`, `{"name": "b"}`
	for _, change := range [][3]string{{b, a, a}, {a, b, b}, {a, a, `{"name": "a", "id": "?"}`}} {
		assert.Equal(t, engine.None, check(a, a, a))
		assert.Equal(t, engine.None, check(a, a, a))
		assert.Equal(t, engine.Update, check(change[0], change[1], change[2]))
	}
	assert.Len(t, s.upgrades, 1)
}

func TestAnImportMustGiveOneObjectOfItsType(t *testing.T) {
	one := &tfprotov6.ImportedResource{TypeName: "widget", State: wire(t, `{"id": "i"}`)}
	other := &tfprotov6.ImportedResource{TypeName: "gadget", State: wire(t, `{}`)}
	s := &script{read: tfprotov6.ReadResourceResponse{NewState: wire(t, `{"id": "i", "name": "read"}`)}}
	for want, imported := range map[string][]*tfprotov6.ImportedResource{"gave 0 objects": {other}, "gave 2 objects": {one, one}} {
		s.imported.ImportedResources = imported
		_, err := s.engine(t).Import(t.Context(), "i", cty.NilVal)
		assert.ErrorContains(t, err, want)
	}

	s.imported.ImportedResources = []*tfprotov6.ImportedResource{other, one}
	obj, err := s.engine(t).Import(t.Context(), "i", cty.NilVal)
	require.NoError(t, err)
	assert.Equal(t, stored(t, `{"id": "i", "name": "read"}`), obj)
}
