package settle

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tree"
)

// hidden adds to recorded the paths that a CLI has marked in the stored state.
func (r *run) hidden(recorded []tree.Path) []tree.Path {
	if obj := r.slot.record.state.Current; obj != nil {
		return tree.Union(recorded, masks{schema: r.schema}.unexplained(obj))
	}
	return recorded
}

// marks returns the attributes that only the marks in parameters make sensitive.
func (r *run) marks(parameters map[string]any) []tree.Path {
	return r.schema.Addressable(slices.DeleteFunc(tree.Find[tree.Secret](parameters), func(path tree.Path) bool {
		return slices.ContainsFunc(r.schema.Along(path), schema.IsSecret)
	}))
}

// module returns the resource as a person's CLI needs it. What the record has
// as hidden stays so, whether or not the caller marks it.
func (r *run) module(hidden []tree.Path) (tfconfig.Module, *engine.Config, error) {
	d := r.w.desired
	config, err := d.shape(r.schema)
	provider, providerErr := r.providerBlock()
	if err := errors.Join(err, providerErr); err != nil {
		return tfconfig.Module{}, nil, err
	}
	if len(hidden) > 0 {
		// A mark within a set is recorded as the whole set, and must not grow to that.
		marked := r.marks(config.Parameters)
		hidden = slices.DeleteFunc(slices.Clone(hidden), func(path tree.Path) bool { return slices.ContainsFunc(marked, path.Equal) })
		config.Parameters, _ = r.schema.Shape(tree.HideAt(config.Parameters, hidden)) // it was shaped before
	}
	return tfconfig.Build(provider, &tfconfig.Resource{
		Type: d.Type, Name: d.Name, Schema: r.schema.Object, Config: config,
		PreventDestroy: d.Replace == ReplaceRefuse, CreateFirst: d.Replace == ReplaceCreateFirst,
	}, true), config, nil
}

func (r *run) export(hidden []tree.Path) ([]byte, error) {
	module, _, err := r.module(hidden)
	if err != nil {
		return nil, err
	}
	return cli.Marshal(module.Main)
}

// summary is the little that a quiet check needs to know of its configuration.
// It is kept while the resource, the setup, the schema and the record's hidden
// paths stay the same.
type summary struct {
	digest tree.Sum
	handle ProviderHandle
	schema *schema.Resource
	hidden []tree.Path

	// marks are the attributes that the caller's marks make sensitive.
	marks []tree.Path
	// export is a digest of the exported configuration, less the provider's
	// version: an upgrade alone must not cause a write.
	export string
	// invalid is set if the names are right, and a type or a count is not.
	invalid error
}

func (r *run) summary() (*summary, error) {
	if r.slot.record == nil {
		return r.summarize(nil)
	}
	return r.summarize(r.slot.record.meta.Sensitive)
}

func (r *run) summarize(hidden []tree.Path) (*summary, error) {
	s := &r.slot.summary
	if s.digest == r.w.desired.digest && s.handle == r.w.handle && s.schema == r.schema && slices.EqualFunc(s.hidden, hidden, tree.Path.Equal) {
		return s, nil
	}
	module, config, err := r.module(hidden)
	if err != nil {
		return nil, err
	}
	unversioned := maps.Clone(module.Main)
	delete(unversioned, "terraform")
	data, err := json.Marshal(unversioned)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	*s = summary{
		digest: r.w.desired.digest, handle: r.w.handle, schema: r.schema, hidden: hidden,
		marks: r.marks(config.Parameters), export: hex.EncodeToString(sum[:16]),
	}
	_, s.invalid = r.config()
	return s, nil
}
