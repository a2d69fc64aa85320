package testprovider

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Framework returns a factory of that release of the framework provider.
func Framework(version string) func() tfprotov6.ProviderServer {
	return func() tfprotov6.ProviderServer {
		return frameworkServer{providerserver.NewProtocol6(&frameworkProvider{version: version})()}
	}
}

// frameworkServer adds what the protocol has and the framework does not.
type frameworkServer struct{ tfprotov6.ProviderServer }

// GetProviderSchema declares a map block, a group block, and a list block with
// a dynamic attribute. Each takes the place of an attribute of the same type, so
// the framework serves their values unawares.
func (s frameworkServer) GetProviderSchema(ctx context.Context, req *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.ProviderServer.GetProviderSchema(ctx, req)
	if err != nil || len(resp.Diagnostics) > 0 {
		return resp, err
	}
	thing := resp.ResourceSchemas["framework_thing"].Block
	redeclare := func(name string, nesting tfprotov6.SchemaNestedBlockNestingMode, members ...*tfprotov6.SchemaAttribute) {
		i := slices.IndexFunc(thing.Attributes, func(a *tfprotov6.SchemaAttribute) bool { return a.Name == name })
		if nested := thing.Attributes[i].NestedType; nested != nil {
			members = nested.Attributes
		}
		thing.Attributes = slices.Delete(thing.Attributes, i, i+1)
		thing.BlockTypes = append(thing.BlockTypes, &tfprotov6.SchemaNestedBlock{
			TypeName: name, Nesting: nesting, Block: &tfprotov6.SchemaBlock{Attributes: members},
		})
	}
	redeclare("listener", tfprotov6.SchemaNestedBlockNestingModeMap)
	redeclare("limits", tfprotov6.SchemaNestedBlockNestingModeGroup)
	redeclare("extra", tfprotov6.SchemaNestedBlockNestingModeList,
		&tfprotov6.SchemaAttribute{Name: "value", Type: tftypes.DynamicPseudoType, Required: true})
	return resp, nil
}

// The framework forgives a missing provider_meta. Other servers need not.
var errNoMeta = errors.New("the request has no provider_meta")

func (s frameworkServer) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	if req.ProviderMeta == nil {
		return nil, errNoMeta
	}
	return s.ProviderServer.ReadResource(ctx, req)
}

func (s frameworkServer) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	if req.ProviderMeta == nil {
		return nil, errNoMeta
	}
	return s.ProviderServer.PlanResourceChange(ctx, req)
}

func (s frameworkServer) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	if req.ProviderMeta == nil {
		return nil, errNoMeta
	}
	return s.ProviderServer.ApplyResourceChange(ctx, req)
}
