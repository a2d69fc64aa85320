package settle

import (
	"context"
	"sync"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/tfconfig"
)

// connect gives the run its engine and its schema.
func (r *run) connect(kind plugin.Kind) error {
	if err := r.enter(); err != nil {
		return err
	}
	if r.store.engine == EngineCLI {
		return r.connectCLI(kind)
	}
	return r.connectNative(kind, forEngine)
}

func (r *run) connectNative(kind plugin.Kind, why purpose) error {
	err := r.ask(func(ctx context.Context) (err error) {
		r.lease, err = r.leaseProcess(ctx, why, false)
		return err
	})
	if err != nil {
		return err
	}
	r.cleanup = append(r.cleanup, r.lease.Release)
	if err := r.use(r.lease.lease.Process.schemas, kind); err != nil {
		return err
	}
	r.engine = r.native(r.lease, &r.slot.memo)
	return nil
}

func (r *run) native(in *InUse, memo *native.Memo) *native.Engine {
	p := in.lease.Process
	return &native.Engine{
		Provider: p.Provider, Lease: in.lease, Schemas: p.schemas,
		Type: r.w.desired.Type, Schema: r.schema, Grace: r.store.grace, Memo: memo,
	}
}

func (r *run) providerBlock() (tfconfig.Provider, error) {
	parameters, err := r.w.shape(r.schemas.Provider)
	return tfconfig.Provider{
		Address: r.w.provider.address, Version: r.w.setup.Requirement.Version,
		Schema: r.schemas.Provider.Object, Parameters: parameters,
	}, err
}

// loadSchemas needs a process only if the provider's schemas are not yet known.
func (r *run) loadSchemas() error {
	if known := r.w.provider.schemas.Load(); known != nil && known.stamp == r.w.provider.stamp() {
		r.schemas = known.Schemas
		return nil
	}
	return r.ask(func(ctx context.Context) error {
		in, err := r.leaseProcess(ctx, forSchemas, true)
		if err == nil {
			r.schemas = in.lease.Process.schemas
			in.Release()
		}
		return err
	})
}

// lookUp gives the run its schema and no engine.
func (r *run) lookUp(kind plugin.Kind) error {
	if err := r.loadSchemas(); err != nil {
		return err
	}
	return r.use(r.schemas, kind)
}

func (r *run) use(schemas *plugin.Schemas, kind plugin.Kind) (err error) {
	r.schemas = schemas
	if r.schema, err = schemas.Lookup(kind, r.w.desired.Type); err != nil {
		return invalid(err)
	}
	r.config = sync.OnceValues(func() (*engine.Config, error) { return r.w.desired.config(r.schema) })
	m := r.masks()
	r.known.update(func() { r.known.masks = m })
	return nil
}

// schedule asks the setup's scheduler for a lease, which may have no process.
func (r *run) schedule(ctx context.Context, scheduler ProviderScheduler, why purpose, exclusive bool) (*InUse, error) {
	if scheduler == nil {
		scheduler = r.store.scheduler
	}
	setup := r.w.original()
	setup.launch = &launch{binding: r.w.binding, host: &r.store.host, purpose: why, workspace: r.slot.key, exclusive: exclusive}
	in, err := scheduler.Start(ctx, setup)
	if in == nil && err == nil {
		in = &InUse{}
	}
	return in, err
}

// leaseProcess starts a private process if the scheduler keeps none.
func (r *run) leaseProcess(ctx context.Context, why purpose, exclusive bool) (*InUse, error) {
	in, err := r.schedule(ctx, r.w.setup.Scheduler, why, exclusive)
	if err != nil || in.lease != nil {
		return in, err
	}
	return r.schedule(ctx, nil, why, true)
}

// ask runs a step that changes no object, within the read timeout, and redacts
// its error. A process that lets the timeout pass may be hung, so it is retired.
func (r *run) ask(step func(context.Context) error) error {
	ctx, cancel := r.reading()
	defer cancel()
	err := step(ctx)
	if err != nil && r.lease != nil && timedOut(ctx) {
		r.lease.lease.Interrupt()
	}
	return r.redact(err)
}
