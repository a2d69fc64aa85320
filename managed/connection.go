package managed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
)

// WriteConnection makes the connection Secret hold what Ensure gave to
// [Group.Publish]. It does nothing unless Converge left every resource as the
// spec has it, and never touches a Secret that the object does not own.
func (p *Pass[T]) WriteConnection(ctx context.Context) error {
	if !p.converged {
		return nil
	}
	data, err := connectionData(p.details)
	if err != nil {
		return err
	}
	var name string
	if len(data) > 0 {
		name = cmp.Or(p.spec.ConnectionSecretName, p.name.Name+"-connection")
		if err := p.putConnection(ctx, name, data); err != nil {
			return fmt.Errorf("publish the connection details: %w", err)
		}
	}
	if old := p.status.ConnectionSecretName; old != "" && old != name {
		if err := p.deleteConnection(ctx, old); err != nil {
			return fmt.Errorf("delete the former connection Secret: %w", err)
		}
	}
	p.status.ConnectionSecretName = name
	return nil
}

func connectionData(details map[string]settle.Value) (map[string][]byte, error) {
	data := make(map[string][]byte, len(details))
	for _, key := range slices.Sorted(maps.Keys(details)) {
		if len(validation.IsConfigMapKey(key)) > 0 {
			return nil, invalid("the connection detail %q needs a name of letters, digits, '-', '_' and '.'", key)
		}
		text, err := details[key].Text()
		if err != nil {
			return nil, invalid("the connection detail %q: %w", key, err)
		}
		data[key] = []byte(text)
	}
	return data, nil
}

func (p *Pass[T]) putConnection(ctx context.Context, name string, data map[string][]byte) error {
	key := types.NamespacedName{Namespace: p.secrets.own, Name: name}
	secret, err := p.secrets.get(ctx, key)
	switch {
	case apierrors.IsNotFound(err):
		owner := metav1.NewControllerRef(p.obj, p.r.gvk)
		owner.BlockOwnerDeletion = nil // it would take another permission
		secret.ObjectMeta = metav1.ObjectMeta{Namespace: key.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*owner}}
		secret.Data = data
		return p.r.client.Create(ctx, secret)
	case err != nil:
		return err
	case !metav1.IsControlledBy(secret, p.obj):
		return fmt.Errorf("%w: the Secret %s is not this object's: delete it, or set another connectionSecretName", settle.ErrExists, key)
	case maps.EqualFunc(secret.Data, data, bytes.Equal):
		return nil
	}
	secret.Data = data
	return p.r.client.Update(ctx, secret)
}

func (p *Pass[T]) deleteConnection(ctx context.Context, name string) error {
	secret, err := p.secrets.get(ctx, types.NamespacedName{Namespace: p.secrets.own, Name: name})
	if err == nil && metav1.IsControlledBy(secret, p.obj) {
		err = p.r.client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
	return client.IgnoreNotFound(err)
}
