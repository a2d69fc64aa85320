package settle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/findby"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/provider"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/recovery"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/refresh"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// task is what one operation on a resource works with. Its journal owns the record, its
// session owns the provider, and its reader owns the object as it was last read.
// This file opens a task, observe.go has it look, and perform.go has it act.
type task struct {
	want     *desired
	target   record.Target
	options  workspaceOptions
	member   membership
	kind     OperationType
	timeouts Timeouts
	// limitsWait bounds the wait for a place within the setup's Limits, which others' changes
	// may hold for an hour. It is zero, for no bound, only if no caller waits.
	limitsWait time.Duration

	store   *WorkspaceStore
	setup   *provider.Config
	key     *keyState
	journal *journal.Journal
	secrets *redact.Secrets
	log     logr.Logger

	// connect sets these. config is nil for a destroy that has only a record.
	session   *provider.Session
	config    *tfconfig.Bound
	reader    refresh.Reader
	searcher  findby.Searcher
	recoverer recovery.Recoverer

	// formerKey and formerType are what open has moved the record from.
	formerKey, formerType string
	// policyChangeWaits means that the record keeps a Deletion policy which the resource no longer has.
	policyChangeWaits bool
}

func newTask(w *Workspace, h *keyHold) *task {
	t := &task{
		want: w.desired, target: w.target, options: w.options, member: w.member, kind: h.op.kind,
		timeouts: w.desired.Timeouts.or(w.store.timeouts),
		store:    w.store, setup: w.setup, key: h.key, journal: h.journal, secrets: h.secrets,
		log: w.store.log.WithValues("key", w.desired.Key, "type", w.desired.Type),
	}
	if t.limitsWait = t.timeouts.Read; w.options.async != nil {
		t.limitsWait = max(w.options.async.wait, time.Second)
	}
	t.journal.Timeout, t.journal.Annotate = t.timeouts.Read, t.annotate
	return t
}

// open loads the record, and connects to a provider that can understand it.
func (t *task) open(ctx context.Context) error {
	if err := checkKnown(t.want, t.setup); err != nil && t.kind != OpPreview {
		return err
	}
	formerType, err := t.loadMoving(ctx)
	if err != nil {
		return err
	}
	// A pass that may yet be refused lifts no protection.
	if recorded := t.journal.Record().Meta.Deletion; t.member.plansOnly && recorded != "" && recorded != t.target.Deletion {
		t.target.Deletion, t.policyChangeWaits = recorded, true
	}
	if err := t.connect(ctx, provider.NeedEngine, plugin.Managed); err != nil {
		return err
	}
	if formerType != "" {
		return t.moveType(ctx, formerType)
	}
	for _, obj := range t.journal.Record().State.Objects() {
		if err := t.session.CheckVersion(obj); err != nil {
			return err
		}
	}
	return nil
}

// load reads the record, and checks that it is this resource's.
func (t *task) load(ctx context.Context) error {
	formerType, err := t.loadMoving(ctx)
	if err == nil && formerType != "" {
		return t.journal.Record().Check(t.target)
	}
	return err
}

// errMoveIsDue stops a member that is only being planned before its record is moved.
var errMoveIsDue = errors.New("the record is to be moved")

// loadMoving reads the record, from a former key if need be, and checks that it is this
// resource's. If all that differs is a type that may be moved from, it returns that.
func (t *task) loadMoving(ctx context.Context) (formerType string, _ error) {
	if _, err := t.journal.Load(ctx); err != nil {
		return "", err
	}
	if t.member.isPruned {
		if err := checkStillPrunable(t.journal.Record(), t.target); err != nil {
			return "", err
		}
	}
	for _, former := range t.want.FormerKeys {
		if err := t.moveKey(ctx, former); err != nil {
			return "", fmt.Errorf("move the record of %q: %w", former, err)
		} else if t.formerKey != "" {
			break
		}
	}
	rec, want := t.journal.Record(), t.target
	isWhole := rec.State.Current != nil && len(rec.State.Deposed) == 0 && rec.Meta.Intent == nil
	if isWhole && rec.State.Type != want.Type && t.want.spec != nil && t.kind != OpDestroy && t.kind != OpImport {
		formerType, want.Type = rec.State.Type, rec.State.Type
	}
	return formerType, rec.Check(want, t.options.formerAccounts...)
}

