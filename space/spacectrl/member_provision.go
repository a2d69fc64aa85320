package spacectrl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle/space"
)

// memberPass is one reconcile of an NSTemplateSet.
type memberPass struct {
	pass[space.NSTemplateSetStatus]

	m         *member
	set       *space.NSTemplateSet
	ownership ownership

	ours   map[string]bool // the namespaces that this pass has seen to be the set's
	failed []space.InventoryEntry
}

func (p *memberPass) provision(ctx context.Context) {
	// What lingers here is reported by the pruning.
	p.remove(ctx, space.Revoked(p.set), space.ReasonUnableToProvisionSpaceRoles)
	if p.ownership.owner == "" {
		p.hold(space.ReasonConflict, "the set has no annotation "+space.AnnotationOwner)
		return
	}
	if p.set.Spec.RevokeOnly {
		p.hold(space.ReasonProvisioningPending, "the set has no templates, and only revokes")
		return
	}
	rendered, err := p.prepare(ctx)
	if err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}

	p.applyAll(ctx, rendered.ClusterResources, space.ReasonUnableToProvisionClusterResources)
	p.applyAll(ctx, rendered.Namespaces, space.ReasonUnableToProvisionNamespace)
	p.applyAll(ctx, rendered.Contents, space.ReasonUnableToProvisionNamespace)
	p.applyAll(ctx, slices.DeleteFunc(slices.Clone(rendered.RoleObjects), p.awaitsRules()), space.ReasonUnableToProvisionSpaceRoles)

	if p.isClear() {
		p.set.Status.ProvisionedNamespaces = nil
		for _, namespace := range rendered.Namespaces {
			p.set.Status.ProvisionedNamespaces = append(p.set.Status.ProvisionedNamespaces, space.Namespace{Name: namespace.GetName()})
			p.set.Status.ProvisionedNamespaces[0].Type = "default"
		}
	}
	p.prune(ctx, rendered)
	for _, entry := range p.set.Status.Inventory {
		if entry.Drift != "" && !slices.ContainsFunc(rendered.Retained, entry.PartOf) {
			p.hold(space.ReasonDrifted, fmt.Sprintf("%s %s (undo that, delete the object, or give it the annotation %s in its template)",
				entry.ObjectID, entry.Drift, space.AnnotationAdditions))
		}
	}
}

// applyAll applies each object whatever becomes of the others, except that
// nothing goes into a namespace that is not the set's.
func (p *memberPass) applyAll(ctx context.Context, objects []space.Object, failReason string) {
	entries := map[space.ObjectID]*space.InventoryEntry{}
	for i := range p.set.Status.Inventory {
		entries[p.set.Status.Inventory[i].ObjectID] = &p.set.Status.Inventory[i]
	}
	for _, obj := range objects {
		id := obj.ID()
		if id.Namespace != "" && !p.ours[id.Namespace] {
			continue
		}
		_, optional := obj.GetAnnotations()[space.AnnotationOptional]
		switch err := p.apply(ctx, obj, entries[id]); {
		case err == nil:
			continue
		case optional && (meta.IsNoMatchError(err) || apierrors.IsNotFound(err)):
			// The second is a kind whose CRD was removed since it was discovered.
			continue
		case errors.Is(err, errTerminating):
			p.awaitRemoval(p.progressReason(), id)
		case errors.Is(err, errNotOurs):
			// Someone else's object is not watched, so only a retry sees it adopted.
			p.fail(space.ReasonConflict, errors.New(p.ownership.conflict(id.String())))
		default:
			p.fail(failReason, fmt.Errorf("apply %s: %w", id, err))
		}
		p.failed = append(p.failed, *entries[id])
	}
}

// awaitsRules returns a test for the one case in which a grant waits for another
// object: a new namespace is not opened until its quotas and network policies
// are there. Once it has been opened, nothing closes it.
func (p *memberPass) awaitsRules() func(space.Object) bool {
	closed := map[string]bool{}
	for _, entry := range p.failed {
		if isRule(entry.ObjectID) && entry.Group != rbacv1.GroupName && entry.UID == "" {
			closed[entry.Namespace] = true
		}
	}
	for _, namespace := range p.set.Status.ProvisionedNamespaces {
		delete(closed, namespace.Name)
	}
	for _, entry := range p.set.Status.Inventory {
		if len(entry.Holders) > 0 && entry.UID != "" {
			delete(closed, entry.Namespace)
		}
	}
	return func(obj space.Object) bool { return closed[obj.GetNamespace()] }
}

// prune deletes what is no longer rendered, once all that may replace it is
// applied. Roles and bindings give access, so they wait only for their like.
func (p *memberPass) prune(ctx context.Context, rendered *space.Rendering) {
	prunable := rendered.Prunable(p.set.Status.Inventory)
	if !p.isClear() {
		rbacFailed := slices.ContainsFunc(p.failed, func(entry space.InventoryEntry) bool { return entry.Group == rbacv1.GroupName })
		prunable = slices.DeleteFunc(prunable, func(entry space.InventoryEntry) bool {
			return rbacFailed || entry.Group != rbacv1.GroupName || entry.Namespace != "" && !p.ours[entry.Namespace]
		})
	}
	for _, live := range p.remove(ctx, prunable, space.ReasonUnableToProvision) {
		p.awaitRemoval(space.ReasonUpdating, live.ID())
	}
}

// prepare renders the set, and stores the inventory, which is all that a later
// pass needs to clean up after this one.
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
		skipped = append(skipped, fmt.Sprintf("%s does not get role %s: %v", user.SubjectString(), user.Role, user.Err))
	}
	p.warn(space.ConditionUsersSkipped, summarize(skipped))

	known := len(p.set.Status.Inventory)
	if p.set.Status.Inventory = rendered.Inventory(p.set.Status.Inventory); len(p.set.Status.Inventory) == known {
		return rendered, nil
	}
	// A pass that keeps failing must not show progress in between.
	if p.isClear() {
		p.setReady(p.progressReason(), "applying the tier's objects")
	}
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
		live, err := p.find(ctx, namespaceID(name))
		if err != nil {
			return nil, err
		}
		if live == nil || !p.ownership.covers(live) || live.GetDeletionTimestamp() != nil {
			p.forget(namespaceID(name))
			continue
		}
		p.ours[name] = true
		if err := p.annotateLive(ctx, live, p.annotationsFor(space.Object{Unstructured: live}, live)); err != nil {
			p.fail(space.ReasonUnableToProvisionNamespace, err)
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

func namespaceID(name string) space.ObjectID { return space.ObjectID{Kind: "Namespace", Name: name} }
