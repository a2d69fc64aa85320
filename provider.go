package settle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/cliengine"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/once"
	"github.com/settle/settle/internal/plugin"
)

// providerRequest is the part of a Setup that decides which provider it gets.
type providerRequest struct {
	ProviderRequirement
	path   string
	linked bool
}

func requestOf(setup Setup) providerRequest {
	return providerRequest{setup.Requirement, setup.Path, setup.ProtoV5 != nil || setup.ProtoV6 != nil}
}

// provider is one binary, or one linked server, in whatever configuration.
type provider struct {
	address tfaddr.Provider
	source  string // the address in full
	version string // empty if unknown
	path    string // empty if linked

	schemas      atomic.Pointer[stampedSchemas]
	installation once.Value[*cliengine.Installation]
}

// fileStamp tells when a binary has been replaced under its name.
type fileStamp struct{ size, modified int64 }

type stampedSchemas struct {
	*plugin.Schemas
	stamp fileStamp
}

func (p *provider) stamp() fileStamp {
	info, err := os.Stat(p.path)
	if err != nil {
		return fileStamp{} // starting it will say what is wrong
	}
	return fileStamp{info.Size(), info.ModTime().UnixNano()}
}

// schemasFor returns the schemas that all processes of one binary share.
func (p *provider) schemasFor(ctx context.Context, running *plugin.Provider, stamp fileStamp) (*plugin.Schemas, error) {
	known := p.schemas.Load()
	current := known != nil && known.stamp == stamp
	if current && known.Optional {
		return known.Schemas, nil
	}
	fetched, err := running.FetchSchemas(ctx)
	if err != nil {
		return nil, err
	}
	if !current {
		p.schemas.CompareAndSwap(known, &stampedSchemas{fetched, stamp})
		known = p.schemas.Load()
	}
	if known.stamp != stamp {
		return fetched, nil
	}
	return known.Schemas, nil
}

func parseSource(source string) (tfaddr.Provider, error) {
	if !strings.Contains(source, "/") {
		return tfaddr.Provider{}, invalid(fmt.Errorf(`the provider's source is %q, and must be like "hashicorp/random"`, source))
	}
	address, err := tfaddr.ParseProviderSource(source)
	if err != nil {
		return address, invalid(fmt.Errorf("the provider's source %q: %w", source, err))
	}
	return address, nil
}

func findProvider(r providerRequest, mirrors []string) (*provider, error) {
	address, err := parseSource(r.Source)
	if err != nil {
		return nil, err
	}
	var constraints version.Constraints
	if r.Version != "" {
		if constraints, err = version.NewConstraint(r.Version); err != nil {
			return nil, invalid(fmt.Errorf("the version of %s: %w", r.Source, err))
		}
	}
	p := &provider{address: address, source: address.String()}
	if exact, err := version.NewSemver(r.Version); err == nil {
		p.version = exact.String()
	}
	switch {
	case r.linked:
	case r.path != "":
		p.path, err = executable(r.path)
	case len(mirrors) == 0:
		err = errors.New("there is nowhere to look: set Setup.Path, or give the store WithMirror or WithDownloads")
	default:
		var found mirror.Package
		if found, err = mirror.Find(mirrors, address, constraints); err == nil {
			p.path, p.version = found.Path, found.Version.String()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrProviderNotFound, strings.TrimSpace(r.Source+" "+r.Version), err)
	}
	return p, nil
}

func executable(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", fmt.Errorf("%s is a directory, not the provider's binary", path)
	}
	return filepath.Abs(path)
}

func (s *WorkspaceStore) download(ctx context.Context, r ProviderRequirement) error {
	address, err := parseSource(r.Source)
	if err != nil {
		return err
	}
	c, err := s.cli(ctx, "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeouts.Read)
	defer cancel()
	c.Env = s.downloads.Env
	err = cliengine.Download(ctx, c, s.downloads.Dir, address, r.Version)
	return redactError(err, (&binding{setup: Setup{Env: c.Env}}).secrets)
}
