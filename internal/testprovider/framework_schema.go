package testprovider

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type attributes = map[string]schema.Attribute

var (
	replaces = []planmodifier.String{stringplanmodifier.RequiresReplace()}
	stays    = []planmodifier.String{stringplanmodifier.UseStateForUnknown()}

	idAttribute   = schema.StringAttribute{Computed: true, PlanModifiers: stays}
	nameAttribute = schema.StringAttribute{Required: true, PlanModifiers: replaces}
)

func thingSchema() schema.Schema {
	var (
		required  = schema.StringAttribute{Required: true}
		optional  = schema.StringAttribute{Optional: true}
		computed  = schema.StringAttribute{Computed: true}
		either    = schema.StringAttribute{Optional: true, Computed: true}
		forcing   = schema.StringAttribute{Optional: true, PlanModifiers: replaces}
		sensitive = schema.StringAttribute{Optional: true, Sensitive: true}
		writeOnly = schema.StringAttribute{Optional: true, WriteOnly: true}
		number    = schema.Int64Attribute{Optional: true}
		pair      = types.ObjectType{AttrTypes: map[string]attr.Type{"label": types.StringType, "width": types.Int64Type}}
	)
	each := func(members attributes) schema.NestedAttributeObject {
		return schema.NestedAttributeObject{Attributes: members}
	}
	return schema.Schema{
		Attributes: attributes{
			"id": idAttribute, "name": nameAttribute, "zone": forcing, "size": number, "etag": computed,
			"password": sensitive, "token_wo": writeOnly,
			"quota":   schema.NumberAttribute{Optional: true},
			"enabled": schema.BoolAttribute{Optional: true},
			"note":    schema.StringAttribute{Optional: true, Computed: true, Default: stringdefault.StaticString("none")},
			"tier":    schema.StringAttribute{Optional: true, Computed: true, PlanModifiers: stays},
			"legacy":  schema.StringAttribute{Optional: true, DeprecationMessage: "legacy is going away"},
			"tags":    schema.MapAttribute{Optional: true, ElementType: types.StringType},
			"ports":   schema.ListAttribute{Optional: true, ElementType: types.Int64Type},
			"members": schema.SetAttribute{Optional: true, ElementType: types.StringType},
			"shape":   schema.ObjectAttribute{Optional: true, AttributeTypes: pair.AttrTypes},
			"shapes":  schema.SetAttribute{Optional: true, ElementType: pair},
			"payload": schema.DynamicAttribute{Optional: true},

			"owner":  schema.SingleNestedAttribute{Optional: true, Attributes: attributes{"email": required, "key": sensitive, "uid": computed}},
			"policy": schema.SingleNestedAttribute{Optional: true, Computed: true, Attributes: attributes{"mode": optional, "level": either}},
			"login":  schema.SingleNestedAttribute{Optional: true, Sensitive: true, Attributes: attributes{"user": optional}},
			"backends": schema.ListNestedAttribute{Optional: true, NestedObject: each(attributes{
				"host": required, "zone": forcing, "token": sensitive, "uid": computed,
				"weight": schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(1)},
			})},
			"grants": schema.SetNestedAttribute{Optional: true, NestedObject: each(attributes{
				"role": required, "scope": either, "token": sensitive, "uid": computed,
			})},
			"disks": schema.MapNestedAttribute{Optional: true, NestedObject: each(attributes{
				"size": number, "kind": forcing, "key_wo": writeOnly, "uid": computed,
			})},

			// The server declares these three as blocks.
			"listener": schema.MapNestedAttribute{Optional: true, NestedObject: each(attributes{"port": number, "secret": sensitive, "uid": computed})},
			"limits":   schema.SingleNestedAttribute{Optional: true, Attributes: attributes{"cpu": number, "class": either}},
			"extra":    schema.DynamicAttribute{Optional: true},
		},
		Blocks: map[string]schema.Block{
			"rule": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{
				Attributes: attributes{"port": schema.Int64Attribute{Required: true}, "secret": sensitive, "uid": computed},
				Blocks: map[string]schema.Block{
					"target": schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes{"host": required}}},
				},
			}},
			"mount": schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{
				Attributes: attributes{"path": required, "mode": either, "uid": computed},
				Blocks: map[string]schema.Block{
					"option": schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes{"flag": optional, "uid": computed}}},
				},
			}},
			"network":  schema.SingleNestedBlock{Attributes: attributes{"cidr": optional, "uid": computed}},
			"timeouts": schema.SingleNestedBlock{Attributes: attributes{"create": optional, "update": optional, "delete": optional}},
		},
	}
}

func volumeSchema(version string) schema.Schema {
	if version == Old {
		return schema.Schema{Attributes: attributes{"id": idAttribute, "name": nameAttribute, "size": schema.StringAttribute{Required: true}}}
	}
	return schema.Schema{Version: 1, Attributes: attributes{"id": idAttribute, "name": nameAttribute, "gigabytes": schema.Int64Attribute{Required: true}}}
}
