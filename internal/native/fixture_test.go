package native

import (
	"context"
	"encoding/json"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

var widget = func() *schema.Resource {
	const element = `{"attributes": {"port": {"type": "number", "optional": true}, "uid": {"type": "string", "computed": true}}}`
	const members = `"attributes": {"mode": {"type": "string", "optional": true}, "uid": {"type": "string", "computed": true}}`
	var s tfjson.Schema
	err := json.Unmarshal([]byte(`{"block": {
		"attributes": {
			"id":     {"type": "string", "computed": true},
			"name":   {"type": "string", "optional": true},
			"tags":   {"type": ["map", "string"], "optional": true},
			"token":  {"type": "string", "optional": true, "write_only": true},
			"policy": {"nested_type": {"nesting_mode": "single", `+members+`}, "optional": true, "computed": true},
			"grants": {"nested_type": {"nesting_mode": "set", `+members+`}, "optional": true}
		},
		"block_types": {
			"rule":  {"nesting_mode": "list", "block": `+element+`},
			"mount": {"nesting_mode": "set", "block": `+element+`}
		}
	}}`), &s)
	if err != nil {
		panic(err)
	}
	return schema.Compile(&s, nil)
}()

// value reads a widget from JSON in which "?" is unknown. "null" is no widget.
func value(t *testing.T, text string) cty.Value {
	t.Helper()
	var parameters any
	require.NoError(t, tree.Unmarshal([]byte(text), &parameters))
	if parameters == nil {
		return cty.NullVal(widget.Type)
	}
	v, err := widget.Decode(tree.Rewrite(parameters, func(_ tree.Path, v any) (any, bool) {
		if v == "?" {
			return tree.Unknown{}, true
		}
		return v, false
	}).(map[string]any))
	require.NoError(t, err)
	v, err = convert.Convert(v, widget.Type)
	require.NoError(t, err)
	return v
}

func wire(t *testing.T, text string) *tfprotov6.DynamicValue {
	t.Helper()
	data, err := msgpack.Marshal(value(t, text), widget.Type)
	require.NoError(t, err)
	return &tfprotov6.DynamicValue{MsgPack: data}
}

func stored(t *testing.T, text string) *tfstate.Object {
	t.Helper()
	if text == "null" {
		return nil
	}
	data, err := ctyjson.Marshal(value(t, text), widget.Type)
	require.NoError(t, err)
	return &tfstate.Object{Attributes: data}
}

func desired(t *testing.T, text string, ignore ...tree.Path) engine.Desired {
	config := &engine.Config{Value: value(t, text), Ignore: ignore}
	return engine.Desired{Digest: tree.Digest(text), Config: func() (*engine.Config, error) { return config, nil }}
}

// script is a provider that gives fixed replies, however wrong they are.
type script struct {
	tfprotov6.ProviderServer

	read     tfprotov6.ReadResourceResponse
	plan     tfprotov6.PlanResourceChangeResponse
	apply    tfprotov6.ApplyResourceChangeResponse
	imported tfprotov6.ImportResourceStateResponse
	data     tfprotov6.ReadDataSourceResponse
	// recreate, if set, is the reply to a plan with no prior state.
	recreate *tfprotov6.DynamicValue

	upgrades []string
	plans    []*tfprotov6.PlanResourceChangeRequest
	applies  []*tfprotov6.ApplyResourceChangeRequest
}

func (s *script) engine(t *testing.T) *Engine {
	provider, err := plugin.Link6(s, plugin.Options{})
	require.NoError(t, err)
	t.Cleanup(provider.Close)
	return &Engine{Provider: provider, Schemas: &plugin.Schemas{}, Type: "widget", Schema: widget, Memo: new(Memo)}
}

func (*script) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (*script) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}

func (s *script) UpgradeResourceState(_ context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	s.upgrades = append(s.upgrades, string(req.RawState.JSON))
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &tfprotov6.DynamicValue{JSON: req.RawState.JSON}}, nil
}

func (s *script) ReadResource(context.Context, *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return &s.read, nil
}

func (s *script) PlanResourceChange(_ context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	s.plans = append(s.plans, req)
	if fresh, _ := req.PriorState.IsNull(); fresh && s.recreate != nil {
		return &tfprotov6.PlanResourceChangeResponse{PlannedState: s.recreate}, nil
	}
	return &s.plan, nil
}

func (s *script) ApplyResourceChange(_ context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	s.applies = append(s.applies, req)
	return &s.apply, nil
}

func (s *script) ImportResourceState(context.Context, *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	return &s.imported, nil
}

func (s *script) ReadDataSource(context.Context, *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	return &s.data, nil
}
