package managed

import (
	"cmp"
	"context"
	"errors"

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
	// being deleted.
	Ensure func(ctx context.Context, obj T, g *Group) error
	// Setups returns those setups that have more than a requirement, such as a
	// configuration or a linked provider. Records hold none of that, so resources
	// are destroyed with these. It is required if Ensure uses such a setup.
	Setups func(ctx context.Context, obj T, secrets *Secrets) ([]settle.Setup, error)
	// Gate sees each change before it is made, and its error refuses it.
	Gate func(ctx context.Context, obj T, plan settle.PlanResult) error
}

func (k Kind[T]) validate() error {
	if k.Ensure == nil {
		return errors.New("a Kind needs an Ensure function")
	}
	return nil
}

func (k Kind[T]) newGroup(secrets *Secrets) *Group {
	return &Group{Secrets: secrets, hasSetups: k.Setups != nil, ensured: map[string]error{}, details: map[string]settle.Value{}}
}

// ensure fails if any call of g did, so that nothing is pruned for that.
func (k Kind[T]) ensure(ctx context.Context, obj T, g *Group, group *settle.Group) error {
	g.group = group
	err := k.Ensure(ctx, obj, g)
	g.mu.Lock()
	defer g.mu.Unlock()
	return cmp.Or(err, g.refusal)
}

func (k Kind[T]) setups(ctx context.Context, obj T, secrets *Secrets) ([]settle.Setup, error) {
	if k.Setups == nil {
		return nil, nil
	}
	setups, err := k.Setups(ctx, obj, secrets)
	if err != nil {
		return nil, err
	}
	return setups, nil
}

func (k Kind[T]) gate(ctx context.Context, obj T, plan settle.PlanResult) error {
	if k.Gate == nil {
		return nil
	}
	return k.Gate(ctx, obj, plan)
}
