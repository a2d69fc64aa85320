package settle

import (
	"context"
	"errors"
	"slices"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/tree"
)

// EphemeralResource is something that a provider lends and settle never stores: a secret,
// a token, a tunnel. It is opened, renewed for as long as it is in use, and closed.
//
// Its attributes are ephemeral values. One may go into a write-only argument, the
// configuration of a [Setup] that has an Account, or the parameters of another ephemeral
// resource, and is refused anywhere else. An operation that has one keeps the resource open
// until it ends, even in the background.
type EphemeralResource struct {
	// Type is the provider's ephemeral resource, such as "vault_kv_secret_v2".
	Type string
	// Parameters are written as [Resource.Parameters] are.
	Parameters map[string]any
}

// Open opens an ephemeral resource until the pass ends, its pruning included. If its renewal
// or its close fails, so does the pass. A preview opens it too, unless one of its parameters
// is unknown, and then all of its attributes are.
func (g *Group) Open(ctx context.Context, resource EphemeralResource, setup Setup) (Attributes, error) {
	open := func(w *Workspace, ctx context.Context) (Attributes, error) {
		attributes, err := w.openEphemeral(ctx, &g.opened)
		if errors.Is(err, provider.ErrScopeEnded) {
			err = nil // the pass has stopped waiting, and the next will open another
		}
		return attributes, err
	}
	return g.consult(ctx, source{plugin.Ephemeral, OpOpen, open}, Resource{Type: resource.Type, Parameters: resource.Parameters}, setup)
}

// Open opens an ephemeral resource, calls use with its attributes, and closes it, however
// use ends. It returns the error of use, and that of a renewal or of the close.
func (s *WorkspaceStore) Open(ctx context.Context, resource EphemeralResource, setup Setup, use func(Attributes) error) (err error) {
	if use == nil {
		return newError(OpOpen, "", resource.Type, errs.Invalidf("Open needs a function that uses the attributes"))
	}
	var scope provider.Scope
	defer func() { err = alsoFailed(err, newError(OpOpen, "", resource.Type, scope.End())) }()
	attributes, err := s.openIn(ctx, &scope, resource, setup)
	if err != nil {
		return err
	}
	return use(attributes)
}

// OpenForLogin is for a [Setup.Login] to call, with the context that it was given. It opens
// an ephemeral resource for as long as the process that is logging in runs. Operations then
// share one set of its values and one process, and a destroy needs nothing but the setup.
func OpenForLogin(ctx context.Context, resource EphemeralResource, setup Setup) (Attributes, error) {
	l, ok := ctx.Value(loginKey{}).(login)
	if !ok {
		return Attributes{}, newError(OpOpen, "", resource.Type, errs.Invalidf("OpenForLogin needs the context that a store has given to a Setup's Login"))
	}
	return l.store.openIn(ctx, l.scope, resource, setup)
}

// login is the value of loginKey in the context of a [Setup.Login].
type login struct {
	store *WorkspaceStore
	scope *provider.Scope
}

type loginKey struct{}

func (s *WorkspaceStore) loginContext(ctx context.Context, scope *provider.Scope) context.Context {
	return context.WithValue(ctx, loginKey{}, login{s, scope})
}

func (s *WorkspaceStore) openIn(ctx context.Context, scope *provider.Scope, resource EphemeralResource, setup Setup) (Attributes, error) {
	w, err := s.newWorkspace(ctx, OpOpen, Resource{Type: resource.Type, Parameters: resource.Parameters}, setup, workspaceOptions{})
	if err != nil {
		return Attributes{}, err
	}
	return w.openEphemeral(ctx, scope)
}

// openEphemeral runs as a change does. If ctx ends, the caller leaves at once, and the
// operation waits for the provider's reply, so as to close what that has opened.
func (w *Workspace) openEphemeral(ctx context.Context, scope *provider.Scope) (Attributes, error) {
	outcome, err := w.run(ctx, OpOpen, func(ctx context.Context, e *execution) (Outcome, error) {
		t := e.task
		if err := checkKnown(t.want, t.setup); err != nil {
			return Outcome{}, err
		}
		if err := t.connect(ctx, provider.NeedEngine, plugin.Ephemeral); err != nil {
			return Outcome{}, err
		}
		config, err := t.config.Config()
		if err != nil {
			return Outcome{}, err
		}
		return e.carryOut(Outcome{}, func() (Outcome, error) {
			attributes, err := t.session.OpenEphemeral(ctx, config, w.origins(OpOpen), scope)
			if err != nil {
				return Outcome{}, err
			}
			return Outcome{Attributes: attributesOf(Value{tree: attributes})}, nil
		})
	})
	return outcome.Attributes, err
}

// origins returns the ephemeral resources that an operation of that kind must keep open:
// those whose values it sends to its provider.
func (w *Workspace) origins(kind OperationType) []tree.Origin {
	switch kind {
	case OpValidate:
		return nil
	case OpRefresh, OpImport, OpDestroy:
		return w.setup.Origins
	}
	return slices.Concat(w.setup.Origins, w.desired.origins)
}

// standIn returns the attributes of something of that kind which was not made, read or opened.
// expected is a tree of what is known of them.
func standIn(kind plugin.Kind, expected any) Attributes {
	if kind == plugin.Ephemeral {
		expected = tree.Ephemeral(expected, tree.Unopened{})
	}
	return attributesOf(Value{tree: expected})
}

// alsoFailed is [errors.Join], but returns err as it is if that is the only one.
func alsoFailed(err, later error) error {
	if later == nil {
		return err
	}
	return errors.Join(err, later)
}
