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

// slowReads knows of the reads of a group's data sources, and the opens of its ephemeral
// resources, that are too slow for a pass to wait for at first. It goes by their kind and type,
// since their parameters may differ at each pass. The zero value is ready for use, and is
// safe for concurrent use.
type slowReads struct {
	mu sync.Mutex
	// outlasting has the reads that have outlasted their pass, until a later one finds them ended.
	outlasting map[string]*slowRead
	// slowest has the read that sets the patience with its type, until that read is quick itself.
	slowest map[string]*slowRead
}

type slowRead struct {
	subject string
	done    chan struct{}
	err     error // these two are set before done is closed
	took    time.Duration
}

// read consults src, and leaves that to the background if it takes too long.
func (rs *slowReads) read(ctx context.Context, w *Workspace, src source, async *asyncOption) (Attributes, error) {
	name, pending := string(src.kind)+" "+w.desired.Type, w.fail(src.op, ErrPending)
	slowest, running, err := rs.collect(name)
	if running {
		return Attributes{}, pending
	} else if err != nil {
		return Attributes{}, err
	}

	var attributes Attributes
	r, began := &slowRead{subject: w.desired.subject(), done: make(chan struct{})}, time.Now()
	reading, cancel := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer cancel()
		attributes, r.err = src.consult(w, reading)
		r.took = time.Since(began)
		close(r.done)
	}()
	select {
	case <-r.done:
		rs.locked(func() { rs.noteEnd(name, r, r.took > async.checkPatience(0)) })
		return attributes, r.err
	case <-ctx.Done():
		cancel()
		return Attributes{}, w.fail(src.op, ctx.Err())
	case <-time.After(async.checkPatience(slowest)):
	}
	rs.locked(func() { rs.outlasting[name] = r })
	w.store.callWhenDone(ctx, r, async.callback, redact.NewSecrets(w.setup, w.desired.parameters()...))
	return Attributes{}, pending
}

// collect returns how long the slowest read of a type took, unless one that has outlasted
// its pass is still running, or has failed. That failure is returned once.
func (rs *slowReads) collect(name string) (slowest time.Duration, running bool, _ error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.outlasting == nil {
		rs.outlasting, rs.slowest = map[string]*slowRead{}, map[string]*slowRead{}
	}
	if r := rs.outlasting[name]; r != nil {
		select {
		case <-r.done:
		default:
			return 0, true, nil
		}
		if delete(rs.outlasting, name); r.err != nil {
			delete(rs.slowest, name) // an API that has hung is not waited for
			return 0, false, r.err
		}
		rs.noteEnd(name, r, true)
	}
	if r := rs.slowest[name]; r != nil {
		slowest = r.took
	}
	return slowest, false, nil
}

// noteEnd brings slowest up to date with r, which has ended. It needs the lock.
func (rs *slowReads) noteEnd(name string, r *slowRead, isSlow bool) {
	switch was := rs.slowest[name]; {
	case was != nil && was.subject != r.subject && was.took > r.took:
	case isSlow:
		rs.slowest[name] = r
	default:
		delete(rs.slowest, name)
	}
}

func (rs *slowReads) locked(f func()) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	f()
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

func (rs *slowReads) isEmpty() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.outlasting)+len(rs.slowest) == 0
}

func (rs *slowReads) forget() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	clear(rs.outlasting)
	clear(rs.slowest)
}
