package spacectrl

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/space"
)

// MapNSTemplateTierToSpaces maps a tier to every Space in namespace that names
// it, provisioned or not. The reader is as for [NewDirectory].
func MapNSTemplateTierToSpaces(namespace string, reader client.Reader) handler.MapFunc {
	return func(ctx context.Context, tier client.Object) []reconcile.Request {
		names, err := directory{ctx, reader, namespace}.spacesWith(fieldTier, tier.GetName())
		logMapping(ctx, err)
		return requests(namespace, names...)
	}
}

// MapSpaceBindingToParentAndSubSpaces maps a binding to the Space that it names
// and all its descendants, once each. If a list fails, it logs that and returns
// what it found. The reader is as for [NewDirectory].
func MapSpaceBindingToParentAndSubSpaces(reader client.Reader) handler.MapFunc {
	return func(ctx context.Context, obj client.Object) []reconcile.Request {
		binding, ok := obj.(*space.SpaceBinding)
		if !ok {
			return nil
		}
		return subtree(ctx, reader, binding.Namespace, binding.Spec.Space)
	}
}

func (r *Reconciler) mapSpaceToSubtree(ctx context.Context, s client.Object) []reconcile.Request {
	return subtree(ctx, r.Client, r.Namespace, s.GetName())
}

func (r *Reconciler) mapTemplateToSpaces(ctx context.Context, template client.Object) []reconcile.Request {
	var tiers space.NSTemplateTierList
	logMapping(ctx, directory{ctx, r.Client, r.Namespace}.list(&tiers))
	var all []reconcile.Request
	for i := range tiers.Items {
		if tier := &tiers.Items[i]; slices.Contains(tier.Spec.TemplateRefs(), template.GetName()) {
			all = append(all, MapNSTemplateTierToSpaces(r.Namespace, r.Client)(ctx, tier)...)
		}
	}
	return all
}

func (r *Reconciler) spacesOn(ctx context.Context, cluster string) []reconcile.Request {
	var spaces space.SpaceList
	logMapping(ctx, directory{ctx, r.Client, r.Namespace}.list(&spaces))
	var names []string
	for i := range spaces.Items {
		if s := &spaces.Items[i]; s.Spec.TargetCluster == cluster || slices.Contains(s.Status.Clusters, cluster) {
			names = append(names, s.Name)
		}
	}
	return requests(r.Namespace, names...)
}

func subtree(ctx context.Context, reader client.Reader, namespace, name string) []reconcile.Request {
	names, err := space.Subtree(directory{ctx, reader, namespace}, name)
	logMapping(ctx, err)
	return requests(namespace, names...)
}

// logMapping logs an error that a mapper has no way to return.
func logMapping(ctx context.Context, err error) {
	if err != nil {
		log.FromContext(ctx).Error(err, "some Spaces will miss an event until their next resync")
	}
}
