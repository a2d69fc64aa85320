package managed

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/kube"
)

// Reference names another managed object, for [Group.Use] and [Secrets.Connection].
// +kubebuilder:object:generate=true
type Reference struct {
	// Name is that of the object.
	Name string `json:"name"`
	// Namespace is by default that of the object which has the reference. Another is
	// refused unless the controller allows it.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// An objectID names an object of any kind.
type objectID struct {
	kind schema.GroupKind
	name types.NamespacedName
}

func idOf(kind schema.GroupKind, obj client.Object) objectID {
	return objectID{kind, client.ObjectKeyFromObject(obj)}
}

// String returns KIND.GROUP/NAMESPACE/NAME, which parseObjectID reads.
func (id objectID) String() string { return id.kind.String() + "/" + id.name.String() }

func parseObjectID(text string) objectID {
	kind, rest, _ := strings.Cut(text, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return objectID{schema.ParseGroupKind(kind), types.NamespacedName{Namespace: namespace, Name: name}}
}

// describe names the object in a sentence.
func (id objectID) describe() string {
	return id.kind.Kind + " " + strings.TrimPrefix(id.name.String(), "/")
}

// argument names the object to kubectl.
func (id objectID) argument() string {
	argument := strings.ToLower(id.kind.String()) + "/" + id.name.Name
	if id.name.Namespace != "" {
		argument += " -n " + id.name.Namespace
	}
	return argument
}

// waitingError means that an object which is referred to cannot be used yet.
type waitingError struct {
	target objectID
	why    string
}

func (e *waitingError) Error() string {
	return fmt.Sprintf("waiting for the %s, which %s", e.target.describe(), e.why)
}

func (*waitingError) Unwrap() error { return settle.ErrPending }

// A resolver reads the objects that one object refers to, and writes nothing.
type resolver struct {
	client client.Client
	// namespace is that of the object which refers, and isDeleted says that it is being deleted.
	namespace string
	isDeleted bool
	// allow is the Kind's AllowReference, or nil.
	allow func(ctx context.Context, target Object) error
	// watch is called before an object is read.
	watch func(objectID)
}

func newResolver[T Object](c client.Client, kind Kind[T], obj T, watch func(objectID)) resolver {
	return resolver{client: c, namespace: obj.GetNamespace(), isDeleted: obj.GetDeletionTimestamp() != nil, allow: kind.allowReference(obj), watch: watch}
}

// read reads what ref names into target, if the object may reach that.
func (r resolver) read(ctx context.Context, ref Reference, target Object) (objectID, error) {
	id, err := r.identify(ref, target)
	if err != nil {
		return id, err
	}
	crosses := id.name.Namespace != r.namespace
	if crosses && r.allow == nil {
		return id, &outOfReachError{id, nil} // before the read, so that it does not tell what exists
	}
	r.watch(id)
	switch err := r.client.Get(ctx, id.name, target); {
	case apierrors.IsNotFound(err) && r.isDeleted:
		return id, fmt.Errorf("the %s is %w", id.describe(), settle.ErrNotFound)
	case apierrors.IsNotFound(err):
		return id, &waitingError{id, "does not exist"}
	case err != nil || !crosses:
		return id, err
	}
	if err := r.allow(ctx, target); err != nil {
		reflect.ValueOf(target).Elem().SetZero() // in case the error is ignored
		return id, &outOfReachError{id, err}
	}
	return id, nil
}

// use is read, for a caller that will not hold the target.
func (r resolver) use(ctx context.Context, ref Reference, target Object) error {
	id, err := r.read(ctx, ref, target)
	if err != nil || r.isDeleted {
		return err
	}
	return checkUsable(id, target, true)
}

// outOfReachError refuses a reference across namespaces. cause is the Kind's reason, if
// it has given one.
type outOfReachError struct {
	target objectID
	cause  error
}

func (e *outOfReachError) Error() string {
	text := fmt.Sprintf("the %s is outside this object's namespace, and the controller does not allow the reference", e.target.describe())
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

func (*outOfReachError) Unwrap() error { return settle.ErrInvalid }

func (r resolver) identify(ref Reference, target Object) (id objectID, _ error) {
	gvk, err := r.client.GroupVersionKindFor(target)
	if err != nil {
		return id, fmt.Errorf("add %T to the manager's scheme: %w", target, err)
	}
	namespaced, err := r.client.IsObjectNamespaced(target)
	if err != nil {
		return id, err
	}
	id = objectID{gvk.GroupKind(), types.NamespacedName{Name: ref.Name, Namespace: ref.Namespace}}
	if namespaced {
		id.name.Namespace = cmp.Or(ref.Namespace, r.namespace)
	}
	switch {
	case len(validation.IsDNS1123Subdomain(ref.Name)) > 0:
		return id, errs.Invalidf("%q is not the name of a %s", ref.Name, gvk.Kind)
	case !namespaced && ref.Namespace != "":
		return id, errs.Invalidf("a %s has no namespace, so the reference to %q must name none", gvk.Kind, ref.Name)
	case namespaced && len(validation.IsDNS1123Label(id.name.Namespace)) > 0:
		return id, errs.Invalidf("the reference to the %s %q needs the name of a namespace, and has %q", gvk.Kind, ref.Name, id.name.Namespace)
	}
	return id, nil
}

// checkUsable returns an error unless target's status can be relied on. One that is being
// deleted still serves an object that holds it, since it waits for that one to go.
func checkUsable(id objectID, target Object, held bool) error {
	_, status := target.Managed()
	switch deleting := target.GetDeletionTimestamp() != nil; {
	case deleting && held && meta.IsStatusConditionTrue(status.Conditions, ConditionReady):
		return nil
	case deleting:
		return &waitingError{id, "is being deleted"}
	case conditionHolds(target, ConditionReady):
		return nil
	}
	if synced := kube.CurrentCondition(status.Conditions, target, ConditionSynced); synced != nil {
		return &waitingError{id, "is not Ready: " + synced.Reason}
	}
	return &waitingError{id, "is not Ready"}
}
