package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/settle/settle/internal/diag"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfconfig"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/timeout"
	"github.com/settle/settle/internal/tree"
)

// Need is how much of a provider an operation needs.
type Need int

const (
	// NeedEngine is a configured provider, behind the host's engine.
	NeedEngine Need = iota
	// NeedValidator is a provider that is never configured. It serves only Validate.
	NeedValidator
	// NeedSchemas starts no process if the schemas are known, and serves no call.
	NeedSchemas
)

// Job says what one operation wants of its provider.
type Job struct {
	Need Need
	Kind plugin.Kind
	// Type is empty if only Session.Schemas is wanted.
	Type string
	// Parameters are trees. They decide only what to advise if the provider lacks the type.
	Parameters []any
	// Key is that of the workspace, if there is one. Subject tells the resource or the
	// data source from all others, even if it has no key.
	Key, Subject string
	// ReadTimeout bounds each call that changes no object.
	ReadTimeout time.Duration
	// ReadIsDefault lets a read take longer, if its provider allows itself more.
	ReadIsDefault bool
	// Patience bounds the wait within the setup's limits, unless it is zero.
	Patience time.Duration
	// Secrets is told of all that the provider returns, and cleans its errors.
	Secrets *redact.Secrets
	// Marked returns the paths that the record has as sensitive, for [Session.Masks].
	Marked func() []tree.Path
	Memo   *native.Memo
	// QuietPlan lasts from one operation on a workspace to the next. It stands in for a plan
	// until it is as old as PlanReuse.
	QuietPlan *QuietPlan
	PlanReuse time.Duration
	// LockFile returns the file that a CLI should hold while it changes the
	// object, or nil.
	LockFile func() *os.File
}

// Session is one operation's connection to its provider, for one type. Each call
// has its timeout, and no error has a secret in it. It is not safe for concurrent use.
type Session struct {
	Schemas *plugin.Schemas
	Schema  *schema.Resource

	host    *Host
	config  *Config
	job     Job
	engine  engine.Engine
	lease   *Lease // only the native engine holds one throughout
	cleanup []func()
	// leasePassed means that the lease has passed to the wait for a late reply, or to an
	// ephemeral resource.
	leasePassed bool
	warnings    diag.List
	// trouble is the resource's from earlier sessions, and conduct is this one's.
	trouble trouble
	conduct conduct
}

// Open returns a session that the caller must close.
func (h *Host) Open(ctx context.Context, config *Config, job Job) (*Session, error) {
	s := &Session{host: h, config: config, job: job, trouble: h.troubles.get(job.Subject)}
	opened := false
	defer func() {
		if !opened { // which covers a panic in a scheduler of the caller's own
			s.Close()
		}
	}()
	if job.Need == NeedEngine {
		if err := s.waitForLimits(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	opened = true
	return s, nil
}

// Close releases the process and the place within the limits.
func (s *Session) Close() {
	s.noteTrouble()
	for _, undo := range slices.Backward(s.cleanup) {
		undo()
	}
	if s.lease != nil && !s.leasePassed {
		s.lease.Release()
	}
}

func (s *Session) waitForLimits(ctx context.Context) error {
	limits, waiting := s.config.Limits, ctx
	if limits.Concurrency <= 0 && limits.PerSecond <= 0 {
		return nil
	}
	if s.job.Patience > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, s.job.Patience)
		defer cancel()
	}
	done, err := s.host.limiters.wait(waiting, s.config.limitsKey(), limits)
	switch {
	case err == nil:
		s.cleanup = append(s.cleanup, done)
	case ctx.Err() == nil:
		err = fmt.Errorf("%w: its provider is at its limits", errs.ErrBusy)
	}
	return err
}

func (s *Session) connect(ctx context.Context) error {
	switch {
	case s.job.Need == NeedSchemas:
		return s.loadSchemas(ctx)
	case s.job.Need == NeedValidator:
		return s.connectNative(ctx, forSchemas)
	case s.host.options.UseCLI && s.job.Kind != plugin.Ephemeral: // no CLI command gives out such a value
		return s.connectCLI(ctx)
	}
	return s.connectNative(ctx, forEngine)
}