// moveKey moves the record of former to the task's key, if that is due.
func (t *task) moveKey(ctx context.Context, former string) error {
	old, err := t.store.load(ctx, former)
	switch {
	case err == nil && !old.Exists() && t.member.expectsFormer != nil && t.member.expectsFormer(former):
		t.member.expectsRecord = true // the record that was to become this one is lost
		return nil
	case err != nil || !isMoveDue(t.journal.Record(), old, t.target.Group):
		return err
	case t.member.plansOnly:
		return errMoveIsDue
	case t.member.prepareMove != nil:
		if err := t.member.prepareMove(former); err != nil {
			return err
		}
	}
	if t.formerKey = former; t.kind.onlyLooks() {
		t.journal.Key = former
		_, err := t.journal.Load(ctx)
		return err
	}
	return t.store.withKey(ctx, OpRemove, former, func(ctx context.Context, h *keyHold) error {
		if _, err := h.journal.Load(ctx); err != nil {
			return err
		}
		// A writer that may be at work would save its result under the old key.
		if _, err := h.journal.OpenIntent(ctx, nil); err != nil {
			return err
		}
		if !isMoveDue(t.journal.Record(), h.journal.Record(), t.target.Group) {
			return ErrConflict
		}
		t.log.Info("moving the record", "from", former)
		return t.journal.MoveFrom(ctx, h.journal)
	})
}

// moveType has the provider turn the recorded object into one of the resource's type.
func (t *task) moveType(ctx context.Context, formerType string) error {
	rec := t.journal.Record()
	former, _ := rec.Target() // the record has been checked
	switch {
	case !t.session.Schemas.MoveState:
		return former.ErrOtherType()
	case t.member.plansOnly:
		return errMoveIsDue
	}
	moved, err := t.session.Move(ctx, rec.State.Current, formerType)
	if len(new(redact.Set).Diagnostics(err)) > 0 {
		return fmt.Errorf("%w; the provider cannot move it: %w", former.ErrOtherType(), err)
	} else if err != nil {
		return err
	}
	t.formerType = formerType
	return t.journal.Save(ctx, rec.Set("", moved))
}

// connect leases the provider, and makes the parts of the task that need it.
func (t *task) connect(ctx context.Context, need provider.Need, kind plugin.Kind) (err error) {
	reuse := t.store.planReuse
	if t.want.AlwaysPlan {
		reuse = 0
	}
	t.session, err = t.store.providers.Open(ctx, t.setup, provider.Job{
		Need: need, Kind: kind, Type: t.want.Type, Parameters: t.want.parameters(), Key: t.want.Key, Subject: t.want.subject(),
		ReadTimeout: t.timeouts.Read, ReadIsDefault: t.want.Timeouts.Read == 0,
		Patience: t.limitsWait, Secrets: t.secrets, Memo: &t.key.memo, QuietPlan: &t.key.quietPlan, PlanReuse: reuse,
		Marked:   func() []tree.Path { return t.journal.Record().Meta.Sensitive },
		LockFile: func() *os.File { return inheritable(t.journal.HeldLock()) },
	})
	if err != nil {
		return err
	}
	marked := t.journal.Record().Meta.Sensitive
	if t.want.spec != nil {
		t.config = &tfconfig.Bound{
			Spec: t.want.spec, Digest: t.want.digest, Schema: t.session.Schema,
			Handle: t.setup.Handle, Cache: &t.key.configCache,
			Provider: func() (tfconfig.Provider, error) { return t.setup.Block(t.session.Schemas.Provider) },
		}
		summary, _ := t.summary() // a read needs no valid configuration
		marked = slices.Concat(summary.Marks, marked)
	}
	t.secrets.SetSchema(t.session.Schema, marked)

	t.reader = refresh.Reader{Journal: t.journal, Session: t.session, ProviderVersion: t.setup.Binary.Version, Last: &t.key.lastRead}
	t.searcher = findby.Searcher{
		Session: t.session, Type: t.want.Type, Paths: t.want.FindBy, Config: t.config, Log: t.log,
		Finder: t.store.finder(t.want.Type, t.setup, t.timeouts.Read, t.secrets),
	}
	t.recoverer = recovery.Recoverer{
		Journal: t.journal, Session: t.session, Searcher: &t.searcher, Advice: t.options.advice, Log: t.log,
		Config: t.config, Locator: t.want.locator(), Repeatable: t.want.Repeatable, Consistency: t.timeouts.Consistency,
		Check:       func(rec record.Record) error { return rec.Check(t.target, t.options.formerAccounts...) },
		Unconfirmed: unconfirmed,
	}
	return nil
}

