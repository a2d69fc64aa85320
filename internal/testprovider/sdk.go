package testprovider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/settle/settle/internal/tree"
)

// sdkObject keeps any resource in the cloud, field for field.
type sdkObject struct {
	fields sdkFields
	// identity is the name of the identity's one attribute, which holds the ID.
	identity string
}

func sdkResource(fields sdkFields, identity string) *schema.Resource {
	o := sdkObject{fields, identity}
	adapt := func(f func(*schema.ResourceData, Cloud) error) func(context.Context, *schema.ResourceData, any) diag.Diagnostics {
		return func(_ context.Context, d *schema.ResourceData, cloud any) diag.Diagnostics {
			return diag.FromErr(f(d, cloud.(Cloud)))
		}
	}
	return &schema.Resource{
		Schema:        fields,
		UseJSONNumber: true, // otherwise every load of a state rounds its integers past 2^53
		CreateContext: adapt(o.create), ReadContext: adapt(o.read), UpdateContext: adapt(o.update), DeleteContext: adapt(o.delete),
		Identity: &schema.ResourceIdentity{SchemaFunc: func() sdkFields {
			return sdkFields{identity: {Type: schema.TypeString, RequiredForImport: true}}
		}},
	}
}

func (o sdkObject) create(d *schema.ResourceData, cloud Cloud) error {
	if err := cloud.fault(RefuseCreate); err != nil {
		return err
	}
	d.SetId(cloud.newID(d.Get("name").(string)))
	return o.write(schema.TimeoutCreate, d, cloud)
}

func (o sdkObject) update(d *schema.ResourceData, cloud Cloud) error {
	return o.write(schema.TimeoutUpdate, d, cloud)
}

func (o sdkObject) write(verb string, d *schema.ResourceData, cloud Cloud) error {
	call, obj := Call{Verb: verb, ID: d.Id(), Timeout: d.Timeout(verb)}, Object{}
	for name, field := range o.fields {
		switch {
		case field.WriteOnly:
			if token := d.GetRawConfig().GetAttr(name); !token.IsNull() {
				call.Token = token.AsString()
			}
		case field.StateFunc != nil:
			obj[name] = field.StateFunc(d.Get(name))
		case name == "etag":
			obj[name] = fmt.Sprint("etag-", d.Get("size"))
		case name == "tier":
			obj[name] = cmp.Or(d.Get(name).(string), "standard")
		case name == "note" && cloud.fault(Inconsistent) != nil:
			obj[name] = Inconsistent
		default:
			obj[name] = withoutSets(d.Get(name))
		}
	}
	return errors.Join(cloud.write(call, obj), o.read(d, cloud))
}

func (o sdkObject) read(d *schema.ResourceData, cloud Cloud) error {
	obj, err := cloud.fetch(d.Id())
	if err != nil {
		return err
	}
	if obj == nil {
		d.SetId("")
		return nil
	}
	identity, err := d.Identity()
	if err != nil {
		return err
	}
	err = identity.Set(o.identity, d.Id())
	for name := range o.fields {
		if v, stored := obj[name]; stored {
			err = errors.Join(err, d.Set(name, withInts(v)))
		}
	}
	return err
}

func (o sdkObject) delete(d *schema.ResourceData, cloud Cloud) error {
	return cloud.destroy(Call{Verb: schema.TimeoutDelete, ID: d.Id(), Timeout: d.Timeout(schema.TimeoutDelete)})
}

func sdkLookup(_ context.Context, d *schema.ResourceData, cloud any) diag.Diagnostics {
	d.SetId(d.Get("thing").(string))
	obj, err := cloud.(Cloud).lookUp(d.Id())
	if err != nil {
		return diag.FromErr(err)
	}
	return diag.FromErr(errors.Join(d.Set("name", obj["name"]), d.Set("password", obj["password"])))
}

func withoutSets(v any) any {
	return tree.Rewrite(v, func(_ tree.Path, v any) (any, bool) {
		if set, ok := v.(*schema.Set); ok {
			return set.List(), false
		}
		return v, false
	})
}

// withInts gives numbers the Go types by which the SDK hashes a set's elements.
func withInts(v any) any {
	return tree.Rewrite(v, func(_ tree.Path, v any) (any, bool) {
		if number, ok := v.(json.Number); ok {
			if n, err := number.Int64(); err == nil {
				return int(n), true
			}
		}
		return v, false
	})
}
