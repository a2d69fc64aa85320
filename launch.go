package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	utilexec "k8s.io/utils/exec"

	"github.com/settle/settle/internal/native"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/pool"
)

// purpose is what a process is started for. One process never serves two.
type purpose string

const (
	forEngine  purpose = "e" // configured by us
	forCLI     purpose = "c" // configured by each command that attaches to it
	forSchemas purpose = "s" // never configured, so it needs no credentials
)

// launch is everything that a scheduler needs to choose or start a process.
type launch struct {
	*binding
	*host
	purpose   purpose
	workspace string
	exclusive bool
}

// host is what a store lends to the processes that are started for it.
type host struct {
	tempDir  string
	executor utilexec.Interface
	log      logr.Logger
	metrics  *storeMetrics
	// redact removes the secrets of all running operations, any of which may be
	// in a shared process's last words.
	redact func(string) string
}

// launchOf serves a caller who uses a scheduler or a runner without a store.
func launchOf(setup Setup) (*launch, error) {
	if setup.launch != nil {
		return setup.launch, nil
	}
	p, err := findProvider(requestOf(setup), nil)
	if err != nil {
		return nil, err
	}
	b, err := newBinding(setup, p, EngineCLI)
	if err != nil {
		return nil, err
	}
	unobserved, _ := newMetrics(nil) // only registering can fail
	h := &host{metrics: unobserved, redact: func(text string) string { return b.secrets().Redact(text) }}
	return &launch{binding: b, host: h, purpose: forCLI}, nil
}

// process is a running provider that is ready for its purpose.
type process struct {
	*plugin.Provider
	schemas    *plugin.Schemas // nil for a CLI
	attachment string          // only for a CLI
}

func (l *launch) start(ctx context.Context, why pool.Reason, opts []SharedProviderOption) (*process, error) {
	options := processOptions{executor: l.executor, log: l.log}
	for _, opt := range opts {
		opt(&options)
	}
	stamp := l.provider.stamp()
	running, err := l.run(ctx, options)
	if err != nil {
		return nil, err
	}
	l.observe(running, why, options.log)
	p := &process{Provider: running}
	if err := l.prepare(ctx, p, stamp); err != nil {
		running.Close()
		return nil, fmt.Errorf("provider %s: %w", l.provider.address.ForDisplay(), err)
	}
	return p, nil
}

func (l *launch) run(ctx context.Context, options processOptions) (_ *plugin.Provider, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the linked provider's factory panicked")
		}
	}()
	common := plugin.Options{TempDir: l.tempDir, Attachable: l.purpose == forCLI, Redact: l.redact}
	switch {
	case l.setup.ProtoV6 != nil:
		return plugin.Link6(l.setup.ProtoV6(), common)
	case l.setup.ProtoV5 != nil:
		return plugin.Link5(l.setup.ProtoV5(), common)
	}
	binary := plugin.Binary{Path: l.provider.path, Args: options.args, Env: l.setup.Env, Executor: options.executor}
	return plugin.Start(ctx, binary, common)
}

func (l *launch) observe(p *plugin.Provider, why pool.Reason, log logr.Logger) {
	log = log.WithValues("provider", l.provider.source, "version", l.provider.version)
	log.V(1).Info("started provider", "reason", cmp.Or(why, "needed"))
	if why != "" {
		l.metrics.restarts.WithLabelValues(string(why)).Inc()
	}
	if p.IsLinked() {
		return
	}
	running := l.metrics.processes.WithLabelValues("provider")
	running.Inc()
	p.OnEnd(func() {
		running.Dec()
		log.V(1).Info("provider ended")
	})
}

func (l *launch) prepare(ctx context.Context, p *process, stamp fileStamp) (err error) {
	if l.purpose == forCLI {
		p.attachment = p.Attachment(l.provider.source)
		return nil
	}
	if p.schemas, err = l.provider.schemasFor(ctx, p.Provider, stamp); err != nil || l.purpose == forSchemas {
		return err
	}
	shaped, err := l.shape(p.schemas.Provider)
	if err != nil {
		return err
	}
	config, _ := p.schemas.Provider.Decode(shaped) // shape has tried it
	return native.Configure(ctx, p.Provider, p.schemas, config)
}
