package settle

import (
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/tfstate"
)

// Workspace is one resource with one setup, for a caller that takes the steps
// of a reconcile one by one. It is cheap and never changes: ask the store for
// another when either does. It is safe for concurrent use.
//
// All workspaces of one key share its record, and run one operation at a time.
// While one runs, the others' methods return [ErrBusy] unless they say otherwise.
type Workspace struct {
	store   *WorkspaceStore
	setup   *provider.Config
	desired *desired
	// target is what the record is to say of the resource.
	target  record.Target
	options workspaceOptions
	member  membership
}

// Workspace returns the workspace of resource. It finds the provider, but starts
// nothing and touches no record.
func (s *WorkspaceStore) Workspace(ctx context.Context, resource Resource, setup Setup, opts ...WorkspaceOption) (*Workspace, error) {
	return s.workspace(ctx, OpValidate, resource, setup, newOptions(opts))
}

func (s *WorkspaceStore) workspace(ctx context.Context, kind OperationType, resource Resource, setup Setup, options workspaceOptions) (*Workspace, error) {
	if err := checkKey(resource.Key); err != nil {
		return nil, newError(kind, "", resource.Type, err)
	}
	return s.newWorkspace(ctx, kind, resource, setup, options)
}

// newWorkspace does not check the Key, which an operation with no record does without.
func (s *WorkspaceStore) newWorkspace(ctx context.Context, kind OperationType, resource Resource, setup Setup, options workspaceOptions) (_ *Workspace, err error) {
	w := &Workspace{store: s, options: options}
	if w.desired, err = newDesired(resource); err == nil {
		w.setup, err = s.findProvider(ctx, setup)
	}
	if err != nil {
		return nil, newError(kind, resource.Key, resource.Type, err)
	}
	w.target = record.Target{
		Type: resource.Type, Name: w.desired.Name, Address: w.setup.Binary.Address, Provider: w.setup.Ref(),
		Timeouts: record.Timeouts{Read: resource.Timeouts.Read, Delete: resource.Timeouts.Delete, Consistency: resource.Timeouts.Consistency},
		Rotation: resource.Rotation, Missing: string(resource.Missing), Deletion: string(resource.Deletion),
	}
	return w, nil
}

func (w *Workspace) fail(kind OperationType, err error) error {
	return newError(kind, w.desired.Key, w.desired.Type, err)
}

func (w *Workspace) noOutcome() Outcome { return noOutcome(w.desired.Key, w.desired.Type) }

// ProviderHandle returns the handle of the workspace's setup.
func (w *Workspace) ProviderHandle() ProviderHandle { return ProviderHandle(w.setup.Handle) }

// LastOperation returns the latest operation on this key that ran in the
// background or set out to change the object. It is idle if there was none.
func (w *Workspace) LastOperation() *Operation { return w.store.keys.last(w.desired.Key) }

// RefreshResult is what is known of an object.
type RefreshResult struct {
	Exists bool
	// ASyncInProgress means that the workspace is busy, so that nothing was read
	// and nothing else here is set.
	ASyncInProgress bool
	Attributes      Attributes
}

// Refresh reads the recorded object and saves what has changed. It needs no
// valid parameters. When the workspace is busy, the result says so, with no error.
func (w *Workspace) Refresh(ctx context.Context) (RefreshResult, error) {
	return w.look(ctx, OpRefresh, func(ctx context.Context, t *task) (*tfstate.Object, error) {
		if err := t.open(ctx); err != nil {
			return nil, err
		}
		if _, err := t.recoverer.CloseIntent(ctx); err != nil {
			return nil, err
		}
		return t.refreshAndKeep(ctx)
	})
}

// Import records the object that has the resource's ID or Identity, whatever its
// Adopt policy. It needs no valid parameters. If there is no ID or no such
// object, the result says that none exists and the record stays as it was. When
// the workspace is busy, it does as Refresh does.
//
// Importing the recorded object again clears its taint, and drops whatever the
// provider cannot read back. Until the object has been found as desired, it is not
// replaced unless it has a new Rotation.
func (w *Workspace) Import(ctx context.Context) (RefreshResult, error) {
	return w.look(ctx, OpImport, importOver)
}

