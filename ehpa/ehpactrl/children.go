package ehpactrl

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/ehpa"
	"github.com/settle/settle/internal/kube"
)

var errNotOwned = errors.New("is not this autoscaler's")

// child is a pointer to one of the three kinds that an autoscaler owns.
type child[T any] interface {
	*T
	client.Object
}

// reconcileChild makes a child match desired, or removes it if desired is nil.
func reconcileChild[T any, P child[T]](ctx context.Context, p *pass, desired P, merge func(stored, desired P) bool) (P, error) {
	stored, err := getChild[T, P](ctx, p, desired != nil)
	switch {
	case err != nil:
		return nil, err
	case desired != nil:
		return createOrUpdate(ctx, p, stored, desired, merge)
	case stored != nil:
		return nil, p.remove(ctx, stored)
	}
	return nil, nil
}

// getChild returns the autoscaler's child, or nil. Someone else's object of that
// name is an error only if the child is needed.
func getChild[T any, P child[T]](ctx context.Context, p *pass, needed bool) (P, error) {
	obj, key := P(new(T)), client.ObjectKey{Namespace: p.e.Namespace, Name: ehpa.ChildName(p.e.Name)}
	err := p.client.Get(ctx, key, obj)
	if apierrors.IsNotFound(err) && needed {
		err = p.uncached.Get(ctx, key, obj) // the cache may not have seen us create it
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("get %s %s: %w", kindOf(obj), key.Name, err)
	case metav1.IsControlledBy(obj, p.e):
		return obj, nil
	case needed:
		return nil, fmt.Errorf("%s %s %w", kindOf(obj), key.Name, errNotOwned)
	}
	return nil, nil
}

// createOrUpdate creates a child, or updates it if merge finds a difference. The
// update carries the version whose owner was checked. If it fails, the child is
// returned as it still is.
func createOrUpdate[T any, P child[T]](ctx context.Context, p *pass, stored, desired P, merge func(stored, desired P) bool) (P, error) {
	if stored == nil {
		return desired, p.noteWrite("Created", "create", desired, p.client.Create(ctx, desired))
	}
	merged := stored.DeepCopyObject().(P)
	if !merge(merged, desired) {
		return stored, nil
	}
	if err := p.noteWrite("Updated", "update", merged, p.client.Update(ctx, merged)); err != nil {
		return stored, err
	}
	return merged, nil
}

func (p *pass) remove(ctx context.Context, obj client.Object) error {
	err := p.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return p.noteWrite("Deleted", "delete", obj, err)
}

// noteWrite turns the outcome of a write into an event or an error.
func (p *pass) noteWrite(done, verb string, obj client.Object, err error) error {
	kind := kindOf(obj)
	if err != nil {
		return fmt.Errorf("%s %s %s: %w", verb, kind, obj.GetName(), err)
	}
	kube.Event(p.recorder, p.e, corev1.EventTypeNormal, done+kind, done+" "+kind+" "+obj.GetName())
	return nil
}

// kindOf works where the client has left TypeMeta empty.
func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }
