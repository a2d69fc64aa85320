package spacectrl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

// A set's inventory goes with the set, and its objects stay. These annotations
// let the next set find them again without a template, and so revoke whoever
// lost a role in between.
const (
	// annotationKinds on a Namespace lists the kinds that the Space has had on
	// the cluster, as Kind.group with commas between.
	annotationKinds = "space.settle.dev/kinds"
	// annotationHolders on a role's object has its holders, as JSON.
	annotationHolders = "space.settle.dev/holders"
)

// annotationsFor returns the annotations that an object of the set should have, given
// what exists of it, if anything.
func (p *memberPass) annotationsFor(obj space.Object, live *unstructured.Unstructured) map[string]string {
	annotations := p.ownership.annotations()
	if obj.ID().IsNamespace() {
		kinds := kindsIn(live)
		for _, entry := range p.set.Status.Inventory {
			if !entry.IsNamespace() {
				kinds[schema.GroupKind{Group: entry.Group, Kind: entry.Kind}.String()] = true
			}
		}
		annotations[annotationKinds] = strings.Join(slices.Sorted(maps.Keys(kinds)), ",")
	}
	if len(obj.Holders) > 0 {
		// Several holders in one role become "anyone in the role", so that a
		// shared object is not written at every grant.
		var holders []space.Holder
		for _, holder := range obj.Holders {
			if i := slices.IndexFunc(holders, func(h space.Holder) bool { return h.Role == holder.Role }); i >= 0 {
				holders[i] = space.Holder{Role: holder.Role}
			} else {
				holders = append(holders, holder)
			}
		}
		text, _ := json.Marshal(holders) // strings always encode
		annotations[annotationHolders] = string(text)
	}
	return annotations
}

// kindsIn reads annotationKinds from a Namespace, which may be nil. RoleBindings
// are always looked for.
func kindsIn(namespace *unstructured.Unstructured) map[string]bool {
	kinds := map[string]bool{"RoleBinding." + rbacv1.GroupName: true}
	if namespace != nil {
		for kind := range strings.FieldsFuncSeq(namespace.GetAnnotations()[annotationKinds], func(r rune) bool { return r == ',' }) {
			kinds[kind] = true
		}
	}
	return kinds
}

// rebuildInventory adds to the inventory what earlier sets of the Space applied, once for
// each set. It starts from the Space's Namespaces, which no tenant can write.
func (p *memberPass) rebuildInventory(ctx context.Context) error {
	if p.set.Status.InventoryOf == p.set.UID {
		return nil
	}
	namespaces, err := p.listLabelled(ctx, namespaceID(""))
	if err != nil {
		return err
	}
	var errs []error
	addAll := func(kinds map[string]bool, namespace string) {
		for _, name := range slices.Sorted(maps.Keys(kinds)) {
			kind := schema.ParseGroupKind(name)
			objects, err := p.listLabelled(ctx, space.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace})
			// The controller's right to a kind may have gone with its last use.
			if !apierrors.IsForbidden(err) || kind.Group == rbacv1.GroupName && namespace != "" {
				errs = append(errs, err)
			}
			for i := range objects {
				p.addToInventory(&objects[i])
			}
		}
	}
	allKinds := map[string]bool{}
	for i := range namespaces {
		if namespace := &namespaces[i]; p.ownership.covers(namespace) {
			p.addToInventory(namespace)
			maps.Copy(allKinds, kindsIn(namespace))
			addAll(kindsIn(namespace), namespace.GetName())
		}
	}
	addAll(allKinds, "")
	if err = errors.Join(errs...); err == nil {
		p.set.Status.InventoryOf = p.set.UID
	}
	return err
}

// addToInventory adds an object that has the Space's label to the inventory, if the
// controller applied it and the inventory lacks it.
func (p *memberPass) addToInventory(live *unstructured.Unstructured) {
	entry := space.InventoryEntry{ObjectID: space.Object{Unstructured: live}.ID(), UID: live.GetUID()}
	applied := p.ownership.covers(live)
	if entry.Namespace != "" {
		// A tenant's copy of a tier's object has its annotations, and may hold data.
		// An RBAC object holds none, and a restore may have dropped its manager.
		applied = live.GetAnnotations()[space.AnnotationOwner] != "" && (entry.Group == rbacv1.GroupName ||
			slices.ContainsFunc(live.GetManagedFields(), func(m metav1.ManagedFieldsEntry) bool { return m.Manager == fieldManager }))
		if json.Unmarshal([]byte(live.GetAnnotations()[annotationHolders]), &entry.Holders) != nil {
			entry.Holders = nil
		}
	}
	if applied && !slices.ContainsFunc(p.set.Status.Inventory, func(known space.InventoryEntry) bool { return known.ObjectID == entry.ObjectID }) {
		p.set.Status.Inventory = append(p.set.Status.Inventory, entry)
	}
}

// listLabelled lists the objects with the Space's label that have the kind and
// the namespace of id. There are none if the kind is of another scope.
func (p *memberPass) listLabelled(ctx context.Context, id space.ObjectID) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	gvk, err := p.resolveKind(ctx, id)
	if meta.IsNoMatchError(err) || errors.Is(err, errScope) {
		return nil, nil
	}
	if list.SetGroupVersionKind(gvk); err == nil {
		err = p.client.List(ctx, list, client.InNamespace(id.Namespace), client.MatchingLabels{space.LabelSpace: p.set.Name})
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("look for the Space's objects of kind %s: %w", id.Kind, err)
	}
	return list.Items, nil
}
