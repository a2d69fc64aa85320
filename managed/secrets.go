package managed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/tree"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// Secrets reads sensitive parameters for one object. The object is reconciled
// again whenever a Secret that it has asked for appears, changes or goes.
type Secrets struct {
	// own is the object's namespace, and shared the controller's.
	own, shared string
	read        readSecret
	// absentIsUnknown is set in a validation.
	absentIsUnknown bool
	// use reads an object that is referred to.
	use func(ctx context.Context, ref Reference, target Object) error
	// nonEmpty refuses a blank value.
	nonEmpty bool
}

type readSecret func(ctx context.Context, name types.NamespacedName, into *corev1.Secret) error

// newSecrets returns the Secrets of an object in a namespace, for a controller in home.
func newSecrets(read readSecret, namespace, home string, watch func(objectID), use func(context.Context, Reference, Object) error) *Secrets {
	return &Secrets{own: cmp.Or(namespace, home), shared: home, use: use, read: func(ctx context.Context, name types.NamespacedName, into *corev1.Secret) error {
		watch(objectID{secretKind, name}) // before the read, so that no change falls between them
		return read(ctx, name, into)
	}}
}

// NonEmpty returns Secrets that refuse a value which is empty or only white space, with
// [settle.ErrInvalid]. Ask for it where that would mean no password at all.
func (s *Secrets) NonEmpty() *Secrets {
	strict := *s
	strict.nonEmpty = true
	return &strict
}

// Value returns a value from the object's own namespace, marked as sensitive.
// For a cluster-scoped object, that is the controller's namespace. If there is
// no such value, the error matches [settle.ErrNotFound].
func (s *Secrets) Value(ctx context.Context, ref SecretKeyRef) (settle.Value, error) {
	values, err := s.values(ctx, types.NamespacedName{Namespace: s.own, Name: ref.Name}, nil, ref.Key)
	return values[ref.Key], err
}

// Shared is Value for keys of a Secret in the controller's namespace, which is
// the place for credentials: unlike the object's, it is still there while the
// object is being deleted. Never let a spec choose the name.
func (s *Secrets) Shared(ctx context.Context, name string, keys ...string) (map[string]settle.Value, error) {
	return s.values(ctx, types.NamespacedName{Namespace: s.shared, Name: name}, nil, keys...)
}

// Connection is [Group.Use], and then returns keys of the target's connection Secret, marked
// as sensitive. A Kind's Setups may call it too. While the object is being deleted, the
// target need not be Ready.
func (s *Secrets) Connection(ctx context.Context, ref Reference, target Object, keys ...string) (map[string]settle.Value, error) {
	if v := reflect.ValueOf(target); v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, errors.New("a reference needs a pointer to the object to read into")
	}
	if err := s.use(ctx, ref, target); err != nil || len(keys) == 0 {
		return nil, err
	}
	_, status := target.Managed()
	if status.ConnectionSecretName == "" {
		return nil, fmt.Errorf("the connection details of %q are %w: it publishes none", ref.Name, settle.ErrNotFound)
	}
	return s.values(ctx, types.NamespacedName{Namespace: cmp.Or(target.GetNamespace(), s.shared), Name: status.ConnectionSecretName}, target, keys...)
}

// values reads a Secret, which owner must control unless that is nil.
func (s *Secrets) values(ctx context.Context, name types.NamespacedName, owner Object, keys ...string) (map[string]settle.Value, error) {
	secret, err := s.get(ctx, name)
	switch {
	case apierrors.IsNotFound(err) && s.absentIsUnknown:
		return unknownSecret(keys), nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the Secret %s is %w", name, settle.ErrNotFound)
	case err != nil:
		return nil, err
	case secret.Type == recordType:
		return nil, errs.Invalidf("the Secret %s is a record, and may not be read", name)
	case owner != nil && !metav1.IsControlledBy(secret, owner):
		return nil, fmt.Errorf("the connection details of %q are %w: the Secret %s is not its own", owner.GetName(), settle.ErrNotFound, name)
	}
	values := make(map[string]settle.Value, len(keys))
	for _, key := range keys {
		data, ok := secret.Data[key]
		if !ok {
			return nil, fmt.Errorf("the key %q is %w in the Secret %s", key, settle.ErrNotFound, name)
		}
		if !utf8.Valid(data) {
			return nil, errs.Invalidf("the value of %q in the Secret %s is not UTF-8 text", key, name)
		}
		if s.nonEmpty && len(bytes.TrimSpace(data)) == 0 {
			return nil, errs.Invalidf("the value of %q in the Secret %s is empty", key, name)
		}
		values[key] = settle.Sensitive(string(data))
	}
	return values, nil
}

// get refuses a name that could reach past its namespace.
func (s *Secrets) get(ctx context.Context, name types.NamespacedName) (*corev1.Secret, error) {
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 {
		return nil, errs.Invalidf("%q is not the name of a Secret in the namespace %s", name.Name, name.Namespace)
	}
	secret := &corev1.Secret{}
	return secret, s.read(ctx, name, secret)
}

// unknownSecret returns what stands for keys of a Secret in a validation.
func unknownSecret(keys []string) map[string]settle.Value {
	values := make(map[string]settle.Value, len(keys))
	for _, key := range keys {
		values[key] = settle.Sensitive(tree.Unknown{})
	}
	return values
}
