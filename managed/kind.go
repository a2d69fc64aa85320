package managed

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle"
)

// Kind says what the objects of one custom resource stand for. Test one in a
// [Sandbox].
type Kind[T Object] struct {
	// Ensure calls [Group.Ensure] for each resource that obj should have, and
	// returns the first error. What it no longer ensures is destroyed. It may set
	// fields of its own in obj's status. It wraps [settle.ErrInvalid] to reject a
	// spec, and [settle.ErrPending] to wait for something and be called again.
	//
	// It is required. It runs at every check, and never for an object that is
	// being deleted. Under an approval policy it runs twice if there are changes, first
	// only to plan them, when a new resource's attributes are not known. Any object's
	// spec can ask for such a policy, so read those only if [Group.Planning] is false.
	Ensure func(ctx context.Context, obj T, g *Group) error
	// Setups returns those setups that have more than a requirement, such as a
	// configuration or a linked provider. Records hold none of that, so resources
	// are destroyed with these. It is required if Ensure uses such a setup.
	Setups func(ctx context.Context, obj T, secrets *Secrets) ([]settle.Setup, error)
	// Gate sees each change before it is made, and its error refuses it.
	Gate func(ctx context.Context, obj T, plan settle.PlanResult) error
	// ApprovalPolicy says which plans of any object wait for a person. An object's spec
	// can ask for a stricter one. By default none waits.
	ApprovalPolicy ApprovalPolicy
	// AllowReference is asked whenever obj refers to an object outside its namespace, and
	// its error refuses that. By default all such references are refused. A cluster-scoped
	// object is outside every namespace.
	AllowReference func(ctx context.Context, obj T, target Object) error
}

func (k Kind[T]) validate() error {
	if k.Ensure == nil {
		return errors.New("a Kind needs an Ensure function")
	}
	_, err := strictest(k.ApprovalPolicy)
	return err
}

func (k Kind[T]) newGroup(secrets *Secrets) *Group {
	return &Group{Secrets: secrets, hasSetups: k.Setups != nil, ensured: sets.New[string](), details: map[string]settle.Value{}}
}

// ensure runs Ensure on g, with group behind it. It fails if g refused a call, even
// if Ensure ignored that, so that the refused resource is not pruned.
func (k Kind[T]) ensure(ctx context.Context, obj T, g *Group, group *settle.Group) (err error) {
	defer recoverInto(ctx, &err, "Ensure")
	g.group, g.answers = group, answersOf(obj)
	err = k.Ensure(ctx, obj, g)
	g.mu.Lock()
	defer g.mu.Unlock()
	return cmp.Or(err, g.refusal)
}

func (k Kind[T]) setups(ctx context.Context, obj T, secrets *Secrets) (_ []settle.Setup, err error) {
	if k.Setups == nil {
		return nil, nil
	}
	defer recoverInto(ctx, &err, "Setups")
	setups, err := k.Setups(ctx, obj, secrets)
	if err != nil {
		return nil, err
	}
	return setups, nil
}

// provideSetups gives group the Kind's setups, with which to destroy what it prunes.
func (k Kind[T]) provideSetups(ctx context.Context, obj T, secrets *Secrets, group *settle.Group) error {
	setups, err := k.setups(ctx, obj, secrets)
	if err != nil {
		return err
	}
	return group.Provide(ctx, setups...)
}

func (k Kind[T]) gate(ctx context.Context, obj T, plan settle.PlanResult) (err error) {
	if k.Gate == nil {
		return nil
	}
	defer recoverInto(ctx, &err, "Gate")
	return k.Gate(ctx, obj, plan)
}

// allowReference returns AllowReference for one object, or nil.
func (k Kind[T]) allowReference(obj T) func(context.Context, Object) error {
	if k.AllowReference == nil {
		return nil
	}
	return func(ctx context.Context, target Object) error { return k.AllowReference(ctx, obj, target) }
}
