package schema

import (
	"slices"

	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Marked lists as sensitive in obj the paths that a CLI would, given a
// configuration with sensitive variables at marks. With any others, it would
// plan to update the object. If they are right already, it returns obj itself.
func (r *Resource) Marked(obj *tfstate.Object, marks []tree.Path) *tfstate.Object {
	var attributes any
	if obj == nil || obj.SchemaVersion != r.Version || tree.Unmarshal(obj.Attributes, &attributes) != nil {
		return obj
	}
	paths := r.Addressable(slices.Concat(r.Paths(attributes, IsSensitive), marks))
	if obj.Sensitive != nil && slices.EqualFunc(paths, tree.Union(obj.SensitivePaths()), tree.Path.Equal) {
		return obj
	}
	return obj.With(func(o *tfstate.Object) {
		o.Sensitive = make([][]tfstate.Step, len(paths))
		for i, path := range paths {
			resolved, _ := r.Resolve(path) // it is addressable
			o.Sensitive[i] = tfstate.EncodePath(resolved)
		}
	})
}
