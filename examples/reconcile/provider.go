package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// demoProvider is an ordinary Terraform provider, which knows nothing of settle.
// Its one resource type is a file in the configured directory.
type demoProvider struct{}

func (demoProvider) Metadata(_ context.Context, _ provider.MetadataRequest, reply *provider.MetadataResponse) {
	reply.TypeName = "demo"
}

func (demoProvider) Schema(_ context.Context, _ provider.SchemaRequest, reply *provider.SchemaResponse) {
	reply.Schema.Attributes = map[string]providerschema.Attribute{"directory": providerschema.StringAttribute{Required: true}}
}

func (demoProvider) Configure(ctx context.Context, r provider.ConfigureRequest, reply *provider.ConfigureResponse) {
	var dir string
	reply.Diagnostics = r.Config.GetAttribute(ctx, path.Root("directory"), &dir)
	reply.ResourceData = dir
}

func (demoProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (demoProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return new(demoFile) }}
}

type demoFile struct{ dir string }

type fileModel struct {
	ID      types.String `tfsdk:"id"`
	Name    string       `tfsdk:"name"`
	Content string       `tfsdk:"content"`
}

func (*demoFile) Metadata(_ context.Context, _ resource.MetadataRequest, reply *resource.MetadataResponse) {
	reply.TypeName = "demo_file"
}

func (*demoFile) Schema(_ context.Context, _ resource.SchemaRequest, reply *resource.SchemaResponse) {
	reply.Schema.Attributes = map[string]schema.Attribute{
		"id":      schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
		"name":    schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"content": schema.StringAttribute{Required: true},
	}
}

func (f *demoFile) Configure(_ context.Context, r resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	f.dir, _ = r.ProviderData.(string)
}

func (f *demoFile) Create(ctx context.Context, r resource.CreateRequest, reply *resource.CreateResponse) {
	reply.Diagnostics = f.write(ctx, r.Plan, &reply.State)
}

func (f *demoFile) Update(ctx context.Context, r resource.UpdateRequest, reply *resource.UpdateResponse) {
	reply.Diagnostics = f.write(ctx, r.Plan, &reply.State)
}

func (f *demoFile) write(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State) diag.Diagnostics {
	var m fileModel
	if problems := plan.Get(ctx, &m); problems.HasError() {
		return problems
	}
	if err := os.WriteFile(filepath.Join(f.dir, m.Name), []byte(m.Content), 0o600); err != nil {
		return failed(err)
	}
	m.ID = types.StringValue(m.Name)
	return state.Set(ctx, m)
}

func (f *demoFile) Read(ctx context.Context, r resource.ReadRequest, reply *resource.ReadResponse) {
	var m fileModel
	if reply.Diagnostics = r.State.Get(ctx, &m); reply.Diagnostics.HasError() {
		return
	}
	switch content, err := os.ReadFile(filepath.Join(f.dir, m.Name)); {
	case errors.Is(err, fs.ErrNotExist):
		reply.State.RemoveResource(ctx)
	case err != nil:
		reply.Diagnostics = failed(err)
	default:
		m.Content = string(content)
		reply.Diagnostics = reply.State.Set(ctx, m)
	}
}

func (f *demoFile) Delete(ctx context.Context, r resource.DeleteRequest, reply *resource.DeleteResponse) {
	var m fileModel
	if reply.Diagnostics = r.State.Get(ctx, &m); reply.Diagnostics.HasError() {
		return
	}
	if err := os.Remove(filepath.Join(f.dir, m.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		reply.Diagnostics = failed(err)
	}
}

func failed(err error) diag.Diagnostics {
	return diag.Diagnostics{diag.NewErrorDiagnostic("Cannot use the file", err.Error())}
}
