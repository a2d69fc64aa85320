package spacectrl

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

const fieldManager = "settle-space"

var (
	errNotOurs     = errors.New("belongs to someone else")
	errTerminating = errors.New("is terminating")
	errScope       = errors.New("a namespaced kind belongs in a namespace's or a role's template, and any other in the cluster resources")
)

// apply makes one object match its rendering, and notes the result in entry.
func (p *memberPass) apply(ctx context.Context, obj space.Object, entry *space.InventoryEntry) error {
	gvk := obj.GroupVersionKind()
	if _, err := p.resolveKind(ctx, entry.ObjectID, gvk.Version); err != nil {
		return err
	}
	upToDate := func(live *unstructured.Unstructured) bool {
		return live != nil && p.digest(obj, live) == entry.Digest
	}
	live := p.m.drift.cached(ctx, gvk, entry.ObjectID)
	if !upToDate(live) {
		var err error
		if live, err = p.get(ctx, gvk, entry.ObjectID); err != nil {
			return err
		}
	}
	var err error
	if !upToDate(live) {
		err = p.write(ctx, obj, live, entry)
	}
	if err == nil {
		entry.Holders = obj.Holders
	}
	// A namespace of ours is filled even if its own labels were refused.
	if entry.IsNamespace() && (err == nil || live != nil && live.GetDeletionTimestamp() == nil && p.ownership.covers(live)) {
		p.ours[entry.Name] = true
	}
	return err
}

// write applies obj over live, which is nil if there is no such object.
//
// Inside the Space's namespace, the tier decides what an object of its name
// holds, whatever that object's annotations say. A rule is taken over. Anything
// else that the set did not make is borrowed, as the default ServiceAccount is:
// it is patched and never deleted. That will not do for a role's object, which
// could not be revoked.
func (p *memberPass) write(ctx context.Context, obj space.Object, live *unstructured.Unstructured, entry *space.InventoryEntry) error {
	namespaced, rule := entry.Namespace != "", isRule(entry.ObjectID)
	ours := live == nil || p.owns(live, *entry) || namespaced && rule
	switch {
	case live == nil:
	case live.GetDeletionTimestamp() != nil && (entry.IsNamespace() || ours && !rule):
		return errTerminating
	case !ours && (!namespaced || len(obj.Holders) > 0):
		return errNotOurs
	case live.GetDeletionTimestamp() != nil && rule:
		if err := p.delete(ctx, live); err != nil {
			return err
		}
		live = nil
	}

	applied, drift, err := p.serverSideApply(ctx, obj, live, ours)
	if apierrors.IsInvalid(err) && live != nil && rule {
		// A binding's role and a quota's scopes cannot be changed. The server checks
		// a create before it finds the name taken, so this shows that the rendering
		// is valid, and that the rule can be put back.
		if apierrors.IsAlreadyExists(p.client.Create(ctx, obj.DeepCopy(), client.DryRunAll)) {
			if err = p.delete(ctx, live); err == nil {
				applied, drift, err = p.serverSideApply(ctx, obj, nil, ours)
			}
		}
	}
	if err != nil {
		return err
	}
	entry.Digest, entry.Drift, entry.UID = p.digest(obj, applied), drift, ""
	if ours {
		entry.UID = applied.GetUID()
	}
	return nil
}

// serverSideApply returns the object as the server then has it, and a description
// of any additions that it keeps and should not.
func (p *memberPass) serverSideApply(ctx context.Context, obj space.Object, live *unstructured.Unstructured, ours bool) (applied *unstructured.Unstructured, drift string, err error) {
	applied = obj.DeepCopy()
	applied.SetLabels(labels.Merge(applied.GetLabels(), labels.Set{space.LabelSpace: p.set.Name}))
	if unstructured.RemoveNestedField(applied.Object, "metadata", "annotations", space.AnnotationOwner); ours {
		annotate(applied, p.annotationsFor(obj, live))
	}
	if live == nil {
		// An apply ignores the version when it creates, and conflicts with it
		// otherwise. So of two Spaces that race for a name, only one gets it.
		applied.SetResourceVersion("1")
	} else {
		applied.SetUID(live.GetUID())
	}
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.ForceOwnership); err != nil {
		return nil, "", err
	}
	p.m.settings.metrics.objectWrites.WithLabelValues("apply").Inc()
	if live != nil {
		drift, err = p.handleAdditions(ctx, obj, applied)
	}
	return applied, drift, err
}

// owns reports whether the set may delete an object. Inside a namespace it is
// known by its UID, so that no edit by a tenant can disown it. The annotation
// serves there for an object whose UID was not stored, or that is being adopted.
func (p *memberPass) owns(live *unstructured.Unstructured, entry space.InventoryEntry) bool {
	return p.ownership.covers(live) || entry.Namespace != "" && live.GetUID() == entry.UID
}

// annotateLive sets annotations on an object that is not applied any more.
func (p *memberPass) annotateLive(ctx context.Context, live *unstructured.Unstructured, annotations map[string]string) error {
	edited := live.DeepCopy()
	if annotate(edited, annotations); maps.Equal(edited.GetAnnotations(), live.GetAnnotations()) {
		return nil
	}
	if err := p.client.Patch(ctx, edited, kube.LockedPatch(live)); err != nil {
		return fmt.Errorf("annotate %s: %w", space.Object{Unstructured: live}.ID(), err)
	}
	return nil
}

// digest covers what was asked for and what the server made of it. Comparing
// the two directly would not do, since servers default and normalize.
func (p *memberPass) digest(rendered space.Object, live *unstructured.Unstructured) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{p.annotationsFor(rendered, live), rendered.Object, content(live)}) // all came from JSON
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

// resolveKind returns the kind of id in the version given, or else the preferred one,
// and makes sure that it is watched.
func (p *memberPass) resolveKind(ctx context.Context, id space.ObjectID, version ...string) (schema.GroupVersionKind, error) {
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
	live := kube.Unstructured(gvk)
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}
