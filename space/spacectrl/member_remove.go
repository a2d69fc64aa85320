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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

// terminate removes all that a set which is being deleted owns.
func (p *memberPass) terminate(ctx context.Context) {
	for _, id := range p.remove(ctx, slices.Clone(p.set.Status.Inventory), space.ReasonUnableToTerminate) {
		p.awaitRemoval(p.terminationReason(), id)
	}
}

// remove deletes those of entries that the set owns, role objects first and
// namespaces last. It forgets the ones that have gone or are someone else's,
// and returns the ones that a finalizer still holds.
func (p *memberPass) remove(ctx context.Context, entries []space.InventoryEntry, failReason string) (lingering []space.ObjectID) {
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
		switch gone, err := p.removeOne(ctx, entry); {
		case err != nil:
			p.fail(failReason, err)
		case gone:
			p.forget(entry.ObjectID)
		default:
			lingering = append(lingering, entry.ObjectID)
		}
	}
	return lingering
}

func (p *memberPass) removeOne(ctx context.Context, entry space.InventoryEntry) (gone bool, err error) {
	live, err := p.find(ctx, entry.ObjectID)
	switch {
	case err != nil:
		return false, err
	case live == nil || !p.owns(live, entry):
		return true, nil
	case live.GetDeletionTimestamp() != nil:
		return false, nil
	}
	if err := p.delete(ctx, live); err != nil {
		return false, fmt.Errorf("delete %s: %w", entry.ObjectID, err)
	}
	live, err = p.find(ctx, entry.ObjectID)
	return live == nil, err
}

func (p *memberPass) delete(ctx context.Context, live *unstructured.Unstructured) error {
	err := p.client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err == nil {
		p.m.settings.metrics.objectWrites.WithLabelValues("delete").Inc()
	}
	return client.IgnoreNotFound(err)
}

// find reads an object of the inventory, and returns nil if there is none or
// cannot be one.
func (p *memberPass) find(ctx context.Context, id space.ObjectID) (live *unstructured.Unstructured, err error) {
	gvk, err := p.served(ctx, id)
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
