package settle

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tree"
)

// binding is a Setup whose provider has been found, copied out of the caller's
// reach.
type binding struct {
	setup         Setup // without its Configuration
	provider      *provider
	configuration any
	handle        ProviderHandle
	// plain means that the requirement alone would bind to the same.
	plain bool
}

func newBinding(setup Setup, p *provider, engine Engine) (*binding, error) {
	configuration, err := copyTree(map[string]any(setup.Configuration))
	if err != nil {
		return nil, invalid(fmt.Errorf("the provider's configuration: %w", err))
	}
	if len(setup.Configuration) == 0 {
		configuration = nil
	}
	setup.Configuration, setup.Env = nil, maps.Clone(setup.Env)
	env := make(map[string]any, len(setup.Env))
	for name, value := range setup.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return nil, invalid(errors.New("a name in Env is empty or has an = sign, or a name or value has a NUL"))
		}
		if err := tree.CheckUnprinted(value); err != nil {
			return nil, invalid(fmt.Errorf("%s in Env: %w", name, err))
		}
		env[name] = value
	}
	sum := tree.Digest(string(engine), p.source, p.version, p.path, configuration, env)
	return &binding{setup: setup, provider: p, configuration: configuration, handle: ProviderHandle(hex.EncodeToString(sum[:]))}, nil
}

// original returns a Setup that binds to the same.
func (b *binding) original() Setup {
	setup := b.setup
	setup.Configuration, _ = b.configuration.(map[string]any)
	return setup
}

// shape checks the provider's configuration against its schema.
func (b *binding) shape(s *schema.Resource) (map[string]any, error) {
	shaped, err := s.Shape(b.configuration)
	if err == nil {
		_, err = s.Decode(shaped)
	}
	if err != nil {
		return nil, invalid(fmt.Errorf("the provider's configuration: %w", err))
	}
	return shaped, nil
}

// bind finds setup's provider, once for each request.
func (s *WorkspaceStore) bind(ctx context.Context, setup Setup) (*binding, error) {
	if err := setup.checkVersion(); err != nil {
		return nil, err
	}
	plain := len(setup.Configuration) == 0 && len(setup.Env) == 0 && setup.Path == "" && !requestOf(setup).linked
	setup = s.override(setup)
	request := requestOf(setup)
	p, err := s.providers.Get(ctx, request, func() (*provider, error) {
		p, err := findProvider(request, s.mirrors)
		if !errors.Is(err, ErrProviderNotFound) || request.path != "" || s.downloads.Dir == "" || s.disableInit {
			return p, err
		}
		if err := s.download(ctx, setup.Requirement); err != nil {
			return nil, fmt.Errorf("download %s: %w", setup.Requirement.Source, err)
		}
		return findProvider(request, s.mirrors)
	})
	if err != nil {
		return nil, err
	}
	b, err := newBinding(setup, p, s.engine)
	if err == nil {
		b.plain = plain
	}
	return b, err
}

// checkVersion catches a provider's version in the field for the CLI's, where it
// would pin nothing. Both CLIs are at major version 1.
func (s Setup) checkVersion() error {
	if s.Version == "" || s.Requirement.Version != "" {
		return nil
	}
	if v, err := version.NewVersion(s.Version); err != nil || v.Segments()[0] > 1 {
		return invalid(fmt.Errorf("%q is in Setup.Version, which is the CLI's: a provider's goes in Requirement.Version", s.Version))
	}
	return nil
}

// override returns what [WithProviderOverride] puts in the place of setup.
func (s *WorkspaceStore) override(setup Setup) Setup {
	for _, o := range slices.Backward(s.overrides) {
		if address, err := parseSource(setup.Requirement.Source); err == nil && mirror.Same(address, o.address) {
			o.setup.Requirement, o.setup.Name = setup.Requirement, setup.Name
			return o.setup
		}
	}
	return setup
}

func (b *binding) reference() providerRef {
	return providerRef{Source: b.provider.source, Version: b.provider.version, Setup: b.setup.Name, Plain: b.plain}
}
