package testprovider

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/validation"
)

type sdkFields = map[string]*schema.Schema

// SDK returns a factory of that release of the SDK v2 provider.
func SDK(version string) func() tfprotov5.ProviderServer {
	return func() tfprotov5.ProviderServer {
		return schema.NewGRPCProviderServer(&schema.Provider{
			Schema:             sdkFields{"cloud": {Type: schema.TypeString, Required: true}},
			ProviderMetaSchema: sdkFields{"module": {Type: schema.TypeString, Optional: true}},
			ResourcesMap:       map[string]*schema.Resource{"sdk_thing": sdkThing(), "sdk_volume": sdkVolume(version)},
			DataSourcesMap: map[string]*schema.Resource{"sdk_lookup": {ReadContext: sdkLookup, Schema: sdkFields{
				"thing":    {Type: schema.TypeString, Required: true},
				"name":     {Type: schema.TypeString, Computed: true},
				"password": {Type: schema.TypeString, Computed: true, Sensitive: true},
			}}},
			ConfigureContextFunc: func(_ context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
				return Cloud(d.Get("cloud").(string)), nil
			},
		})
	}
}

func sdkThing() *schema.Resource {
	text := func() *schema.Schema { return &schema.Schema{Type: schema.TypeString, Optional: true} }
	of := func(kind, elem schema.ValueType) *schema.Schema {
		return &schema.Schema{Type: kind, Optional: true, Elem: &schema.Schema{Type: elem}}
	}
	blocks := func(kind schema.ValueType, fields sdkFields) *schema.Schema {
		return &schema.Schema{Type: kind, Optional: true, Elem: &schema.Resource{Schema: fields}}
	}
	network := blocks(schema.TypeList, sdkFields{"cidr": text()})
	network.MaxItems, network.Computed = 1, true
	routes := blocks(schema.TypeSet, sdkFields{"via": text(), "metric": {Type: schema.TypeInt, Optional: true}})
	routes.ConfigMode = schema.SchemaConfigModeAttr

	r := sdkResource(sdkFields{
		"name":     {Type: schema.TypeString, Required: true, ForceNew: true},
		"zone":     {Type: schema.TypeString, Optional: true, ForceNew: true},
		"size":     {Type: schema.TypeInt, Optional: true, ValidateFunc: validation.IntAtLeast(0)},
		"ratio":    {Type: schema.TypeFloat, Optional: true},
		"enabled":  {Type: schema.TypeBool, Optional: true},
		"note":     {Type: schema.TypeString, Optional: true, Default: "none"},
		"tier":     {Type: schema.TypeString, Optional: true, Computed: true},
		"etag":     {Type: schema.TypeString, Computed: true},
		"legacy":   {Type: schema.TypeString, Optional: true, Deprecated: "legacy is going away"},
		"password": {Type: schema.TypeString, Optional: true, Sensitive: true},
		"token_wo": {Type: schema.TypeString, Optional: true, WriteOnly: true},
		"region": {Type: schema.TypeString, Optional: true, StateFunc: func(v any) string {
			return strings.ToLower(v.(string))
		}},
		"tags":    of(schema.TypeMap, schema.TypeString),
		"ports":   of(schema.TypeList, schema.TypeInt),
		"members": of(schema.TypeSet, schema.TypeString),
		"routes":  routes,
		"network": network,
		"rule": blocks(schema.TypeList, sdkFields{
			"port":     {Type: schema.TypeInt, Required: true},
			"protocol": {Type: schema.TypeString, Optional: true, Default: "tcp"},
			"secret":   {Type: schema.TypeString, Optional: true, Sensitive: true},
			"target":   blocks(schema.TypeList, sdkFields{"host": {Type: schema.TypeString, Required: true, ForceNew: true}}),
		}),
		"mount": blocks(schema.TypeSet, sdkFields{
			"path":    {Type: schema.TypeString, Required: true},
			"device":  {Type: schema.TypeString, Optional: true, ForceNew: true},
			"key":     {Type: schema.TypeString, Optional: true, Sensitive: true},
			"options": of(schema.TypeMap, schema.TypeString),
		}),
	}, "id")
	r.Importer = &schema.ResourceImporter{StateContext: schema.ImportStatePassthroughWithIdentity("id")}
	r.Timeouts = &schema.ResourceTimeout{Create: new(time.Minute), Update: new(time.Minute), Delete: new(time.Minute)}
	r.CustomizeDiff = func(_ context.Context, d *schema.ResourceDiff, _ any) error {
		if d.HasChange("size") {
			return d.SetNewComputed("etag")
		}
		return nil
	}
	return r
}

func sdkVolume(version string) *schema.Resource {
	name := &schema.Schema{Type: schema.TypeString, Required: true, ForceNew: true}
	if version == Old {
		return sdkResource(sdkFields{"name": name, "size": {Type: schema.TypeString, Required: true}}, "key")
	}
	r := sdkResource(sdkFields{"name": name, "gigabytes": {Type: schema.TypeInt, Required: true}}, "id")
	r.SchemaVersion, r.Identity.Version = 1, 1
	r.StateUpgraders = []schema.StateUpgrader{{
		Type: cty.Object(map[string]cty.Type{"id": cty.String, "name": cty.String, "size": cty.String}),
		Upgrade: func(_ context.Context, old map[string]any, _ any) (map[string]any, error) {
			gigabytes, err := parseSize(old["size"].(string))
			return map[string]any{"id": old["id"], "name": old["name"], "gigabytes": gigabytes}, err
		},
	}}
	r.Identity.IdentityUpgraders = []schema.IdentityUpgrader{{
		Type: tftypes.Object{AttributeTypes: map[string]tftypes.Type{"key": tftypes.String}},
		Upgrade: func(_ context.Context, old map[string]any, _ any) (map[string]any, error) {
			return map[string]any{"id": old["key"]}, nil
		},
	}}
	return r
}

// parseSize reads a volume's size as the old release has it, such as "10GB".
func parseSize(size string) (int, error) { return strconv.Atoi(strings.TrimSuffix(size, "GB")) }
