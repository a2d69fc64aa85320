package testprovider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/settle/settle/internal/tree"
)

// writesKey is where the private data counts an object's writes.
const writesKey = "writes"

// frameworkObject keeps any resource in the cloud, field for field.
type frameworkObject struct {
	provider *frameworkProvider
	name     string
	schema   schema.Schema
	// identity is the name of the identity's one attribute, which holds the ID.
	identity string
}

func (o frameworkObject) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = "framework_" + o.name
}

func (o frameworkObject) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = o.schema
}

func (o frameworkObject) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Version: o.schema.Version, Attributes: map[string]identityschema.Attribute{
		o.identity: identityschema.StringAttribute{RequiredForImport: true},
	}}
}

func (o frameworkObject) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if failed(&resp.Diagnostics, o.provider.cloud.fault(RefuseCreate)) {
		return
	}
	id := o.provider.cloud.newID(text(req.Plan.Raw, "name"))
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, writesKey, []byte("1"))...)
	resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root(o.identity), id)...)
	failed(&resp.Diagnostics, o.write(newCall("create", id, req.Config.Raw, nil), req.Plan, &resp.State))
}

func (o frameworkObject) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	id, private := text(req.State.Raw, "id"), writes(ctx, req.Private, &resp.Diagnostics)
	n, _ := strconv.Atoi(string(private)) // writes has reported its absence
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, writesKey, []byte(strconv.Itoa(n+1)))...)
	resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root(o.identity), id)...)
	failed(&resp.Diagnostics, o.write(newCall("update", id, req.Config.Raw, private), req.Plan, &resp.State))
}

func (o frameworkObject) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	call := newCall("delete", text(req.State.Raw, "id"), req.State.Raw, writes(ctx, req.Private, &resp.Diagnostics))
	failed(&resp.Diagnostics, o.provider.cloud.destroy(call))
}

func (o frameworkObject) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	id := text(req.State.Raw, "id")
	writes(ctx, req.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.Identity.SetAttribute(ctx, path.Root(o.identity), id)...)
	obj, err := o.provider.cloud.fetch(id)
	switch {
	case failed(&resp.Diagnostics, err):
	case obj == nil:
		resp.State.RemoveResource(ctx)
	case o.name == "thing": // a volume's state stays as it was upgraded
		data, err := json.Marshal(obj)
		if !failed(&resp.Diagnostics, err) {
			resp.State.Raw, err = tfprotov6.RawState{JSON: data}.Unmarshal(o.schema.Type().TerraformType(ctx))
			failed(&resp.Diagnostics, err)
		}
	}
}

// write decides whatever the plan left unknown, and stores the result.
func (o frameworkObject) write(call Call, plan tfsdk.Plan, state *tfsdk.State) (err error) {
	cloud := o.provider.cloud
	state.Raw, err = tftypes.Transform(plan.Raw, func(at *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		switch {
		case at.Equal(topLevel("note")) && cloud.fault(Inconsistent) != nil:
			return tftypes.NewValue(tftypes.String, string(Inconsistent)), nil
		case v.IsKnown():
			return v, nil
		case at.Equal(topLevel("id")):
			return tftypes.NewValue(tftypes.String, call.ID), nil
		case v.Type().Is(tftypes.String):
			return tftypes.NewValue(tftypes.String, fmt.Sprint(at.LastStep(), "-", call.Verb, call.Private)), nil
		}
		return tftypes.NewValue(v.Type(), nil), nil
	})
	if err != nil {
		return err
	}
	obj, err := toObject(o.schema.Type().TerraformType(context.Background()), state.Raw)
	if err != nil {
		return err
	}
	return cloud.write(call, obj)
}

func topLevel(name string) *tftypes.AttributePath {
	return tftypes.NewAttributePath().WithAttributeName(name)
}

// toObject goes through cty, since tftypes writes no JSON.
func toObject(ty tftypes.Type, v tftypes.Value) (obj Object, _ error) {
	var ctyType cty.Type
	typeJSON, typeErr := json.Marshal(ty)
	encoded, err := tfprotov6.NewDynamicValue(ty, v)
	if err := errors.Join(err, typeErr, json.Unmarshal(typeJSON, &ctyType)); err != nil {
		return nil, err
	}
	value, err := msgpack.Unmarshal(encoded.MsgPack, ctyType)
	if err != nil {
		return nil, err
	}
	data, err := ctyjson.Marshal(value, ctyType)
	return obj, errors.Join(err, tree.Unmarshal(data, &obj))
}

func newCall(verb, id string, config tftypes.Value, private []byte) Call {
	timeout, _ := time.ParseDuration(text(config, "timeouts", verb)) // zero if there is none
	return Call{Verb: verb, ID: id, Timeout: timeout, Token: text(config, "token_wo"), Private: string(private)}
}

// text returns the string under names, or "" if there is none.
func text(v tftypes.Value, names ...string) (s string) {
	for _, name := range names {
		var members map[string]tftypes.Value
		if v.IsNull() || v.As(&members) != nil {
			return ""
		}
		v = members[name]
	}
	if v.IsNull() || v.As(&s) != nil {
		return ""
	}
	return s
}

type privateData interface {
	GetKey(context.Context, string) ([]byte, diag.Diagnostics)
}

// writes returns the private data, which every call after a create must have.
func writes(ctx context.Context, private privateData, diagnostics *diag.Diagnostics) []byte {
	value, problems := private.GetKey(ctx, writesKey)
	if diagnostics.Append(problems...); value == nil {
		diagnostics.AddError("the private data was lost", "")
	}
	return value
}
