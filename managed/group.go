package managed

import (
	"context"
	"maps"
	"sync"

	"github.com/settle/settle"
)

// Group is a [settle.Group] for one object.
type Group struct {
	*settle.Group
	// Secrets reads the object's sensitive parameters.
	Secrets *Secrets

	mu sync.Mutex
	// ensured has the result of each call of Ensure, by key.
	ensured map[string]error
	details map[string]settle.Value
}

// Ensure is [settle.Group.Ensure]. The resource appears in the object's status.
func (g *Group) Ensure(ctx context.Context, resource settle.Resource, setup settle.Setup) (settle.Attributes, error) {
	attributes, err := g.Group.Ensure(ctx, resource, setup)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ensured[resource.Key] = err
	return attributes, err
}

// results returns copies, since a stray goroutine may still hold g.
func (g *Group) results() (ensured map[string]error, details map[string]settle.Value) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.ensured), maps.Clone(g.details)
}

// Publish sets one connection detail to a string, a number, a bool, or a
// [settle.Value] that is one. They are written together, after a complete pass.
func (g *Group) Publish(key string, value any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.details[key] = settle.Sensitive(value)
}
