package spacectrl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/space"
)

// memberPass is one reconcile of an NSTemplateSet.
type memberPass struct {
	pass[space.NSTemplateSetStatus]

	m     *member
	set   *space.NSTemplateSet
	owner string
}

func (p *memberPass) provision(ctx context.Context) {
	// What lingers here is reported by the pruning, and does not hold up the rest.
	if p.remove(ctx, space.Revoked(p.set), space.ReasonUnableToProvisionSpaceRoles); !p.clear() {
		return
	}
	if p.owner == "" {
		p.hold(space.ReasonConflict, "the set has no annotation "+space.AnnotationOwner)
		return
	}
	rendered, err := p.prepare(ctx)
	if err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}

	entries := map[space.ObjectID]*space.InventoryEntry{}
	for i := range p.set.Status.Inventory {
		entry := &p.set.Status.Inventory[i]
		entries[entry.ObjectID] = entry
	}
	// Each stage needs the one before: nothing goes into someone else's
	// namespace, and nobody is let in before its quotas and policies are there.
	for _, stage := range []struct {
		objects []space.Object
		reason  string
	}{
		{rendered.ClusterResources, space.ReasonUnableToProvisionClusterResources},
		{rendered.Namespaces, space.ReasonUnableToProvisionNamespace},
		{rendered.Contents, space.ReasonUnableToProvisionNamespace},
		{rendered.RoleObjects, space.ReasonUnableToProvisionSpaceRoles},
	} {
		for _, obj := range stage.objects {
			if err := p.apply(ctx, obj, entries[obj.ID()]); err != nil {
				p.failToApply(stage.reason, obj, err)
			}
		}
		if !p.clear() {
			return
		}
	}

	p.set.Status.ProvisionedNamespaces = nil
	for _, namespace := range rendered.Namespaces {
		p.set.Status.ProvisionedNamespaces = append(p.set.Status.ProvisionedNamespaces, space.Namespace{Name: namespace.GetName()})
		p.set.Status.ProvisionedNamespaces[0].Type = "default"
	}
	for _, id := range p.remove(ctx, rendered.Prunable(p.set.Status.Inventory), space.ReasonUnableToProvision) {
		p.awaitRemoval(space.ReasonUpdating, id)
	}
}

// prepare renders the set, and stores all that a later pass needs to clean up
// after this one: the finalizer and the inventory.
func (p *memberPass) prepare(ctx context.Context) (*space.Rendering, error) {
	rendered, err := p.render(ctx)
	if err != nil {
		return nil, err
	}
	var retained string
	if len(rendered.Retained) > 0 {
		retained = fmt.Sprintf("kept after leaving the tier: %s (to delete, annotate the Space %s=true)",
			strings.Join(rendered.Retained, ", "), space.AnnotationPruneNamespaces)
	}
	p.warn(space.ConditionNamespacesRetained, retained)
	var skipped []string
	for _, user := range rendered.Skipped {
		skipped = append(skipped, fmt.Sprintf("%q does not get role %s: %v", user.Username, user.Role, user.Err))
	}
	p.warn(space.ConditionUsersSkipped, summarize(skipped))

	if err := p.editMetadata(ctx, func(obj client.Object) { controllerutil.AddFinalizer(obj, space.Finalizer) }); err != nil {
		return nil, err
	}
	known := len(p.set.Status.Inventory)
	if p.set.Status.Inventory = rendered.Inventory(p.set.Status.Inventory); len(p.set.Status.Inventory) == known {
		return rendered, nil
	}
	p.setReady(p.progressReason(), "applying the tier's objects")
	return rendered, p.store(ctx)
}

func (p *memberPass) render(ctx context.Context) (*space.Rendering, error) {
	limited, cancel := context.WithTimeout(ctx, p.m.settings.requestTimeout)
	defer cancel()
	templates, err := readTemplates(limited, p.m.host, p.m.hostNamespace, p.set.Spec.TemplateRefs())
	if err != nil {
		return nil, err
	}
	rendered, err := space.Render(p.set, templates)
	if err != nil {
		return nil, err
	}
	// A retained namespace stops being the set's once someone deletes it or
	// takes it over.
	known := len(p.set.Status.Inventory)
	for _, name := range rendered.Retained {
		entry := space.InventoryEntry{ObjectID: space.ObjectID{Kind: "Namespace", Name: name}}
		live, err := p.find(ctx, entry.ObjectID)
		if err != nil {
			return nil, err
		}
		if live == nil || !p.owns(live, entry) || live.GetDeletionTimestamp() != nil {
			p.forget(entry.ObjectID)
		}
	}
	if len(p.set.Status.Inventory) == known {
		return rendered, nil
	}
	return space.Render(p.set, templates)
}

// forget drops an object from the inventory, and a namespace's contents with it.
func (p *memberPass) forget(id space.ObjectID) {
	p.set.Status.Inventory = slices.DeleteFunc(p.set.Status.Inventory, func(entry space.InventoryEntry) bool {
		return entry.ObjectID == id || id.IsNamespace() && entry.PartOf(id.Name)
	})
}

func (p *memberPass) progressReason() string {
	if len(p.set.Status.ProvisionedNamespaces) == 0 {
		return space.ReasonProvisioning
	}
	return space.ReasonUpdating
}