// importOver is the work of [Workspace.Import]. It returns the object, or nil.
func importOver(ctx context.Context, t *task) (*tfstate.Object, error) {
	if !t.want.locator().IsSet() {
		return nil, nil
	}
	if err := t.open(ctx); err != nil {
		return nil, err
	}
	open, err := t.recoverer.OpenIntent(ctx)
	if err != nil {
		return nil, err
	}
	obj, err := t.lookUp(ctx)
	if err != nil || obj == nil {
		return nil, err
	}
	prior := t.reader.Current()
	if prior != nil && !prior.IsSameAs(obj) {
		if prior, err = t.session.Read(ctx, prior); err != nil {
			return nil, err
		} else if prior != nil && !prior.IsSameAs(obj) {
			return nil, fmt.Errorf("%w: %q is recorded here, and would be forgotten: destroy or orphan it first", ErrExists, t.session.ID(prior))
		}
	}
	if prior != nil && !prior.IsTainted() && open == nil && !t.reader.NeedsSaving(prior, obj) {
		return obj, nil
	}
	return obj, t.journal.SaveWithNotes(ctx, t.adopt(obj))
}

func (w *Workspace) look(ctx context.Context, kind OperationType, find func(context.Context, *task) (*tfstate.Object, error)) (result RefreshResult, _ error) {
	err := w.inspect(ctx, kind, func(ctx context.Context, t *task) error {
		obj, err := find(ctx, t)
		if err == nil && obj != nil {
			result = RefreshResult{Exists: true, Attributes: t.attributes(obj)}
		}
		return err
	})
	if errors.Is(err, ErrBusy) {
		return RefreshResult{ASyncInProgress: true}, nil
	}
	return result, err
}

// Resolve says what became of an unconfirmed create, and then refreshes.
func (w *Workspace) Resolve(ctx context.Context, resolution Resolution) (RefreshResult, error) {
	resolving := *w
	WithResolution(resolution)(&resolving.options)
	return resolving.Refresh(ctx)
}

// Plan says what Apply would do to the object as it was last read. It reports a
// replacement whatever the policy.
func (w *Workspace) Plan(ctx context.Context) (plan PlanResult, _ error) {
	err := w.inspect(ctx, OpPlan, func(ctx context.Context, t *task) (err error) {
		if err := t.open(ctx); err != nil {
			return err
		}
		if _, err := t.config.Config(); err != nil {
			return err
		}
		if _, err := t.recoverer.CloseIntent(ctx); err != nil {
			return err
		}
		_, plan, err = t.plan(ctx, t.reader.Current(), isRotated(t.journal.Record(), t.want))
		return err
	})
	return plan, err
}

// Apply does what [WorkspaceStore.Reconcile] does. It reads and plans afresh, so
// use a [Gate] to see exactly the plan that is applied.
func (w *Workspace) Apply(ctx context.Context) (Outcome, error) {
	return w.runChange(ctx, OpApply, reconcile)
}

// ApplyAsync starts Apply in the background. The operation keeps ctx's values and
// outlives it. Unless ApplyAsync fails, callback, which may be nil, runs once.
func (w *Workspace) ApplyAsync(ctx context.Context, callback CallbackFn) (*Operation, error) {
	return w.start(ctx, OpApply, reconcile, callback)
}

// Destroy deletes the object, whatever the Replace policy. It needs no valid
// parameters, and an absent object is no error.
func (w *Workspace) Destroy(ctx context.Context) (Outcome, error) {
	return w.runChange(ctx, OpDestroy, destroy)
}

// DestroyAsync is to Destroy as ApplyAsync is to Apply. If a destroy is already
// running it returns that operation, and callback does not run.
func (w *Workspace) DestroyAsync(ctx context.Context, callback CallbackFn) (*Operation, error) {
	op, err := w.start(ctx, OpDestroy, destroy, callback)
	if last := w.LastOperation(); errors.Is(err, ErrBusy) && last.Type() == OpDestroy && last.IsRunning() {
		return last, nil
	}
	return op, err
}
