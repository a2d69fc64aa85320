package settletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/tree"
)

// Type is a resource type. Every type also has a computed attribute "id", can
// be imported by it, and is a data source that takes it.
type Type struct {
	Name string
	// Arguments are the attributes that can be set. Each takes any value.
	Arguments []string
	// Computed are attributes that get a new, unique string at each create.
	Computed []string
	// Sensitive are those of the above that the schema marks as such.
	Sensitive []string
	// ForceNew are the arguments that cannot be changed in place.
	ForceNew []string
	// IDFrom is the argument that is an object's ID, so that a second create
	// with the same value fails. By default an ID is assigned.
	IDFrom string
}

// Op is a kind of call.
type Op string

// The calls that reach an object.
const (
	Create Op = "create"
	Read   Op = "read"
	Update Op = "update"
	Delete Op = "delete"
)

// Call is one call. The ID of a create is the one that it is about to use.
type Call struct {
	Op       Op
	Type, ID string
}

// A call that fails with one of these takes effect all the same.
var (
	// ErrLostReply leaves settle without an answer, as a crash would.
	ErrLostReply = errors.New("the reply was lost")
	// ErrHalfway reports a failure beside the new state, so a create is tainted.
	ErrHalfway = errors.New("the call failed halfway")
)

// Provider holds the objects. It is safe for concurrent use.
type Provider struct {
	version string
	types   map[string]Type

	mu      sync.Mutex
	objects map[Call]map[string]any // by Type and ID
	serial  int
	calls   []Call
	hooks   []func(context.Context, Call) error
}

// providers keeps a store from taking two Providers for one.
var providers atomic.Int64

// NewProvider returns a provider of types, with no objects.
func NewProvider(types ...Type) *Provider {
	p := &Provider{
		version: fmt.Sprintf("0.0.%d", providers.Add(1)),
		types:   map[string]Type{}, objects: map[Call]map[string]any{},
	}
	for _, t := range types {
		p.types[t.Name] = t
	}
	return p
}

// Setup returns the setup that links p. It takes no configuration.
func (p *Provider) Setup() settle.Setup {
	return settle.Setup{
		Requirement: settle.ProviderRequirement{Source: "settle.test/settle/memory", Version: p.version},
		ProtoV6:     func() tfprotov6.ProviderServer { return newServer(p) },
	}
}

// IDs returns the IDs of a type's objects, in order.
func (p *Provider) IDs(resourceType string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ids []string
	for key := range p.objects {
		if key.Type == resourceType {
			ids = append(ids, key.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// Object returns a copy of an object's attributes, with numbers as json.Number,
// or nil if there is no such object.
func (p *Provider) Object(resourceType, id string) map[string]any {
	p.mu.Lock()
	defer p.mu.Unlock()
	object, found := p.objects[Call{Type: resourceType, ID: id}]
	if !found {
		return nil
	}
	return tree.Reveal(object).(map[string]any)
}

// Set changes some of an object's attributes from outside, and creates the
// object if need be.
func (p *Provider) Set(resourceType, id string, attributes map[string]any) error {
	t, found := p.types[resourceType]
	if !found {
		return fmt.Errorf("there is no type %q", resourceType)
	}
	copied, err := tree.From(attributes, func(v any) (any, error) { return v, nil })
	if err != nil {
		return err
	}
	changes, _ := copied.(map[string]any)
	for name, v := range changes {
		if _, isText := v.(string); !slices.Contains(t.Arguments, name) && (!isText || !slices.Contains(t.Computed, name)) {
			return fmt.Errorf("%s has no argument, and no computed string, named %q", resourceType, name)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := Call{Type: resourceType, ID: id}
	object := map[string]any{"id": id}
	maps.Copy(object, p.objects[key])
	maps.Copy(object, changes)
	p.objects[key] = object
	return nil
}

// Remove deletes an object from outside.
func (p *Provider) Remove(resourceType, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.objects, Call{Type: resourceType, ID: id})
}

// Changes returns every create, update and delete that took effect, in order.
func (p *Provider) Changes() []Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// Intercept runs hook before every call from now on, after any earlier hooks. It
// may block, and should then return when ctx ends. Its error fails the call.
func (p *Provider) Intercept(hook func(ctx context.Context, call Call) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(p.hooks, hook)
}

// FailNext fails the next call of a kind with err.
func (p *Provider) FailNext(op Op, err error) {
	var used atomic.Bool
	p.Intercept(func(_ context.Context, call Call) error {
		if call.Op == op && used.CompareAndSwap(false, true) {
			return err
		}
		return nil
	})
}

// Delay makes every call of a kind take d longer.
func (p *Provider) Delay(op Op, d time.Duration) {
	p.Intercept(func(ctx context.Context, call Call) error {
		if call.Op != op {
			return nil
		}
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// perform makes a call. object is what a create or an update is to store, and
// result is nil if the call had no effect or leaves no object.
func (p *Provider) perform(ctx context.Context, call Call, object map[string]any) (result map[string]any, err error) {
	p.mu.Lock()
	hooks := p.hooks
	p.mu.Unlock()
	for _, hook := range hooks {
		if err = hook(ctx, call); err != nil {
			break
		}
	}
	if err != nil && !errors.Is(err, ErrLostReply) && !errors.Is(err, ErrHalfway) {
		return nil, err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	key := Call{Type: call.Type, ID: call.ID}
	stored, exists := p.objects[key]
	switch {
	case call.Op == Read:
		return stored, err
	case call.Op == Create && exists:
		return nil, fmt.Errorf("%s %q already exists", call.Type, call.ID)
	case call.Op == Update && !exists:
		return nil, fmt.Errorf("%s %q does not exist", call.Type, call.ID)
	case call.Op == Delete:
		delete(p.objects, key)
	default:
		p.objects[key] = object
	}
	p.calls = append(p.calls, call)
	return object, err
}

// fill decides what a create's plan left unknown.
func (p *Provider) fill(t Type, object map[string]any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.serial++
	for _, name := range t.Computed {
		object[name] = fmt.Sprintf("%s-%06d", name, p.serial)
	}
	object["id"] = fmt.Sprintf("%s-%d", t.Name, p.serial)
	if id := object[t.IDFrom]; id != nil {
		object["id"] = fmt.Sprint(id)
	}
}
