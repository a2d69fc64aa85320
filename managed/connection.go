package managed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
)

// connectionOfAnnotation names the object whose connection Secret this is. Unlike an owner
// reference, it survives a restore.
const connectionOfAnnotation = "settle.dev/connection-of"

// A connectionWriter keeps one object's connection Secret. It never touches a Secret
// that is neither the object's nor that of a predecessor which it takes over from.
type connectionWriter struct {
	client    client.Writer
	secrets   *Secrets
	owner     Object
	ownerKind schema.GroupVersionKind
	// beforeWrite may refuse a write.
	beforeWrite check
}

// write makes the Secret hold details, and names it in the owner's status. It
// deletes the former Secret if the name has changed, or if there are no details.
func (w connectionWriter) write(ctx context.Context, details map[string]settle.Value) error {
	spec, status := w.owner.Managed()
	data, err := connectionData(details)
	if err != nil {
		return err
	}
	var name string
	if len(data) > 0 {
		name = cmp.Or(spec.ConnectionSecretName, w.owner.GetName()+"-connection")
		if err := w.put(ctx, name, data); err != nil {
			return fmt.Errorf("publish the connection details: %w", err)
		}
	}
	if old := status.ConnectionSecretName; old != "" && old != name {
		if err := w.delete(ctx, old); err != nil {
			return fmt.Errorf("delete the former connection Secret: %w", err)
		}
	}
	status.ConnectionSecretName = name
	return nil
}

// connectionData turns what was published into the data of a Secret.
func connectionData(details map[string]settle.Value) (map[string][]byte, error) {
	data := make(map[string][]byte, len(details))
	for _, key := range slices.Sorted(maps.Keys(details)) {
		if len(validation.IsConfigMapKey(key)) > 0 {
			return nil, errs.Invalidf("the connection detail %q needs a name of letters, digits, '-', '_' and '.'", key)
		}
		text, err := details[key].Text()
		if err != nil {
			return nil, errs.Invalidf("the connection detail %q: %w", key, err)
		}
		data[key] = []byte(text)
	}
	return data, nil
}

func (w connectionWriter) put(ctx context.Context, name string, data map[string][]byte) error {
	key := types.NamespacedName{Namespace: w.secrets.own, Name: name}
	secret, err := w.secrets.get(ctx, key)
	isNew := apierrors.IsNotFound(err)
	switch {
	case isNew:
		secret.Namespace, secret.Name = key.Namespace, name
	case err != nil:
		return err
	case metav1.IsControlledBy(secret, w.owner):
		if maps.EqualFunc(secret.Data, data, bytes.Equal) {
			return nil
		}
	case !takesOver(w.owner) || !w.wasPredecessors(secret, data):
		return fmt.Errorf("%w: the Secret %s is not this object's. Set another connectionSecretName, or if nothing needs it: kubectl delete secret %s -n %s",
			settle.ErrExists, key, name, key.Namespace)
	}
	if err := w.beforeWrite(ctx); err != nil {
		return err
	}
	owner := metav1.NewControllerRef(w.owner, w.ownerKind)
	owner.BlockOwnerDeletion = nil // Setting it would take another permission.
	others := slices.DeleteFunc(secret.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner.UID || ptr.Deref(r.Controller, false) })
	secret.OwnerReferences, secret.Data = append(others, *owner), data
	secret.Annotations = withEntry(secret.Annotations, connectionOfAnnotation, w.ownerID().String())
	if isNew {
		return w.client.Create(ctx, secret)
	}
	return w.client.Update(ctx, secret)
}

// wasPredecessors reports whether secret was that of an earlier object of the owner's name.
// Whoever may annotate the owner could otherwise overwrite any Secret beside it. One from
// the first release has no annotation, and is known by its data.
func (w connectionWriter) wasPredecessors(secret *corev1.Secret, data map[string][]byte) bool {
	if former := metav1.GetControllerOf(secret); former != nil {
		return former.Name == w.owner.GetName() && schema.FromAPIVersionAndKind(former.APIVersion, former.Kind).GroupKind() == w.ownerKind.GroupKind()
	}
	return secret.Annotations[connectionOfAnnotation] == w.ownerID().String() || maps.EqualFunc(secret.Data, data, bytes.Equal)
}

func (w connectionWriter) ownerID() objectID {
	return idOf(w.ownerKind.GroupKind(), w.owner)
}

func (w connectionWriter) delete(ctx context.Context, name string) error {
	secret, err := w.secrets.get(ctx, types.NamespacedName{Namespace: w.secrets.own, Name: name})
	if err != nil || !metav1.IsControlledBy(secret, w.owner) {
		return client.IgnoreNotFound(err)
	}
	if err := w.beforeWrite(ctx); err != nil {
		return err
	}
	return client.IgnoreNotFound(w.client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID}))
}
