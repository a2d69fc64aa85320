package managed

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
)

// An object is the custom resource during one pass, and the only way in which that
// pass writes to it. Its writes fail with errOutdated if someone else has written.
type object[T Object] struct {
	client client.Client
	fence  fence
	// current is what the steps read and change, and stored is what the API server has.
	current, stored T
	// isBehind means that current lacks a patch of the metadata.
	isBehind bool
}

func newObject[T Object](c client.Client, gvk schema.GroupVersionKind, obj T) *object[T] {
	return &object[T]{client: c, fence: newFence(c, gvk, obj), current: obj, stored: obj.DeepCopyObject().(T)}
}

// patch changes the object's metadata, and keeps its unsaved status. It makes no request
// if edit changes nothing.
func (o *object[T]) patch(ctx context.Context, edit func(T)) error {
	defer o.catchUp()
	return o.patchStored(ctx, edit)
}

// patchStored is patch while Ensure is running, whose goroutines may be reading current.
// catchUp must follow.
func (o *object[T]) patchStored(ctx context.Context, edit func(T)) error {
	next := o.stored.DeepCopyObject().(T)
	edit(next)
	if maps.Equal(next.GetLabels(), o.stored.GetLabels()) && maps.Equal(next.GetAnnotations(), o.stored.GetAnnotations()) &&
		slices.Equal(next.GetFinalizers(), o.stored.GetFinalizers()) {
		return nil
	}
	if err := patchMetadata(ctx, o.client, o.stored, next); err != nil {
		return err
	}
	copyMetadata(next, o.stored)
	o.isBehind = true
	return nil
}

// catchUp gives current the metadata that has been patched.
func (o *object[T]) catchUp() {
	if o.isBehind {
		copyMetadata(o.stored, o.current)
		o.isBehind = false
	}
}

// patchMetadata turns was into next, unless someone else has written since was was read.
func patchMetadata(ctx context.Context, c client.Writer, was, next client.Object) error {
	err := c.Patch(ctx, next, kube.LockedPatch(was))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOutdated
	}
	return err
}

func copyMetadata(from, to client.Object) {
	to.SetResourceVersion(from.GetResourceVersion())
	to.SetManagedFields(from.GetManagedFields())
	to.SetFinalizers(slices.Clone(from.GetFinalizers()))
	to.SetAnnotations(maps.Clone(from.GetAnnotations()))
	to.SetLabels(maps.Clone(from.GetLabels()))
}

// checkpoint returns a function that undoes whatever is done to current from now on.
func (o *object[T]) checkpoint() (undo func()) {
	before := o.current.DeepCopyObject()
	return func() { reflect.ValueOf(o.current).Elem().Set(reflect.ValueOf(before).Elem()) }
}

// checkUntouched returns errOutdated if anyone else has written to the object at all.
func (o *object[T]) checkUntouched(ctx context.Context) error {
	now, err := o.fence.reread(ctx)
	if err == nil && now.GetResourceVersion() != o.stored.GetResourceVersion() {
		return errOutdated
	}
	return err
}

// saveStatus writes the status if it has changed. It compares the status alone, as
// it would be sent: Ensure may have filled in defaults elsewhere, which are no
// reason to write.
func (o *object[T]) saveStatus(ctx context.Context) error {
	o.catchUp()
	before, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.stored)
	if err != nil {
		return err
	}
	after, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.current)
	if err != nil {
		return err
	}
	switch err := kube.UpdateStatus(ctx, o.client, o.current, new(before["status"]), new(after["status"])); {
	case apierrors.IsConflict(err):
		return errOutdated
	case apierrors.IsNotFound(err):
		if _, err := o.fence.reread(ctx); err != nil {
			return err
		}
		return fmt.Errorf("the CRD of %s has no status subresource", o.fence.gvk.GroupKind())
	case err != nil:
		return err
	}
	o.stored = o.current.DeepCopyObject().(T)
	return nil
}
