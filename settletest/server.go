package settletest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/settle/settle/internal/tree"
)

// server is one life of a Provider's process.
type server struct {
	tfprotov6.ProviderServer // nil: settle makes no other call
	provider                 *Provider
	life                     context.Context
	stop                     context.CancelFunc
}

func newServer(p *Provider) *server {
	s := &server{provider: p}
	s.life, s.stop = context.WithCancel(context.Background())
	return s
}

// perform returns a failure as a diagnostic, or as no reply at all.
func (s *server) perform(ctx context.Context, call Call, object map[string]any) (*tfprotov6.DynamicValue, []*tfprotov6.Diagnostic, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	result, err := s.provider.perform(ctx, call, object)
	state := s.provider.types[call.Type].encode(result)
	if err == nil || errors.Is(err, ErrLostReply) {
		return state, nil, err
	}
	return state, failure(err), nil
}

func failure(err error) []*tfprotov6.Diagnostic {
	return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: err.Error()}}
}

func (s *server) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	reply := &tfprotov6.GetProviderSchemaResponse{
		Provider:        &tfprotov6.Schema{Block: &tfprotov6.SchemaBlock{}},
		ResourceSchemas: map[string]*tfprotov6.Schema{}, DataSourceSchemas: map[string]*tfprotov6.Schema{},
	}
	for name, t := range s.provider.types {
		reply.ResourceSchemas[name], reply.DataSourceSchemas[name] = t.schema(false), t.schema(true)
	}
	return reply, nil
}

func (s *server) UpgradeResourceState(_ context.Context, r *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &tfprotov6.DynamicValue{JSON: r.RawState.JSON}}, nil
}

func (s *server) ReadResource(ctx context.Context, r *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	id := s.provider.types[r.TypeName].decode(r.CurrentState)["id"]
	state, diagnostics, err := s.perform(ctx, Call{Read, r.TypeName, fmt.Sprint(id)}, nil)
	return &tfprotov6.ReadResourceResponse{NewState: state, Diagnostics: diagnostics}, err
}

func (s *server) ReadDataSource(ctx context.Context, r *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	t := s.provider.types[r.TypeName]
	id := t.decode(r.Config)["id"]
	state, diagnostics, err := s.perform(ctx, Call{Read, r.TypeName, fmt.Sprint(id)}, nil)
	if diagnostics == nil && t.decode(state) == nil {
		diagnostics = failure(fmt.Errorf("%s %q does not exist", r.TypeName, id))
	}
	return &tfprotov6.ReadDataSourceResponse{State: state, Diagnostics: diagnostics}, err
}

func (s *server) ImportResourceState(_ context.Context, r *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	stub := &tfprotov6.ImportedResource{TypeName: r.TypeName, State: s.provider.types[r.TypeName].encode(map[string]any{"id": r.ID})}
	return &tfprotov6.ImportResourceStateResponse{ImportedResources: []*tfprotov6.ImportedResource{stub}}, nil
}

func (s *server) PlanResourceChange(_ context.Context, r *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	t := s.provider.types[r.TypeName]
	prior, planned := t.decode(r.PriorState), t.decode(r.ProposedNewState)
	reply := &tfprotov6.PlanResourceChangeResponse{}
	for _, name := range t.fixed() {
		if prior != nil && planned != nil && !reflect.DeepEqual(prior[name], planned[name]) {
			reply.RequiresReplace = append(reply.RequiresReplace, tftypes.NewAttributePath().WithAttributeName(name))
		}
	}
	if prior == nil && planned != nil {
		for _, name := range append(slices.Clone(t.Computed), "id") {
			planned[name] = tree.Unknown{}
		}
	}
	reply.PlannedState = t.encode(planned)
	return reply, nil
}

func (s *server) ApplyResourceChange(ctx context.Context, r *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	t := s.provider.types[r.TypeName]
	prior, planned := t.decode(r.PriorState), t.decode(r.PlannedState)
	call := Call{Update, r.TypeName, fmt.Sprint(prior["id"])}
	if planned == nil {
		call.Op = Delete
	} else if prior == nil {
		s.provider.fill(t, planned)
		call.Op, call.ID = Create, fmt.Sprint(planned["id"])
	}
	state, diagnostics, err := s.perform(ctx, call, planned)
	return &tfprotov6.ApplyResourceChangeResponse{NewState: state, Diagnostics: diagnostics}, err
}

func (s *server) StopProvider(context.Context, *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	s.stop()
	return &tfprotov6.StopProviderResponse{}, nil
}

func (*server) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	return &tfprotov6.GetResourceIdentitySchemasResponse{}, nil
}

func (*server) ValidateProviderConfig(context.Context, *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	return &tfprotov6.ValidateProviderConfigResponse{}, nil
}

func (*server) ConfigureProvider(context.Context, *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	return &tfprotov6.ConfigureProviderResponse{}, nil
}

func (*server) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (*server) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}
