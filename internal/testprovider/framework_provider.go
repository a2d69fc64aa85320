package testprovider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/metaschema"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

type frameworkProvider struct {
	version string
	cloud   Cloud
}

func (*frameworkProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "framework"
}

func (*frameworkProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema.Attributes = map[string]providerschema.Attribute{"cloud": providerschema.StringAttribute{Required: true}}
}

func (*frameworkProvider) MetaSchema(_ context.Context, _ provider.MetaSchemaRequest, resp *provider.MetaSchemaResponse) {
	resp.Schema.Attributes = map[string]metaschema.Attribute{"module": metaschema.StringAttribute{Optional: true}}
}

func (p *frameworkProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("cloud"), &p.cloud)...)
}

func (p *frameworkProvider) Resources(context.Context) []func() resource.Resource {
	identity := "id"
	if p.version == Old {
		identity = "key"
	}
	return []func() resource.Resource{
		func() resource.Resource { return thing{frameworkObject{p, "thing", thingSchema(), "id"}} },
		func() resource.Resource {
			return volume{frameworkObject{p, "volume", volumeSchema(p.version), identity}}
		},
	}
}

func (p *frameworkProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return lookup{p} }}
}

type lookup struct{ provider *frameworkProvider }

func (lookup) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "framework_lookup"
}

func (lookup) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]dataschema.Attribute{
		"thing":    dataschema.StringAttribute{Required: true},
		"name":     dataschema.StringAttribute{Computed: true},
		"password": dataschema.StringAttribute{Computed: true, Sensitive: true},
	}
}

func (l lookup) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	obj, err := l.provider.cloud.lookUp(text(req.Config.Raw, "thing"))
	if failed(&resp.Diagnostics, err) {
		return
	}
	for _, name := range []string{"name", "password"} {
		if value, ok := obj[name].(string); ok {
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
		}
	}
}

// failed reports err, if there is one.
func failed(diagnostics *diag.Diagnostics, err error) bool {
	if err != nil {
		diagnostics.AddError(err.Error(), "")
	}
	return err != nil
}
