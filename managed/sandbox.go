package managed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle"
)

// Sandbox runs a Kind's Ensure, Setups and Gate with no API server, for unit
// tests. It leaves out what the reconciler adds to them: conditions, retries, and
// the policies of a spec. Under an approval policy, Ensure runs as it would if each plan
// were approved at once. Its fields may be changed between calls.
type Sandbox[T Object] struct {
	// Kind is required.
	Kind Kind[T]
	// Store is required. [settle.WithProviderOverride] gives it a provider of
	// package settletest in the place of each real one.
	Store *settle.WorkspaceStore
	// Secrets are those in the object's namespace, and SharedSecrets those in the
	// controller's, by name and then by key.
	Secrets, SharedSecrets map[string]map[string]string
	// Objects are those that can be referred to, and count as Ready. The connection details
	// of each are under the name that its status has, in Secrets or, if it has no namespace, in
	// SharedSecrets.
	Objects []Object
}

// Converge makes one pass over obj, and returns what its connection Secret would
// hold. Objects are told apart by namespace and name.
func (s Sandbox[T]) Converge(ctx context.Context, obj T) (connection map[string]string, _ error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	approver, err := newApprover(s.Kind.ApprovalPolicy, obj)
	if err != nil {
		return nil, err
	}
	var approveAll settle.WorkspaceOption
	if approver.policy != ApprovalNever {
		approveAll = settle.WithGroupGate(func(context.Context, settle.GroupPlan) error { return nil })
	}
	var g *Group
	_, err = s.Store.Converge(ctx, s.key(obj), func(group *settle.Group) error {
		g = s.Kind.newGroup(s.secrets(obj))
		if err := s.Kind.ensure(ctx, obj, g, group); err != nil {
			return err
		}
		return s.Kind.provideSetups(ctx, obj, s.secrets(obj), group)
	}, s.gate(obj), approveAll)
	if err != nil {
		return nil, err
	}
	_, details := g.results()
	data, err := connectionData(details)
	if err != nil {
		return nil, err
	}
	connection = make(map[string]string, len(data))
	for key, value := range data {
		connection[key] = string(value)
	}
	return connection, nil
}

// Destroy destroys obj's resources, as its deletion would.
func (s Sandbox[T]) Destroy(ctx context.Context, obj T) error {
	if err := s.validate(); err != nil {
		return err
	}
	setups, err := s.Kind.setups(ctx, obj, s.secrets(obj))
	if err == nil {
		_, err = s.Store.DestroyGroup(ctx, s.key(obj), setups, s.gate(obj))
	}
	return err
}

// Validate is [settle.WorkspaceStore.ValidateGroup] for the Kind's Ensure and Setups, and
// checks the connection details too. It suits CI: give the Store the real providers, which
// are never configured. A Secret that the sandbox lacks has unknown values.
func (s Sandbox[T]) Validate(ctx context.Context, obj T) ([]settle.Outcome, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	secrets := s.secrets(obj)
	secrets.absentIsUnknown = true
	g := s.Kind.newGroup(secrets)
	return s.Store.ValidateGroup(ctx, s.key(obj), func(group *settle.Group) error {
		err := s.Kind.ensure(ctx, obj, g, group)
		_, details := g.results()
		return errors.Join(err, s.Kind.provideSetups(ctx, obj, secrets, group), validateDetails(details))
	})
}

// validateDetails returns all that is wrong with connection details, which may be unknown.
func validateDetails(details map[string]settle.Value) error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(details)) {
		value := details[key]
		if !value.IsKnown() && !value.IsEphemeral() {
			value = settle.Sensitive("")
		}
		_, err := connectionData(map[string]settle.Value{key: value})
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (s Sandbox[T]) validate() error {
	if s.Store == nil {
		return errors.New("a Sandbox needs a Store")
	}
	return s.Kind.validate()
}

func (Sandbox[T]) key(obj T) string { return "sandbox/" + obj.GetNamespace() + "/" + obj.GetName() }

func (s Sandbox[T]) gate(obj T) settle.WorkspaceOption {
	return settle.WithGate(func(ctx context.Context, plan settle.PlanResult) error { return s.Kind.gate(ctx, obj, plan) })
}

func (s Sandbox[T]) secrets(obj T) *Secrets {
	const shared = "(controller)"
	use := func(ctx context.Context, ref Reference, target Object) error { return s.use(ctx, obj, ref, target) }
	return &Secrets{own: obj.GetNamespace(), shared: shared, use: use, read: func(_ context.Context, name types.NamespacedName, into *corev1.Secret) error {
		values, ok := s.Secrets[name.Name]
		if name.Namespace == shared {
			values, ok = s.SharedSecrets[name.Name]
		}
		if !ok {
			return apierrors.NewNotFound(corev1.Resource("secrets"), name.Name)
		}
		for _, owner := range s.Objects {
			if _, status := owner.Managed(); status.ConnectionSecretName == name.Name && cmp.Or(owner.GetNamespace(), shared) == name.Namespace {
				into.OwnerReferences = []metav1.OwnerReference{{UID: owner.GetUID(), Controller: new(true)}}
			}
		}
		into.Data = make(map[string][]byte, len(values))
		for key, value := range values {
			into.Data[key] = []byte(value)
		}
		return nil
	}}
}

// use copies one of Objects into target.
func (s Sandbox[T]) use(ctx context.Context, obj T, ref Reference, target Object) error {
	into := reflect.ValueOf(target).Elem()
	id := objectID{schema.GroupKind{Kind: into.Type().Name()}, types.NamespacedName{Namespace: cmp.Or(ref.Namespace, obj.GetNamespace()), Name: ref.Name}}
	i := slices.IndexFunc(s.Objects, func(o Object) bool {
		return reflect.TypeOf(o) == reflect.TypeOf(target) && o.GetName() == ref.Name && (o.GetNamespace() == id.name.Namespace || o.GetNamespace() == "")
	})
	if i < 0 {
		return &waitingError{id, "does not exist"}
	}
	if s.Objects[i].GetNamespace() != obj.GetNamespace() {
		if s.Kind.AllowReference == nil {
			return &outOfReachError{id, nil}
		} else if err := s.Kind.AllowReference(ctx, obj, s.Objects[i]); err != nil {
			return &outOfReachError{id, err}
		}
	}
	into.Set(reflect.ValueOf(s.Objects[i].DeepCopyObject()).Elem())
	return nil
}