// close releases the provider, and returns its warnings.
func (t *task) close() []Diagnostic {
	if t.session == nil {
		return nil
	}
	defer t.session.Close()
	warnings := diagnostics(t.session.Warnings())
	if len(warnings) > 0 {
		t.log.V(1).Info("provider warned", "warnings", warnings)
	}
	return warnings
}

func (t *task) summary() (tfconfig.Summary, error) {
	return t.config.Summarize(t.journal.Record().Meta.Sensitive)
}

func (t *task) attributes(obj *tfstate.Object) Attributes {
	return maskedAttributes(obj, t.session.Masks())
}

// hidden adds to recorded the paths that a CLI has marked in the stored state.
func (t *task) hidden(recorded []tree.Path) []tree.Path {
	return tree.Union(recorded, redact.MarkedByCLI(t.session.Schema, t.journal.Record().State.Current))
}

// annotate brings a record that is about to be saved up to date with the resource,
// and returns the configuration to export beside it.
func (t *task) annotate(next record.Record) (_ record.Record, export []byte, _ error) {
	was := t.journal.Record()
	next = next.MapObjects(func(obj *tfstate.Object) *tfstate.Object {
		if t.config == nil {
			return tfconfig.WithoutNewTwins(t.session.Schema, obj, was.State.Objects())
		}
		return t.config.WithoutWriteOnly(obj)
	}).For(t.target, was)
	// While an intent stays open, the export is that of the configuration which it is for.
	if t.config == nil || was.Meta.Intent != nil && next.Meta.Intent != nil {
		return next, nil, nil
	}
	next.Meta.Sensitive = tree.Union(next.Meta.Sensitive, t.config.AllMarks())
	hidden := t.hidden(next.Meta.Sensitive) // a CLI's marks are about to be written over
	summary, err := t.config.Summarize(hidden)
	if err != nil {
		return next, nil, nil // with a wrong name in the parameters, the last export stays
	}
	next.Meta.Sensitive, next.Meta.Export = tree.Union(hidden, summary.Marks), summary.Export
	next.State.Current = t.session.Schema.Marked(next.State.Current, summary.Marks)
	module, err := t.config.Export(hidden)
	if err == nil {
		export, err = cli.Marshal(module.Main)
	}
	return next, export, err
}

// saveMetadata follows a check that found the object as desired. It saves what the
// object does not show: that no change is unfinished any longer, or that the resource has a
// new sensitive mark, name, policy or setup. Without any, it costs a few comparisons.
func (t *task) saveMetadata(ctx context.Context) error {
	rec := t.journal.Record()
	summary, err := t.summary()
	if err != nil || rec.Meta.Export == summary.Export && rec.Describes(t.target) && rec.Meta.Object.IsSettled() {
		return err
	}
	err = t.journal.Save(ctx, rec.Settle())
	if errors.Is(err, ErrBusy) || errors.Is(err, ErrConflict) {
		return nil // the object is as desired, and the next check will try again
	}
	return err
}
