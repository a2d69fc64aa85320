package testprovider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

type thing struct{ frameworkObject }

func (thing) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var size *int64
	// A size that is not known yet cannot be read, and is checked later.
	if req.Config.GetAttribute(ctx, path.Root("size"), &size); size != nil && *size < 0 {
		resp.Diagnostics.AddAttributeError(path.Root("size"), "expected size to be at least (0)", "")
	}
}

func (thing) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("id"), path.Root("id"), req, resp)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, writesKey, []byte("0"))...)
}

type volume struct{ frameworkObject }

func (volume) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: {
		PriorSchema: new(volumeSchema(Old)),
		StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			old := req.State.Raw
			gigabytes, err := parseSize(text(old, "size"))
			if !failed(&resp.Diagnostics, err) {
				resp.Diagnostics.Append(resp.State.Set(ctx, struct {
					ID        string `tfsdk:"id"`
					Name      string `tfsdk:"name"`
					Gigabytes int    `tfsdk:"gigabytes"`
				}{text(old, "id"), text(old, "name"), gigabytes})...)
			}
		},
	}}
}

func (volume) UpgradeIdentity(context.Context) map[int64]resource.IdentityUpgrader {
	return map[int64]resource.IdentityUpgrader{0: {
		IdentityUpgrader: func(ctx context.Context, req resource.UpgradeIdentityRequest, resp *resource.UpgradeIdentityResponse) {
			var old struct{ Key string }
			if !failed(&resp.Diagnostics, json.Unmarshal(req.RawIdentity.JSON, &old)) {
				resp.Diagnostics.Append(resp.Identity.Set(ctx, struct {
					ID string `tfsdk:"id"`
				}{old.Key})...)
			}
		},
	}}
}
