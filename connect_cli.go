package settle

import (
	"context"
	"errors"
	"maps"
	"os"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/cliengine"
	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/plugin"
)

// cli returns the CLI, which must be of version minimum or later.
func (s *WorkspaceStore) cli(ctx context.Context, minimum string) (cli.CLI, error) {
	binary, err := s.binary.Get(ctx, func() (_ cli.Binary, err error) {
		path := s.cliPath
		if r := s.cliRelease; r != nil {
			path, err = cli.Install(ctx, cli.Release{Version: r.Version, Dir: r.Dir, URL: r.URL, PublicKey: r.PublicKey})
			if err != nil {
				return cli.Binary{}, err
			}
		}
		return cli.Find(ctx, path, s.host.executor)
	})
	if errors.Is(err, cli.ErrNotFound) {
		return cli.CLI{}, invalid(err)
	} else if err != nil {
		return cli.CLI{}, err
	}
	if err := binary.Require(minimum); err != nil {
		return cli.CLI{}, invalid(err)
	}
	return cli.CLI{Binary: binary, Executor: s.host.executor, Grace: s.grace, OnProcess: func(command string) func() {
		s.host.log.V(1).Info("running CLI", "command", command)
		running := s.host.metrics.processes.WithLabelValues("cli")
		running.Inc()
		return running.Dec
	}}, nil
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
			return in.lease.Abort() && !in.lease.Process.IsServing()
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
