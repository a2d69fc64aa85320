package managed

import (
	"context"
	"maps"
	"sync"

	"github.com/settle/settle"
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

	mu sync.Mutex
	// ensured has the result of each call of Ensure, by key.
	ensured map[string]error
	details map[string]settle.Value
	// refusal is the error of a call that never reached group.
	refusal error
}

// Ensure is [settle.Group.Ensure]. The resource appears in the object's status.
func (g *Group) Ensure(ctx context.Context, resource settle.Resource, setup settle.Setup) (settle.Attributes, error) {
	if !g.hasSetups && !isPlain(setup) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.refusal = invalid("%q could never be destroyed: its setup has more than a requirement, so the Kind needs a Setups function that returns it", resource.Key)
		return settle.Attributes{}, g.refusal
	}
	attributes, err := g.group.Ensure(ctx, resource, setup)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ensured[resource.Key] = err
	return attributes, err
}

// isPlain reports whether a record is enough to rebuild the setup.
func isPlain(s settle.Setup) bool {
	return len(s.Configuration) == 0 && len(s.Env) == 0 && s.Path == "" && s.ProtoV5 == nil && s.ProtoV6 == nil
}

// Read is [settle.Group.Read].
func (g *Group) Read(ctx context.Context, source settle.DataSource, setup settle.Setup) (settle.Attributes, error) {
	return g.group.Read(ctx, source, setup)
}

// Orphan is [settle.Group.Orphan].
func (g *Group) Orphan(ctx context.Context, key string) error { return g.group.Orphan(ctx, key) }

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
