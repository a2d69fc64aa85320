package settle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Group is one pass over a set of resources that feed one another. It is valid
// only inside the function that it was passed to, where it may be used from
// several goroutines.
type Group struct {
	store   *WorkspaceStore
	claim   *claim
	key     string
	options workspaceOptions

	mu       sync.Mutex
	over     bool
	members  []member
	ensured  []*ensured
	setups   []*binding
	outcomes []Outcome
	// failure is the first error of any call, even one that the function ignored.
	failure error
	calls   sync.WaitGroup
	// active counts the calls under way, and concurrent says that two overlapped.
	active     int
	concurrent bool
}

// ensured is a member that this pass has asked for.
type ensured struct {
	key       string
	workspace *Workspace
	plan      PlanResult
}

// Converge runs ensure, which calls [Group.Ensure] for each resource that should
// exist. If all of that succeeds, the resources that earlier passes ensured and
// this one did not are destroyed, newest first. A pass that fails, or that is
// pending under [WithAsync], destroys none of them.
//
// It returns an outcome for each resource that it reached, beside an error too.
// A member's record has the key KEY/MEMBER, with MEMBER escaped as in a URL.
func (s *WorkspaceStore) Converge(ctx context.Context, key string, ensure func(*Group) error, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpConverge, key, ensure, opts)
}

// PreviewGroup says what Converge would do, and does none of it. Within it,
// Ensure returns attributes as planned, some of them not yet known. A resource
// that depends on those is not planned, and its plan lists them in Awaits.
func (s *WorkspaceStore) PreviewGroup(ctx context.Context, key string, ensure func(*Group) error, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpPreview, key, ensure, opts)
}

// DestroyGroup destroys a group's resources, newest first, and removes their
// records and its own. It needs no parameters, and of the setups only those
// that have more than a requirement. An unknown key is no error.
func (s *WorkspaceStore) DestroyGroup(ctx context.Context, key string, setups []Setup, opts ...WorkspaceOption) ([]Outcome, error) {
	return s.pass(ctx, OpDestroy, key, func(g *Group) error { return g.Provide(ctx, setups...) }, opts)
}

func (s *WorkspaceStore) pass(ctx context.Context, kind OperationType, key string, ensure func(*Group) error, opts []WorkspaceOption) (_ []Outcome, err error) {
	if err := checkKey(key); err != nil {
		return nil, newError(kind, "", "", err)
	}
	c, err := s.claim(ctx, key, kind, false)
	if err != nil {
		return nil, newError(kind, key, "", err)
	}
	defer c.follow(ctx)()
	defer func() { c.release(err, nil) }()
	g := &Group{store: s, claim: c, key: key, options: newOptions(opts)}
	g.options.group = key
	if err := g.loadInventory(); err != nil {
		return nil, g.fail(err)
	}
	if err = g.run(ensure); err == nil {
		err = g.complete()
	} else {
		_ = g.saveInventory(false) // it only notes which members have records, and can wait
	}
	if rec := c.slot.record; err == nil && kind == OpDestroy && rec.exists() {
		if err = g.fail(c.erase(rec.version)); err == nil {
			c.slot.record = nil
		}
	}
	return g.outcomes, err
}

func (g *Group) fail(err error) error {
	if _, described := errors.AsType[*Error](err); described {
		return err
	}
	return newError(g.claim.op.kind, g.key, "", err)
}

// run calls the caller's function, and ends the time in which g may be used.
func (g *Group) run(ensure func(*Group) error) (err error) {
	defer func() {
		g.mu.Lock()
		g.over = true
		g.mu.Unlock()
		g.calls.Wait()
		if err == nil {
			err = g.failure
		}
	}()
	if ensure == nil {
		return g.fail(invalid(errors.New("the group has no function")))
	}
	return ensure(g)
}

// call runs f as a call of the caller's function, whose failure spoils the pass.
func (g *Group) call(f func() error) error {
	g.mu.Lock()
	if g.over {
		g.mu.Unlock()
		return g.fail(fmt.Errorf("the pass is %w", ErrClosed))
	}
	g.calls.Add(1)
	g.active++
	g.concurrent = g.concurrent || g.active > 1
	g.mu.Unlock()
	defer g.calls.Done()

	err := g.fail(f())
	g.locked(func() {
		if g.active--; g.failure == nil {
			g.failure = err
		}
	})
	return err
}

func (g *Group) locked(f func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

// Ensure reconciles one of the group's resources, and returns its attributes.
// Its Key need only be unique within the group.
//
// Return Ensure's error, [ErrPending] included. Even if the function goes on,
// the pass has failed.
func (g *Group) Ensure(ctx context.Context, resource Resource, setup Setup) (attributes Attributes, _ error) {
	err := g.call(func() error {
		key := resource.Key
		if key == "" {
			return newError(OpReconcile, "", resource.Type, checkKey(key))
		}
		resource.Key = memberKey(g.key, key)
		outcome := noOutcome(resource.Key, resource.Type)
		w, err := g.store.workspace(ctx, OpReconcile, resource, setup, g.options)
		if err == nil {
			g.locked(func() { err = w.fail(OpReconcile, g.admit(key, w)) })
		}
		switch {
		case err != nil:
		case g.claim.preview:
			outcome, attributes, err = w.preview(ctx)
		default:
			outcome, err = w.foreground(ctx, OpReconcile, (*run).decideApply)
			attributes = outcome.Attributes
		}
		g.locked(func() {
			outcome.Err = err
			g.outcomes = append(g.outcomes, outcome)
			if i := g.indexOf(key); i >= 0 && err == nil {
				g.members[i].Recorded = true
				g.find(key).plan = outcome.Plan
			}
		})
		return err
	})
	return attributes, err
}

func (g *Group) admit(key string, w *Workspace) error {
	if g.find(key) != nil {
		return invalid(errors.New("the key is used twice in one pass"))
	}
	if err := g.addSetup(w.binding); err != nil {
		return err
	}
	m, err := g.enlist(key)
	w.options.recorded = m.Recorded
	g.ensured = append(g.ensured, &ensured{key: key, workspace: w})
	return err
}

// find returns the member that this pass has ensured under key, or nil.
func (g *Group) find(key string) *ensured {
	if i := slices.IndexFunc(g.ensured, func(e *ensured) bool { return e.key == key }); i >= 0 {
		return g.ensured[i]
	}
	return nil
}

// Read reads a data source, as [WorkspaceStore.Read] does. In a preview, all of
// its attributes are unknown if any of its parameters is.
func (g *Group) Read(ctx context.Context, source DataSource, setup Setup) (attributes Attributes, _ error) {
	err := g.call(func() (err error) {
		attributes, err = g.store.read(ctx, source, setup, g.claim.preview)
		return err
	})
	return attributes, err
}

// Provide supplies setups that no resource of this pass may use, so that those
// of an earlier pass can be destroyed with them.
func (g *Group) Provide(ctx context.Context, setups ...Setup) error {
	return g.call(func() error {
		for _, setup := range setups {
			b, err := g.store.bind(ctx, setup)
			if err == nil {
				g.locked(func() { err = g.addSetup(b) })
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Orphan takes a resource out of the group and deletes its record, leaving its
// object as it is. A key that is not in the group is no error.
func (g *Group) Orphan(ctx context.Context, key string) error {
	return g.call(func() (err error) {
		g.locked(func() {
			if g.find(key) != nil {
				err = invalid(fmt.Errorf("%q is both ensured and orphaned", key))
			} else {
				err = g.delist(key, func(key string) error { return g.store.orphanMember(ctx, g.key, key) })
			}
		})
		return err
	})
}
