package spacectrl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

// tearDown ends the copy as spec.teardown asks.
func (p *memberPass) tearDown(ctx context.Context) {
	retain := p.set.Spec.Teardown != space.DeletionDelete
	doomed := slices.DeleteFunc(slices.Clone(p.set.Status.Inventory), func(entry space.InventoryEntry) bool { return retain && len(entry.Holders) == 0 })
	for _, live := range p.remove(ctx, doomed, space.ReasonUnableToTerminate) {
		p.awaitRemoval(p.terminationReason(live.GetDeletionTimestamp().Time), live.ID())
	}
	for _, entry := range p.set.Status.Inventory {
		if !retain || entry.Namespace != "" {
			continue
		}
		live, err := p.find(ctx, entry.ObjectID)
		if live != nil && p.ownership.covers(live) {
			err = p.annotateLive(ctx, live, map[string]string{space.AnnotationOwner: p.ownership.owner, annotationOrigin: originRetained})
		}
		if err != nil {
			p.fail(space.ReasonUnableToTerminate, err)
		}
	}
	if p.isClear() {
		p.hold(space.ReasonTerminated, "the copy is torn down")
	}
}

// remove deletes those of entries that the set owns, role objects first and
// namespaces last. It forgets the ones that have gone or are someone else's,
// and returns the ones that a finalizer still holds.
func (p *memberPass) remove(ctx context.Context, entries []space.InventoryEntry, failReason string) (lingering []space.Object) {
	var namespaces []string
	for _, entry := range entries {
		if entry.IsNamespace() {
			namespaces = append(namespaces, entry.Name)
		}
	}
	rank := func(entry space.InventoryEntry) int {
		switch {
		case len(entry.Holders) > 0:
			return 0
		case entry.IsNamespace():
			return 2
		default:
			return 1
		}
	}
	slices.SortStableFunc(entries, func(a, b space.InventoryEntry) int { return cmp.Compare(rank(a), rank(b)) })

	for _, entry := range entries {
		// Contents go with their namespace, and stay if it is no longer ours.
		if !entry.IsNamespace() && slices.ContainsFunc(namespaces, entry.PartOf) {
			continue
		}
		switch left, err := p.removeOne(ctx, entry); {
		case err != nil:
			p.fail(failReason, err)
		case left == nil:
			p.forget(entry.ObjectID)
		default:
			lingering = append(lingering, space.Object{Unstructured: left})
		}
	}
	return lingering
}

// removeOne returns the object if it is the set's and is still terminating.
func (p *memberPass) removeOne(ctx context.Context, entry space.InventoryEntry) (left *unstructured.Unstructured, err error) {
	live, err := p.find(ctx, entry.ObjectID)
	switch {
	case live == nil || !p.owns(live, entry):
		return nil, err
	case live.GetDeletionTimestamp() != nil && !isRule(entry.ObjectID):
		return live, nil
	}
	if err := p.delete(ctx, live); err != nil {
		return nil, fmt.Errorf("delete %s: %w", entry.ObjectID, err)
	}
	switch left, err = p.find(ctx, entry.ObjectID); {
	case left == nil || left.GetUID() != live.GetUID():
		return nil, err
	case left.GetDeletionTimestamp() == nil:
		// Admission answers "not found" when it cannot find the object's namespace.
		return nil, fmt.Errorf("delete %s: the server said that it had gone, and still has it", entry.ObjectID)
	default:
		return left, nil
	}
}

// delete deletes an object. A rule in a namespace loses its finalizers first: it
// stays in force while it terminates, so a tenant could keep a role by adding one.
func (p *memberPass) delete(ctx context.Context, live *unstructured.Unstructured) error {
	if id := (space.Object{Unstructured: live}).ID(); isRule(id) && id.Namespace != "" && len(live.GetFinalizers()) > 0 {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, live.GetUID())
		if err := p.client.Patch(ctx, live.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	err := p.client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err == nil {
		p.m.settings.metrics.objectWrites.WithLabelValues("delete").Inc()
	}
	return client.IgnoreNotFound(err)
}

// find reads an object of the inventory, and returns nil if there is none or
// cannot be one.
func (p *memberPass) find(ctx context.Context, id space.ObjectID) (live *unstructured.Unstructured, err error) {
	gvk, err := p.resolveKind(ctx, id)
	if meta.IsNoMatchError(err) || errors.Is(err, errScope) {
		return nil, nil
	}
	if err == nil {
		live, err = p.get(ctx, gvk, id)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", id, err)
	}
	return live, nil
}

// awaitRemoval polls, because an object without the Space's label goes unseen.
func (p *memberPass) awaitRemoval(reason string, id space.ObjectID) {
	p.hold(reason, fmt.Sprintf("waiting for %s to go", id))
	p.recheck = 10 * time.Second
}
