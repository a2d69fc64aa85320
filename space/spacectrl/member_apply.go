package spacectrl

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/space"
)

var (
	errNotOurs     = errors.New("belongs to someone else")
	errTerminating = errors.New("is terminating")
	errScope       = errors.New("a namespaced kind belongs in a namespace's or a role's template, and any other in the cluster resources")
)

// apply makes one object match its rendering, and notes the result in entry.
func (p *memberPass) apply(ctx context.Context, obj space.Object, entry *space.InventoryEntry) error {
	gvk := obj.GroupVersionKind()
	if _, err := p.served(ctx, entry.ObjectID, gvk.Version); err != nil {
		return err
	}
	if cached := p.m.drift.cached(ctx, gvk, entry.ObjectID); cached != nil && p.digest(obj, cached) == entry.Digest {
		entry.Holders = obj.Holders
		return nil
	}
	live, err := p.get(ctx, gvk, entry.ObjectID)
	if err != nil {
		return err
	}
	if live != nil && p.digest(obj, live) == entry.Digest {
		entry.Holders = obj.Holders
		return nil
	}

	ours := live == nil || p.owns(live, *entry)
	switch {
	case live == nil:
	case entry.IsNamespace() && live.GetDeletionTimestamp() != nil:
		return errTerminating
	case !ours && !mayBorrow(obj, live):
		return errNotOurs
	case ours && roleRefChanged(obj.Unstructured, live):
		if err := p.delete(ctx, live); err != nil {
			return err
		}
		live = nil
	}

	applied := p.stamp(obj, ours)
	if live == nil {
		// An apply ignores the version when it creates, and conflicts with it
		// otherwise. So of two Spaces that race for a name, only one gets it.
		applied.SetResourceVersion("1")
	} else {
		applied.SetUID(live.GetUID())
	}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.ForceOwnership); err != nil {
		return err
	}
	p.m.settings.metrics.objectWrites.WithLabelValues("apply").Inc()
	entry.Holders, entry.Digest, entry.UID = obj.Holders, p.digest(obj, applied), ""
	if ours {
		entry.UID = applied.GetUID()
	}
	return nil
}

func (p *memberPass) failToApply(reason string, obj space.Object, err error) {
	_, optional := obj.GetAnnotations()[space.AnnotationOptional]
	switch {
	case optional && (meta.IsNoMatchError(err) || apierrors.IsNotFound(err)):
		// The second is a kind whose CRD was removed since it was discovered.
	case errors.Is(err, errTerminating):
		p.awaitRemoval(p.progressReason(), obj.ID())
	case errors.Is(err, errNotOurs):
		// Someone else's object is not watched, so only a retry sees it adopted.
		p.fail(space.ReasonConflict, errors.New(notOurs(obj.ID().String(), p.owner)))
	default:
		p.fail(reason, fmt.Errorf("apply %s: %w", obj.ID(), err))
	}
}

// owns reports whether the set may change and delete an object. A role's object
// is also known by its UID, or its user could escape revocation by editing the
// annotation.
func (p *memberPass) owns(live *unstructured.Unstructured, entry space.InventoryEntry) bool {
	return p.owner != "" && live.GetAnnotations()[space.AnnotationOwner] == p.owner ||
		len(entry.Holders) > 0 && live.GetUID() == entry.UID
}

// mayBorrow reports whether an object that is not the set's may be patched all
// the same, as a namespace's default ServiceAccount is. It is never deleted,
// which rules out a role's object: that could not be revoked.
func mayBorrow(obj space.Object, live *unstructured.Unstructured) bool {
	return obj.GetNamespace() != "" && len(obj.Holders) == 0 && live.GetAnnotations()[space.AnnotationOwner] == ""
}

// roleRefChanged reports whether a binding has to be recreated, because the role
// that it names cannot be changed.
func roleRefChanged(rendered, live *unstructured.Unstructured) bool {
	role := func(binding *unstructured.Unstructured) [2]string {
		kind, _, _ := unstructured.NestedString(binding.Object, "roleRef", "kind")
		name, _, _ := unstructured.NestedString(binding.Object, "roleRef", "name")
		return [2]string{kind, name}
	}
	return rendered.GroupVersionKind().Group == rbacv1.GroupName && role(rendered) != role(live)
}

// stamp returns a copy of obj with the Space's label and, if ours, its owner.
func (p *memberPass) stamp(obj space.Object, ours bool) *unstructured.Unstructured {
	stamped := obj.DeepCopy()
	stamped.SetLabels(labels.Merge(stamped.GetLabels(), labels.Set{space.LabelSpace: p.set.Name}))
	annotations := map[string]string{}
	maps.Copy(annotations, stamped.GetAnnotations())
	if annotations[space.AnnotationOwner] = p.owner; !ours {
		delete(annotations, space.AnnotationOwner)
	}
	stamped.SetAnnotations(annotations)
	return stamped
}

// digest covers what was asked for and what the server made of it. Comparing
// the two directly would not do, since servers default and normalize.
func (p *memberPass) digest(rendered space.Object, live *unstructured.Unstructured) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{p.owner, rendered.Object, content(live)}) // both came from JSON
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// content returns an object's fields without its status and bookkeeping.
func content(obj *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(obj.Object)
	delete(fields, "status")
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "resourceVersion")
		delete(metadata, "managedFields")
		fields["metadata"] = metadata
	}
	return fields
}

// served returns the kind of id in the version given, or else the preferred one,
// and makes sure that it is watched.
func (p *memberPass) served(ctx context.Context, id space.ObjectID, version ...string) (schema.GroupVersionKind, error) {
	mapping, err := p.client.RESTMapper().RESTMapping(schema.GroupKind{Group: id.Group, Kind: id.Kind}, version...)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	// The client would drop the namespace, and reach outside the Space.
	if namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace; namespaced != (id.Namespace != "") {
		return schema.GroupVersionKind{}, errScope
	}
	return mapping.GroupVersionKind, p.m.drift.watch(ctx, mapping.GroupVersionKind)
}

// get reads an object from the server, and returns nil if there is none.
func (p *memberPass) get(ctx context.Context, gvk schema.GroupVersionKind, id space.ObjectID) (*unstructured.Unstructured, error) {
	live := newObject(gvk)
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}
