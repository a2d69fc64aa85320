package settle

import (
	"context"
	"sync"
	"time"

	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/tree"
)

// DataSource is a question for a provider.
type DataSource struct {
	// Type is the provider's data source, such as "tls_public_key".
	Type string
	// Parameters are written as [Resource.Parameters] are.
	Parameters map[string]any
}

// Read reads a data source. Nothing is stored.
func (s *WorkspaceStore) Read(ctx context.Context, source DataSource, setup Setup) (Attributes, error) {
	w, err := s.newWorkspace(ctx, OpRead, Resource{Type: source.Type, Parameters: source.Parameters}, setup, workspaceOptions{})
	if err != nil {
		return Attributes{}, err
	}
	return w.readData(ctx)
}

func (w *Workspace) readData(ctx context.Context) (attributes Attributes, _ error) {
	err := w.inspect(ctx, OpRead, func(ctx context.Context, t *task) error {
		if err := checkKnown(t.want, t.setup); err != nil {
			return err
		}
		if err := t.connect(ctx, provider.NeedEngine, plugin.Data); err != nil {
			return err
		}
		config, err := t.config.Config()
		if err != nil {
			return err
		}
		obj, err := t.session.ReadData(ctx, config)
		attributes = t.attributes(obj)
		return err
	})
	return attributes, err
}

// Read reads a data source, as [WorkspaceStore.Read] does. In a preview, all of
// its attributes are unknown if any of its parameters is.
func (g *Group) Read(ctx context.Context, data DataSource, setup Setup) (Attributes, error) {
	return g.consult(ctx, source{plugin.Data, OpRead, (*Workspace).readData}, Resource{Type: data.Type, Parameters: data.Parameters}, setup)
}

// source is a way for a pass to get attributes that it does not record.
type source struct {
	kind    plugin.Kind
	op      OperationType
	consult func(*Workspace, context.Context) (Attributes, error)
}

// consult reads a data source or opens an ephemeral resource, if its inputs are known.
func (g *Group) consult(ctx context.Context, src source, question Resource, setup Setup) (attributes Attributes, _ error) {
	err := g.call(func() (err error) {
		w, err := g.store.newWorkspace(ctx, src.op, question, setup, workspaceOptions{})
		switch {
		case g.validation != nil:
			attributes, err = g.validation.validate(ctx, w, err, src.kind)
		case err != nil:
		case (g.isPreview() || g.collectsPlan) && checkKnown(w.desired, w.setup) != nil:
			attributes = standIn(src.kind, tree.Unknown{})
		case g.slowReads != nil:
			attributes, err = g.slowReads.read(ctx, w, src, g.options.async)
		default:
			attributes, err = src.consult(w, ctx)
		}
		g.locked(func() {
			if g.foundChanges && mayAwaitAChange(err) {
				attributes, err = standIn(src.kind, tree.Unknown{}), nil
			}
		})
		return err
	})
	return attributes, err
}

// slowReads has the reads of a group's data sources, and the opens of its ephemeral resources,
// that have outlasted their pass, by their kind and type. The zero value is ready for use,
// and is safe for concurrent use.
type slowReads struct {
	mu     sync.Mutex
	byType map[string]*slowRead
}

type slowRead struct {
	done       chan struct{}
	attributes Attributes // these three are set before done is closed
	err        error
	took       time.Duration
}

// read consults src, and leaves that to the background if it takes too long.
func (rs *slowReads) read(ctx context.Context, w *Workspace, src source, async *asyncOption) (Attributes, error) {
	name := string(src.kind) + " " + w.desired.Type
	last, pending := rs.swap(name, nil), w.fail(src.op, ErrPending)
	patience := async.checkPatience(0)
	if last != nil {
		select {
		case <-last.done:
		default:
			rs.swap(name, last)
			return Attributes{}, pending
		}
		if last.err != nil {
			return Attributes{}, last.err
		}
		patience = async.checkPatience(last.took)
	}

	r, began := &slowRead{done: make(chan struct{})}, time.Now()
	reading, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer cancel()
		r.attributes, r.err = src.consult(w, reading)
		r.took = time.Since(began)
		close(r.done)
	}()
	select {
	case <-r.done:
		if r.took > async.checkPatience(0) {
			rs.swap(name, &slowRead{done: r.done, took: r.took})
		}
		return r.attributes, r.err
	case <-ctx.Done():
		cancel()
		return Attributes{}, w.fail(src.op, ctx.Err())
	case <-time.After(patience):
	}
	rs.swap(name, r)
	w.store.callWhenDone(ctx, r, async.callback, redact.NewSecrets(w.setup, w.desired.parameters()...))
	return Attributes{}, pending
}

// callWhenDone calls callback once r has ended. The group's pass must still be
// running, since that is what keeps the store from having closed.
func (s *WorkspaceStore) callWhenDone(ctx context.Context, r *slowRead, callback CallbackFn, secrets *redact.Secrets) {
	if call := guardCallback(ctx, callback, secrets, s.log); call != nil {
		s.keys.active.Go(func() {
			<-r.done
			call(r.err)
		})
	}
}

// swap puts r, which may be nil, in the place of what is known of a type, and returns that.
func (rs *slowReads) swap(name string, r *slowRead) *slowRead {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	was := rs.byType[name]
	switch {
	case r == nil:
		delete(rs.byType, name)
	case rs.byType == nil:
		rs.byType = map[string]*slowRead{name: r}
	default:
		rs.byType[name] = r
	}
	return was
}

func (rs *slowReads) isEmpty() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.byType) == 0
}

func (rs *slowReads) forget() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byType = nil
}
