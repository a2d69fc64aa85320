package settletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/tree"
)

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

// Provider holds the objects. It is safe for concurrent use.
//
// Its methods panic if they are given a type that it lacks. Otherwise a check that
// nothing is left would pass on a misspelling.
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

// NewProvider returns a provider of types, with no objects. It panics if a type
// is declared twice, or refers to an attribute that it lacks.
func NewProvider(types ...Type) *Provider {
	p := &Provider{
		version: fmt.Sprintf("0.0.%d", providers.Add(1)),
		types:   map[string]Type{}, objects: map[Call]map[string]any{},
	}
	for _, t := range types {
		if err := t.check(); err != nil {
			panic(fmt.Sprintf("settletest: type %q: %v", t.Name, err))
		}
		if _, twice := p.types[t.Name]; twice {
			panic(fmt.Sprintf("settletest: type %q is declared twice", t.Name))
		}
		p.types[t.Name] = t
	}
	return p
}

func (p *Provider) mustHave(resourceType string) Type {
	t, found := p.types[resourceType]
	if !found {
		panic(fmt.Sprintf("settletest: there is no type %q, only %q", resourceType, slices.Sorted(maps.Keys(p.types))))
	}
	return t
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
	p.mustHave(resourceType)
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
	p.mustHave(resourceType)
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
	t := p.mustHave(resourceType)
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
	p.mustHave(resourceType)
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
