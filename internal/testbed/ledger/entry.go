package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// latency is that of each half of a call, so that a kill can fall inside one.
const latency = 2 * time.Millisecond

// entry is the resource type. Its ID is its name if that starts with "known",
// and random otherwise.
type entry struct{ *ledger }

type model struct {
	ID    types.String `tfsdk:"id"`
	Name  types.String `tfsdk:"name"`
	Value types.String `tfsdk:"value"`
	Fault types.String `tfsdk:"fault"`
	Token types.String `tfsdk:"token"`
	Users []user       `tfsdk:"users"`
}

type user struct {
	Login    string `tfsdk:"login"`
	Password string `tfsdk:"password"`
}

func (*entry) Metadata(_ context.Context, _ resource.MetadataRequest, reply *resource.MetadataResponse) {
	reply.TypeName = "ledger_entry"
}

func (*entry) Schema(_ context.Context, _ resource.SchemaRequest, reply *resource.SchemaResponse) {
	reply.Schema.Attributes = map[string]schema.Attribute{
		"id":    schema.StringAttribute{Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
		"name":  schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"value": schema.StringAttribute{Optional: true},
		"fault": schema.StringAttribute{Optional: true},
		"token": schema.StringAttribute{Optional: true, WriteOnly: true},
		"users": schema.ListNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"login":    schema.StringAttribute{Required: true},
			"password": schema.StringAttribute{Required: true, Sensitive: true},
		}}},
	}
}

func (e *entry) Configure(_ context.Context, r resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	e.ledger, _ = r.ProviderData.(*ledger)
}

func (e *entry) Create(ctx context.Context, r resource.CreateRequest, reply *resource.CreateResponse) {
	var m model
	reply.Diagnostics = r.Config.Get(ctx, &m)
	if m.ID = m.Name; !strings.HasPrefix(m.Name.ValueString(), "known") {
		m.ID = types.StringValue(m.Name.ValueString() + "." + rand.Text())
	}
	reply.Diagnostics.Append(e.write(ctx, "create", m, &reply.State)...)
}

func (e *entry) Update(ctx context.Context, r resource.UpdateRequest, reply *resource.UpdateResponse) {
	var m model
	reply.Diagnostics = append(r.Config.Get(ctx, &m), r.State.GetAttribute(ctx, path.Root("id"), &m.ID)...)
	reply.Diagnostics.Append(e.write(ctx, "update", m, &reply.State)...)
}

func (e *entry) write(ctx context.Context, verb string, m model, state *tfsdk.State) diag.Diagnostics {
	id := m.ID.ValueString()
	e.call(verb, id, m.Value.ValueString())
	problems := e.misbehave(ctx, m)
	m.Token = types.StringNull()
	return append(problems, state.Set(ctx, m)...)
}

func (e *entry) call(verb, id, value string) {
	e.note("call %s", id)
	time.Sleep(latency)
	e.note("%s %s %x", verb, id, value)
	time.Sleep(latency)
	e.note("reply %s", id)
}

func (e *entry) misbehave(ctx context.Context, m model) (problems diag.Diagnostics) {
	known := []string{e.Password.ValueString(), os.Getenv("LEDGER_KEY"), m.Value.ValueString(), m.Token.ValueString()}
	for _, u := range m.Users {
		known = append(known, u.Password)
	}
	asJSON, _ := json.Marshal(known)
	echo := fmt.Sprintf("plain %s, quoted %q, JSON %s", known, known, asJSON)
	tflog.Trace(ctx, echo, map[string]any{"known": known})

	switch fault := m.Fault.ValueString(); fault {
	case "warn":
		problems.AddWarning("Careful", echo)
	case "fail":
		problems.AddError("Refused "+m.Value.ValueString(), echo)
	case "panic":
		log.Print("[DEBUG] ", echo)
		panic(echo)
	case "slow", "deaf": // until the file "go" appears; a deaf one ignores Stop
		for _, err := os.Stat(e.path("go")); err != nil; _, err = os.Stat(e.path("go")) {
			if fault == "slow" && ctx.Err() != nil {
				problems.AddError("Interrupted", "The entry is not ready.")
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	return problems
}

func (e *entry) Read(ctx context.Context, r resource.ReadRequest, reply *resource.ReadResponse) {
	var m model
	reply.Diagnostics = r.State.Get(ctx, &m)
	content, err := os.ReadFile(e.path("log"))
	must(err)
	exists, value := false, ""
	for line := range strings.Lines(string(content)) {
		var verb, id, written string
		_, _ = fmt.Sscanf(line, "%s %s %x", &verb, &id, &written) // not every line has all three
		if id == m.ID.ValueString() && (verb == "create" || verb == "update" || verb == "delete") {
			exists, value = verb != "delete", written
		}
	}
	if !exists {
		reply.State.RemoveResource(ctx)
		return
	}
	name, _, _ := strings.Cut(m.ID.ValueString(), ".")
	if m.Name, m.Value = types.StringValue(name), types.StringNull(); value != "" {
		m.Value = types.StringValue(value)
	}
	reply.Diagnostics.Append(reply.State.Set(ctx, m)...)
}

func (e *entry) Delete(ctx context.Context, r resource.DeleteRequest, reply *resource.DeleteResponse) {
	var m model
	reply.Diagnostics = r.State.Get(ctx, &m)
	e.call("delete", m.ID.ValueString(), "")
	if m.Fault.ValueString() == "lingers" { // its delete is deaf
		m.Fault = types.StringValue("deaf")
		e.misbehave(ctx, m)
	}
}

func (*entry) ImportState(ctx context.Context, r resource.ImportStateRequest, reply *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("id"), r, reply)
}
