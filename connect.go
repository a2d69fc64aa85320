package settle

import (
	"context"
	"maps"
	"os"
	"sync"

	"github.com/settle/settle/internal/cliengine"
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

func (r *run) connectCLI(kind plugin.Kind) error {
	e := &cliengine.Engine{Host: cliHost{r}, TempDir: r.store.host.tempDir, Type: r.w.desired.Type}
	err := r.ask(func(ctx context.Context) (err error) {
		e.CLI, err = r.store.cli(ctx, r.w.setup.Version)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.lookUp(kind); err != nil {
		return err
	}
	if e.Provider, err = r.providerBlock(); err != nil {
		return err
	}
	e.Provider.Version = "" // the binary is already chosen
	e.Schema, r.engine, r.cleanup = r.schema, e, append(r.cleanup, e.Close)
	return nil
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

// cliHost is a run as the CLI engine sees it.
type cliHost struct{ *run }

func (h cliHost) Lock() *os.File { return inheritable(h.slot.lock) }

func (h cliHost) Native(ctx context.Context, use func(*native.Engine) error) error {
	in, err := h.leaseProcess(ctx, forEngine, true)
	if err != nil {
		return err
	}
	defer in.Release()
	return use(h.native(in, new(native.Memo)))
}

func (h cliHost) Connect(ctx context.Context, exclusive bool) (cliengine.Connection, error) {
	in, err := h.schedule(ctx, h.w.setup.Scheduler, forCLI, exclusive)
	if err == nil && in.lease == nil {
		if h.w.provider.path != "" {
			return h.install(ctx)
		}
		in, err = h.schedule(ctx, nil, forCLI, true)
	}
	if err != nil {
		return cliengine.Connection{}, err
	}
	return cliengine.Connection{
		Env: map[string]string{"TF_REATTACH_PROVIDERS": in.Attachment(), "TF_CLI_CONFIG_FILE": os.DevNull},
		Err: in.lease.Process.Err,
		Abort: func() bool {
			in.lease.Interrupt()
			return in.lease.Abort() && !in.lease.Process.IsLinked()
		},
		Release: func() {
			if timedOut(ctx) {
				in.lease.Interrupt()
			}
			in.Release()
		},
	}, nil
}

// install connects a command that runs the provider itself.
func (h cliHost) install(ctx context.Context) (cliengine.Connection, error) {
	s, p := h.store, h.w.provider
	installation, err := p.installation.Get(ctx, func() (*cliengine.Installation, error) {
		c, err := s.cli(ctx, "")
		if err != nil {
			return nil, err
		}
		return cliengine.Install(ctx, c, s.host.tempDir, p.address, p.version, p.path, !s.disableInit)
	})
	if err != nil {
		return cliengine.Connection{}, err
	}
	env := map[string]string{}
	maps.Copy(env, h.w.setup.Env)
	maps.Copy(env, installation.Env)
	return cliengine.Connection{
		Env: env, Files: installation.Files, Err: func() error { return nil }, Release: func() {},
		Abort: func() bool { return true }, // it was killed with the CLI's process group
	}, nil
}
