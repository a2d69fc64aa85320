package spacectrl

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

// Each is both an index of the manager's cache and a selectable field of the
// CRD, so a lookup works through a client with or without a cache.
const (
	fieldParent = "spec.parentSpace"
	fieldTier   = "spec.tierName"
	fieldSpace  = "spec.space"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &space.Space{}, fieldParent, func(obj client.Object) []string {
			return []string{obj.(*space.Space).Spec.ParentSpace}
		}),
		indexer.IndexField(ctx, &space.Space{}, fieldTier, func(obj client.Object) []string {
			return []string{obj.(*space.Space).Spec.TierName}
		}),
		indexer.IndexField(ctx, &space.SpaceBinding{}, fieldSpace, func(obj client.Object) []string {
			return []string{obj.(*space.SpaceBinding).Spec.Space}
		}),
	)
}

// NewDirectory returns the Spaces and bindings of a namespace on the host, for
// [space.Resolve] and [space.Explain]. It reads them as they are needed, under
// ctx. The reader is either uncached, or that of the host controller's manager.
func NewDirectory(ctx context.Context, reader client.Reader, namespace string) space.Directory {
	return directory{ctx, reader, namespace}
}

// directory makes no deep copies, since package space modifies nothing.
type directory struct {
	ctx       context.Context
	reader    client.Reader
	namespace string
}

func (d directory) Space(name string) (*space.Space, error) {
	s := &space.Space{}
	if err := d.reader.Get(d.ctx, client.ObjectKey{Namespace: d.namespace, Name: name}, s, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return s, nil
}

func (d directory) Children(name string) ([]string, error) { return d.spacesWith(fieldParent, name) }

func (d directory) Bindings(name string) ([]space.SpaceBinding, error) {
	var bindings space.SpaceBindingList
	err := d.list(&bindings, client.MatchingFields{fieldSpace: name})
	return bindings.Items, err
}

func (d directory) spacesWith(field, value string) ([]string, error) {
	var spaces space.SpaceList
	err := d.list(&spaces, client.MatchingFields{field: value})
	names := make([]string, len(spaces.Items))
	for i := range spaces.Items {
		names[i] = spaces.Items[i].Name
	}
	return names, err
}

func (d directory) list(list client.ObjectList, opts ...client.ListOption) error {
	return d.reader.List(d.ctx, list, append(opts, client.InNamespace(d.namespace), client.UnsafeDisableDeepCopy)...)
}
