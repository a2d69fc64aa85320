package settle

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/installer"
	"github.com/settle/settle/internal/lockfile"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/provider"
)

// WithMirror adds directories in which to find providers: filesystem mirrors, packed
// or unpacked, or plugin caches. They are never written to. By default there are none.
func WithMirror(dirs ...string) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.Mirrors = append(o.providers.Mirrors, dirs...) }
}

// WithLockFile has the store run only the providers and the versions that a
// .terraform.lock.hcl has, and only binaries whose packages match its hashes, whether
// they come from a mirror, a download or [Setup.Path]. Any other is an
// [ErrProviderNotFound]. A linked provider has no binary, and is not checked.
//
// The file is read once, by [NewWorkspaceStore]. By default there is none.
func WithLockFile(path string) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.Lock, o.lockErr = lockfile.Read(path) }
}

// Downloads says how providers are fetched. They come from their own registries, unless
// the CLIs' configuration, such as ~/.terraformrc, says otherwise. No CLI is needed.
type Downloads struct {
	// Dir keeps them, and is searched as a mirror. Processes may share it.
	Dir string
	// Env has the variables that a CLI would be given for this: TF_CLI_CONFIG_FILE,
	// TF_TOKEN_*, HTTPS_PROXY, NO_PROXY, SSL_CERT_FILE. As with a provider, little more
	// than HOME is taken from this program's own environment.
	Env map[string]string
}

// WithDownloads lets the store fetch a provider that no mirror has, on either engine.
// It checks the registry's signature and the package's checksum, and has as long as a
// read does: see [WithTimeouts]. By default the store does not touch the network.
func WithDownloads(d Downloads) WorkspaceStoreOption {
	return func(o *storeOptions) { o.providers.DownloadDir, o.providers.DownloadEnv = d.Dir, d.Env }
}

// MirrorRequest says what [Downloads.Mirror] is to fetch.
type MirrorRequest struct {
	Providers []ProviderRequirement
	// Platforms are such as "linux_arm64". The default is this program's.
	Platforms []string
	// LockFile is a .terraform.lock.hcl to create or to add to. A provider that it has
	// stays at that version if its requirement allows, and must then match its hashes.
	// By default none is used.
	LockFile string
	// Progress, if set, is called as an archive arrives. Its package has only a Source,
	// a Version and a Platform so far, and size is -1 if it is not known.
	Progress func(pkg MirroredPackage, received, size int64)
}

// MirroredPackage is one version of a provider, for one platform.
type MirroredPackage struct {
	// Source is the provider's address in full.
	Source, Version, Platform string
	// Dir has its files, and Hash is theirs, as a lock file has it.
	Dir, Hash string
	// SignedBy is the ID of the key whose signature was checked, if the package was
	// fetched from a registry.
	SignedBy string
	// Fetched is false if the package was in Dir already, and matched the lock file.
	Fetched bool
}

// Mirror fills d.Dir ahead of time, as for an image, with a mirror that [WithMirror] and
// both CLIs can use. It returns a package for each provider and platform, in that order.
// After an error it returns those that it has so far, and the lock file is unchanged.
func (d Downloads) Mirror(ctx context.Context, r MirrorRequest) ([]MirroredPackage, error) {
	if d.Dir == "" {
		return nil, errs.Invalidf("downloads need a Dir")
	}
	if err := proc.CheckEnv("Env", d.Env); err != nil {
		return nil, errs.Invalid(err)
	}
	requirements, err := r.requirements()
	platforms, badPlatform := r.platforms()
	if err = cmp.Or(err, badPlatform); err != nil {
		return nil, err
	}
	m := installer.Mirror{Dir: d.Dir, Env: d.Env, Platforms: platforms, LockFile: r.LockFile}
	if r.Progress != nil {
		m.Progress = func(pkg installer.Mirrored, received, size int64) { r.Progress(MirroredPackage(pkg), received, size) }
	}
	mirrored, err := m.Fill(ctx, requirements)
	var packages []MirroredPackage
	for _, pkg := range mirrored {
		packages = append(packages, MirroredPackage(pkg))
	}
	return packages, err
}

func (r MirrorRequest) requirements() (all []installer.Requirement, _ error) {
	for _, p := range r.Providers {
		next, err := provider.ParseRequirement(p.Source, p.Version)
		if err != nil {
			return nil, err
		}
		if r.LockFile != "" && slices.ContainsFunc(all, func(other installer.Requirement) bool { return other.Provider == next.Provider }) {
			return nil, errs.Invalidf("%s is named twice, and a lock file has one version of each provider", p.Source)
		}
		all = append(all, next)
	}
	return all, nil
}

var platformSyntax = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)

func (r MirrorRequest) platforms() (distinct []string, _ error) {
	for _, platform := range r.Platforms {
		if !platformSyntax.MatchString(platform) {
			return nil, errs.Invalidf(`the platform is %q, and must be like "linux_amd64"`, platform)
		}
		if !slices.Contains(distinct, platform) {
			distinct = append(distinct, platform)
		}
	}
	if distinct == nil {
		return []string{mirror.Platform}, nil
	}
	return distinct, nil
}
