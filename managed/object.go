package managed

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
)

// reread returns the object as it is now, or errOutdated if it has gone.
func (p *Pass[T]) reread(ctx context.Context) (metav1.Object, error) {
	now := &metav1.PartialObjectMetadata{}
	now.SetGroupVersionKind(p.r.gvk)
	err := p.r.client.Get(ctx, p.name, now)
	if apierrors.IsNotFound(err) || err == nil && now.UID != p.uid {
		return nil, errOutdated
	}
	return now, err
}

// patch changes the object's metadata, and keeps its unsaved status.
func (p *Pass[T]) patch(ctx context.Context, edit func(T)) error {
	next := p.stored.DeepCopyObject().(T)
	edit(next)
	err := p.r.client.Patch(ctx, next, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOutdated
	} else if err != nil {
		return err
	}
	for _, obj := range []T{p.obj, p.stored} {
		obj.SetResourceVersion(next.GetResourceVersion())
		obj.SetManagedFields(next.GetManagedFields())
		obj.SetFinalizers(slices.Clone(next.GetFinalizers()))
		obj.SetAnnotations(maps.Clone(next.GetAnnotations()))
	}
	return nil
}

// saveStatus compares the status alone, as it would be sent. Ensure may have
// filled in defaults elsewhere, which are no reason to write.
func (p *Pass[T]) saveStatus(ctx context.Context) error {
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.stored)
	if err != nil {
		return err
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.obj)
	if err != nil {
		return err
	}
	switch err := kube.UpdateStatus(ctx, p.r.client, p.obj, new(before["status"]), new(after["status"])); {
	case apierrors.IsConflict(err):
		return errOutdated
	case apierrors.IsNotFound(err):
		if _, err := p.reread(ctx); err != nil {
			return err
		}
		return fmt.Errorf("the CRD of %s has no status subresource", p.r.gvk.GroupKind())
	case err != nil:
		return err
	}
	p.stored = p.obj.DeepCopyObject().(T)
	p.spec, p.status = p.obj.Managed()
	return nil
}