func (s *Session) connectNative(ctx context.Context, why purpose) error {
	err := s.callProvider(ctx, func(ctx context.Context) (err error) {
		s.lease, err = s.leaseProcess(ctx, why, false)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.setSchemas(s.lease.Process.schemas); err != nil {
		return err
	}
	if warnings := s.lease.Process.warnings.Swap(nil); warnings != nil {
		s.warnings = *warnings
	}
	s.engine = s.nativeEngine(s.lease, s.job.Memo)
	return nil
}

func (s *Session) nativeEngine(lease *Lease, memo *native.Memo) *native.Engine {
	return &native.Engine{
		Provider: lease.Process.Provider, Lease: lease, Schemas: lease.Process.schemas,
		Type: s.job.Type, Schema: s.Schema, Grace: s.host.options.Grace, Memo: memo,
	}
}

// loadSchemas needs a process only if the binary's schemas are not yet known.
func (s *Session) loadSchemas(ctx context.Context) error {
	if known, ok := s.config.Binary.variants.Peek(s.config.Binary.variant(s.config.Env)); ok {
		return s.setSchemas(known)
	}
	var lease *Lease
	err := s.callProvider(ctx, func(ctx context.Context) (err error) {
		lease, err = s.leaseProcess(ctx, forSchemas, true)
		return err
	})
	if err != nil {
		return err
	}
	defer lease.Release()
	return s.setSchemas(lease.Process.schemas)
}

func (s *Session) setSchemas(schemas *plugin.Schemas) (err error) {
	if s.Schemas = schemas; s.job.Type == "" {
		return nil
	}
	if s.Schema, err = schemas.Lookup(s.job.Kind, s.job.Type); err != nil {
		return errs.Invalid(schema.Advise(err, s.job.Parameters...))
	}
	return nil
}

// schedule asks the setup's scheduler for a lease. It returns nil if that keeps
// no process.
func (s *Session) schedule(ctx context.Context, why purpose, exclusive bool) (*Lease, error) {
	l := Launch{Host: s.host, Config: s.config, purpose: why, workspace: s.job.Key, exclusive: exclusive}
	if s.trouble.crashedIn != 0 {
		l.workspace, l.isolated = s.job.Subject, true
	}
	if s.config.Schedule == nil {
		return s.use(s.host.options.Scheduler.Acquire(ctx, l))
	}
	lease, err := s.config.Schedule(ctx, l)
	if lease != nil && lease.Process.purpose != why {
		lease.Release()
		return nil, errs.Invalidf("the scheduler passed on neither the context nor the Setup that it was given")
	}
	return s.use(lease, err)
}

// use has the session and the process of a new lease learn each other's secrets.
func (s *Session) use(lease *Lease, err error) (*Lease, error) {
	if lease != nil {
		s.job.Secrets.SeeProvider(lease.Process.config)
		s.cleanup = append(s.cleanup, lease.Process.logs.watch(s.job.Secrets))
	}
	return lease, err
}

// leaseProcess is schedule, but starts a private process if the scheduler keeps none.
func (s *Session) leaseProcess(ctx context.Context, why purpose, exclusive bool) (*Lease, error) {
	if lease, err := s.schedule(ctx, why, exclusive); lease != nil || err != nil {
		return lease, err
	}
	return s.use(s.host.options.Scheduler.Acquire(ctx, Launch{Host: s.host, Config: s.config, purpose: why, exclusive: true}))
}

// callProvider makes a call that changes no object, within the read timeout, and
// redacts its error. A process that lets the timeout pass may be hung, so it is retired.
func (s *Session) callProvider(ctx context.Context, call func(context.Context) error) error {
	return s.callWithin(ctx, s.job.ReadTimeout, call)
}

func (s *Session) callWithin(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := timeout.With(ctx, "read", limit)
	defer cancel()
	err := call(ctx)
	if s.engine != nil {
		err = s.explain(ctx, s.lease, err)
	}
	if err != nil && s.lease != nil && timeout.Passed(ctx) {
		s.lease.Interrupt()
	}
	return redact.Error(err, s.job.Secrets)
}

// fetch is callProvider for a call that returns an object. timeouts are as
// [timeout.AtLeast] takes them.
func (s *Session) fetch(ctx context.Context, call func(context.Context) (*tfstate.Object, error), timeouts ...[]byte) (obj *tfstate.Object, _ error) {
	limit := s.job.ReadTimeout
	if s.job.ReadIsDefault {
		limit = timeout.AtLeast(limit, "read", timeouts...)
	}
	err := s.callWithin(ctx, limit, func(ctx context.Context) (err error) {
		obj, err = call(ctx)
		return err
	})
	s.job.Secrets.SeeObject(obj)
	return obj, err
}

// Masks says which parts of the resource's objects are sensitive.
func (s *Session) Masks() redact.Masks { return s.job.Secrets.Masks(s.job.Marked()) }

// ID returns the ID of obj, which may be nil, as it may be shown.
func (s *Session) ID(obj *tfstate.Object) string {
	if obj == nil {
		return ""
	}
	attributes, _ := s.Masks().Decode(obj) // what cannot be decoded has no ID
	return tree.PrintID(attributes)
}

// Redact returns texts without the secrets that the operation has seen.
func (s *Session) Redact(texts ...string) (clean []string) {
	secrets := redact.Collect(s.job.Secrets)
	for _, text := range texts {
		clean = append(clean, secrets.Redact(text))
	}
	return clean
}

// Warn adds a warning of settle's own to the provider's.
func (s *Session) Warn(summary, detail string) {
	s.warnings = append(s.warnings, diag.Diagnostic{Warning: true, Summary: summary, Detail: detail})
}

// Warnings returns what has been warned of so far.
func (s *Session) Warnings() []redact.Diagnostic {
	if s.engine == nil || len(s.engine.Warnings())+len(s.warnings) == 0 {
		return nil
	}
	return slices.Compact(redact.Collect(s.job.Secrets).Diagnostics(slices.Concat(s.engine.Warnings(), s.warnings)))
}

// CheckVersion returns an error if a later provider than this one stored obj.
func (s *Session) CheckVersion(obj *tfstate.Object) error {
	s.job.Secrets.SeeObject(obj)
	const newer = "its %s has schema version %d, newer than this provider's %d: use a later provider"
	switch {
	case obj.SchemaVersion > s.Schema.Version:
		return errs.BadRecordf(newer, "state", obj.SchemaVersion, s.Schema.Version)
	case obj.Identity != nil && s.Schema.Identity.IsObjectType() && obj.IdentityVersion > s.Schema.IdentityVersion:
		return errs.BadRecordf(newer, "identity", obj.IdentityVersion, s.Schema.IdentityVersion)
	}
	return nil
}

// Read returns obj as it is now, or nil if it is gone.
func (s *Session) Read(ctx context.Context, obj *tfstate.Object) (*tfstate.Object, error) {
	s.job.Secrets.SeeObject(obj)
	s.conduct.current = readCall
	return s.fetch(ctx, func(ctx context.Context) (*tfstate.Object, error) { return s.engine.Read(ctx, obj) }, obj.Attributes, obj.Private)
}

// ReadFlat is Read for an object with flat attributes. It uses no CLI, since those send
// such attributes only in a form that the framework's providers refuse.
func (s *Session) ReadFlat(ctx context.Context, obj *tfstate.Object) (*tfstate.Object, error) {
	s.job.Secrets.SeeObject(obj)
	s.conduct.current = readCall
	return s.fetch(ctx, func(ctx context.Context) (read *tfstate.Object, _ error) {
		err := s.directly(ctx, func(e *native.Engine) (err error) {
			read, err = e.Read(ctx, obj)
			return err
		})
		return read, err
	}, obj.Private)
}

// ReadData reads a data source.
func (s *Session) ReadData(ctx context.Context, config *engine.Config) (*tfstate.Object, error) {
	s.conduct.current = anyCall // a data source has no other
	return s.fetch(ctx, func(ctx context.Context) (*tfstate.Object, error) { return s.engine.ReadData(ctx, config) })
}

// Import returns the object at where, or nil if there is none.
func (s *Session) Import(ctx context.Context, where record.Locator) (*tfstate.Object, error) {
	identity, err := s.identity(where)
	if err != nil {
		return nil, err
	}
	s.conduct.current = importCall
	obj, err := s.fetch(ctx, func(ctx context.Context) (*tfstate.Object, error) { return s.engine.Import(ctx, where.ID, identity) })
	if err != nil {
		return nil, fmt.Errorf("import by %s: %w", where, err)
	}
	return obj, nil
}

// identity returns the identity in where under its schema, or cty.NilVal if it has none.
func (s *Session) identity(where record.Locator) (cty.Value, error) {
	ty := s.Schema.Identity
	switch {
	case where.Identity == nil:
		return cty.NilVal, nil
	case ty == cty.NilType:
		return cty.NilVal, errs.Invalidf("the type has no identity: give its ID")
	}
	names := tree.Keys(ty.AttributeTypes())
	for _, name := range tree.Keys(where.Identity) {
		if !ty.HasAttribute(name) {
			return cty.NilVal, errs.Invalidf("the identity has no attribute %q%s", name, schema.Suggest(name, names))
		}
	}
	identity, err := convert.Convert(tree.ToValue(where.Identity), cty.ObjectWithOptionalAttrs(ty.AttributeTypes(), names))
	if err != nil {
		return cty.NilVal, errs.Invalidf("the identity: %w", err)
	}
	return identity, nil
}

// Validate has the provider check a configuration, and checks where against the type's
// identity. The session must be for [NeedValidator], or for an ephemeral resource.
func (s *Session) Validate(ctx context.Context, config *engine.Config, where record.Locator) error {
	if _, err := s.identity(where); err != nil {
		return err
	}
	s.conduct.current = anyCall
	return s.callProvider(ctx, func(ctx context.Context) error {
		return s.engine.(*native.Engine).Validate(ctx, s.job.Kind.Validator(), config.Value)
	})
}

// Plan is [engine.Engine.Plan], unless the last plan can be reused.
func (s *Session) Plan(ctx context.Context, prior *tfstate.Object, want engine.Desired, replace bool) (plan *engine.Plan, _ error) {
	if !replace && s.reusesPlan(prior, want) {
		s.conduct.returned = anyCall
		return &engine.Plan{Action: engine.None}, nil
	}
	s.conduct.current = planCall
	warned := len(s.engine.Warnings())
	err := s.callProvider(ctx, func(ctx context.Context) (err error) {
		if !want.HasUnknown {
			plan, err = s.engine.Plan(ctx, prior, want, replace)
			return err
		}
		return s.directly(ctx, func(e *native.Engine) (err error) {
			plan, err = e.Plan(ctx, prior, want, replace)
			return err
		})
	})
	s.notePlan(prior, want, err == nil && plan.Action == engine.None && len(s.engine.Warnings()) == warned)
	if err != nil {
		return nil, err
	}
	if plan.Action == engine.None {
		s.conduct.returned = anyCall // no call is left to fail
	} else {
		s.job.Secrets.SeePlan(plan.After)
		plan.Apply = s.watched(plan.Apply)
	}
	return plan, nil
}

// PlanDestroy returns the effect that destroys obj.
func (s *Session) PlanDestroy(ctx context.Context, obj *tfstate.Object) (effect engine.Effect, _ error) {
	s.conduct.current = planCall
	err := s.callProvider(ctx, func(ctx context.Context) (err error) {
		effect, err = s.engine.PlanDestroy(ctx, obj)
		return err
	})
	return s.watched(effect), err
}

// watched returns effect with its conduct noted and its error redacted.
func (s *Session) watched(effect engine.Effect) engine.Effect {
	return s.redacted(func(ctx context.Context) (*tfstate.Object, error) {
		s.conduct.current = applyCall
		obj, err := effect(ctx)
		return obj, s.explain(ctx, s.lease, err)
	})
}

func (s *Session) redacted(effect engine.Effect) engine.Effect {
	return func(ctx context.Context) (*tfstate.Object, error) {
		obj, err := effect(ctx)
		s.job.Secrets.SeeObject(obj)
		clean := redact.Error(err, s.job.Secrets)
		late, ok := errors.AsType[*engine.LateError](err)
		if !ok {
			return obj, clean
		}
		s.leasePassed = true
		unwatch := s.lease.Process.logs.watch(s.job.Secrets)
		return obj, &engine.LateError{Err: clean, Wait: func(ctx context.Context) (*tfstate.Object, error) {
			defer s.lease.Release()
			defer unwatch()
			obj, err := late.Wait(ctx)
			s.job.Secrets.SeeObject(obj)
			return obj, redact.Error(err, s.job.Secrets)
		}}
	}
}

// ListSchema returns the schema of the type's query. If it cannot be listed, the error names
// the provider's version, since each release lists more.
func (s *Session) ListSchema() (*schema.Resource, error) {
	if !s.Schemas.Has(plugin.Listable, s.job.Type) {
		release := strings.TrimSpace(s.config.Binary.Address.ForDisplay() + " " + s.config.Binary.Version)
		return nil, errs.Invalidf("%s cannot list %s", release, s.job.Type)
	}
	return s.Schemas.Lookup(plugin.Listable, s.job.Type)
}

// List returns all objects of the type that query, a tree, selects.
func (s *Session) List(ctx context.Context, query any) (listed []engine.Listed, _ error) {
	querySchema, err := s.Schemas.Lookup(plugin.Listable, s.job.Type)
	if err != nil {
		return nil, errs.Invalid(err)
	}
	config, err := (&tfconfig.Spec{Parameters: query}).Config(querySchema)
	if err != nil {
		return nil, err
	}
	s.conduct.current = otherCall
	err = s.callProvider(ctx, func(ctx context.Context) error {
		return s.directly(ctx, func(e *native.Engine) (err error) {
			listed, err = e.List(ctx, querySchema, config.Value)
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("list the objects: %w", err)
	}
	for _, one := range listed {
		s.job.Secrets.SeeObject(one.Object)
	}
	return listed, nil
}

// Move turns obj, which the provider has stored as another type, into one of the session's.
func (s *Session) Move(ctx context.Context, obj *tfstate.Object, sourceType string) (*tfstate.Object, error) {
	s.job.Secrets.SeeObject(obj)
	s.conduct.current = otherCall
	return s.fetch(ctx, func(ctx context.Context) (moved *tfstate.Object, _ error) {
		err := s.directly(ctx, func(e *native.Engine) (err error) {
			moved, err = e.Move(ctx, obj, s.config.Binary.Source, sourceType)
			return err
		})
		return moved, err
	})
}

// directly runs use with the native engine, for a call that no CLI command makes by itself.
func (s *Session) directly(ctx context.Context, use func(*native.Engine) error) error {
	if e, ok := s.engine.(*native.Engine); ok {
		return use(e)
	}
	return s.withNative(ctx, use)
}
