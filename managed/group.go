package managed

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
)

// Group is one pass over an object's resources. Like the [settle.Group] behind
// it, it is valid only inside Ensure, where several goroutines may use it. A
// test gets one from a [Sandbox].
type Group struct {
	// Secrets reads the object's sensitive parameters.
	Secrets *Secrets

	// group is not exposed, since the status would miss what was ensured there.
	group     *settle.Group
	hasSetups bool
	answers   answers
	seats     *seats

	mu sync.Mutex
	// ensured has the keys of the resources that were asked for.
	ensured sets.Set[string]
	details map[string]settle.Value
	// refusal is the error of the first call that never reached group.
	refusal error
}

// Ensure is [settle.Group.Ensure]. The resource appears in the object's status.
func (g *Group) Ensure(ctx context.Context, resource settle.Resource, setup settle.Setup) (settle.Attributes, error) {
	attributes, err := g.EnsureAll(ctx, setup, resource)
	return attributes[0], err
}

// EnsureAll is [settle.Group.EnsureAll]. The resources appear in the object's status.
func (g *Group) EnsureAll(ctx context.Context, setup settle.Setup, resources ...settle.Resource) ([]settle.Attributes, error) {
	attributes, amended := make([]settle.Attributes, len(resources)), make([]settle.Resource, len(resources))
	if !g.hasSetups && !setup.FitsInRecord() && len(resources) > 0 {
		return attributes, g.refuse(errs.Invalidf("%q could never be destroyed: its setup has more than a requirement, so the Kind needs a Setups function that returns it", resources[0].Key))
	}
	g.mu.Lock()
	for i, resource := range resources {
		amended[i] = g.answers.amend(resource)
		g.ensured.Insert(resource.Key)
	}
	g.mu.Unlock()
	err := g.onAccount(ctx, setup, func() (err error) {
		attributes, err = g.group.EnsureAll(ctx, setup, amended...)
		return err
	})
	return attributes, err
}

// Read is [settle.Group.Read].
func (g *Group) Read(ctx context.Context, source settle.DataSource, setup settle.Setup) (attributes settle.Attributes, _ error) {
	err := g.onAccount(ctx, setup, func() (err error) {
		attributes, err = g.group.Read(ctx, source, setup)
		return err
	})
	return attributes, err
}

// Open is [settle.Group.Open]. Its values cannot be published. Since Ensure never runs for an
// object that is being deleted, a provider's credentials are better drawn by
// [settle.OpenForLogin], in a setup that the Kind's Setups returns too.
func (g *Group) Open(ctx context.Context, resource settle.EphemeralResource, setup settle.Setup) (attributes settle.Attributes, _ error) {
	err := g.onAccount(ctx, setup, func() (err error) {
		attributes, err = g.group.Open(ctx, resource, setup)
		return err
	})
	return attributes, err
}

// onAccount makes a call that reaches setup's provider, unless that has its share of the
// workers already.
func (g *Group) onAccount(ctx context.Context, setup settle.Setup, call func() error) error {
	release, err := g.seats.take(ctx, setup)
	if err != nil {
		return g.refuse(err)
	}
	defer release()
	return call()
}

// refuse fails the pass with err, even if Ensure goes on.
func (g *Group) refuse(err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refusal = cmp.Or(g.refusal, err)
	return err
}

// Orphan is [settle.Group.Orphan].
func (g *Group) Orphan(ctx context.Context, key string) error { return g.group.Orphan(ctx, key) }

// Planning is [settle.Group.Planning]. It can be true under observeOnly, under an approval
// policy, and in [PlanFleet].
func (g *Group) Planning() bool { return g.group.Planning() }

// Use reads the managed object that ref names into target, which is a pointer to one of
// its type. Until that is Ready, the error matches [settle.ErrPending] and says what is
// waited for. The object is reconciled again whenever the target changes, and the target
// is not destroyed until the object has gone, or has completed a pass without it.
//
// The manager needs to get, list, watch and patch the target's kind.
func (g *Group) Use(ctx context.Context, ref Reference, target Object) error {
	_, err := g.Secrets.Connection(ctx, ref, target)
	return err
}

// Publish sets one connection detail to a string, a number, a bool, or a
// [settle.Value] that is one. They are written together, after a complete pass.
func (g *Group) Publish(key string, value any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.details[key] = settle.Sensitive(value)
}

// results returns copies, since a stray goroutine may still hold g.
func (g *Group) results() (ensured sets.Set[string], details map[string]settle.Value) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ensured.Clone(), maps.Clone(g.details)
}
