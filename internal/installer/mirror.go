package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/cliconfig"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/lockfile"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/registry"
)

// Mirror is a filesystem mirror to fill.
type Mirror struct {
	Dir       string
	Env       map[string]string
	Platforms []string
	// LockFile is not used if it is empty.
	LockFile string
	// Progress may be nil. Its package has no more than a source, a version and a platform.
	Progress func(pkg Mirrored, received, size int64)
}

// Mirrored is a package in a mirror. Package settle documents its fields.
type Mirrored struct {
	Source, Version, Platform string
	Dir, Hash, SignedBy       string
	Fetched                   bool
}

// Fill adds a package for each requirement and platform. It writes the lock file if it
// gets them all, and otherwise returns those that it got.
func (m Mirror) Fill(ctx context.Context, requirements []Requirement) (all []Mirrored, _ error) {
	file, err := readOrStart(m.LockFile)
	if err != nil {
		return nil, err
	}
	config, err := cliconfig.Load(m.Env, "")
	if err != nil {
		return nil, errs.Invalid(err)
	}
	if config.Missing != "" { // the defaults lead to the public registry, which it may have been there to avoid
		return nil, errs.Invalidf("the CLI configuration %s does not exist", config.Missing)
	}
	client, err := registry.New(config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	entries := map[tfaddr.Provider]lockfile.Entry{}
	for _, r := range requirements {
		if r.HostImplied { // a second entry would take the place of tofu's
			r.Provider, _, _ = file.Find(r.Provider)
		}
		var entry lockfile.Entry
		if was, found := file.Entries[r.Provider]; found && (r.Versions == nil || r.Versions.Allows(was.Version)) {
			entry, r.Versions = was, mirror.Exactly(was.Version)
		}
		packages, err := m.fill(ctx, client, r, &entry)
		if all = append(all, packages...); err != nil {
			return all, fmt.Errorf("mirror %s: %w", r, err)
		}
		entries[r.Provider] = entry
	}
	if m.LockFile == "" || !merge(file, entries) {
		return all, nil
	}
	return all, updateLockFile(ctx, m.LockFile, entries)
}

// fill adds the packages of one requirement, which must match entry if it has hashes. It
// puts their version and their hashes in entry.
func (m Mirror) fill(ctx context.Context, client *registry.Client, r Requirement, entry *lockfile.Entry) (all []Mirrored, _ error) {
	cache, err := openCache(ctx, m.Dir, r.Provider)
	if err != nil {
		return nil, err
	}
	defer cache.close()
	var locked *lock
	if len(entry.Hashes) > 0 {
		locked = &lock{*entry, r.Provider, m.LockFile}
	}
	var release *registry.Release
	for _, platform := range m.Platforms {
		pkg := Mirrored{Source: r.Provider.String(), Platform: platform}
		if locked != nil {
			dir := cache.dir(locked.Version, platform)
			if hash := hashOf(ctx, dir); hash != "" && slices.Contains(locked.Hashes, hash) && mirror.Executable(dir, r.Provider) != "" {
				pkg.Version, pkg.Dir, pkg.Hash = locked.Version.String(), dir, hash
				all = append(all, pkg)
				continue
			}
		}
		if release == nil {
			if release, err = client.Choose(ctx, r.Provider, r.Versions); err != nil {
				return all, err
			}
		}
		pkg.Version = release.Version.String()
		a, err := cache.fetch(ctx, release, platform, locked, func(received, size int64) {
			if m.Progress != nil {
				m.Progress(pkg, received, size)
			}
		})
		if err != nil {
			return all, err
		}
		pkg.Dir, pkg.Hash, pkg.SignedBy, pkg.Fetched = a.dir, a.hash, a.signedBy, true
		all = append(all, pkg)
		entry.Version, entry.Hashes = a.version, append(slices.Clip(entry.Hashes), a.hash)
		// What a source says today of the other platforms must not widen an earlier lock.
		if locked == nil {
			entry.Hashes = append(entry.Hashes, a.zipHashes...)
		}
	}
	return all, nil
}

// readOrStart reads a lock file, which need not exist yet.
func readOrStart(path string) (*lockfile.File, error) {
	file, err := lockfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &lockfile.File{Path: path, Entries: map[tfaddr.Provider]lockfile.Entry{}}, nil
	} else if err != nil {
		return nil, errs.Invalidf("the lock file: %w", err)
	}
	return file, nil
}

// merge puts entries in file, and reports whether that changed it.
func merge(file *lockfile.File, entries map[tfaddr.Provider]lockfile.Entry) (changed bool) {
	before := file.Encode()
	for p, entry := range entries {
		if was, found := file.Entries[p]; found && was.Version.String() == entry.Version.String() {
			entry.Hashes = slices.Concat(was.Hashes, entry.Hashes)
		}
		file.Entries[p] = entry
	}
	return !bytes.Equal(before, file.Encode())
}

// updateLockFile reads the file again, so as to keep what another process has added.
func updateLockFile(ctx context.Context, path string, entries map[tfaddr.Provider]lockfile.Entry) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	unlock, err := lockName(ctx, dir, filepath.Base(path))
	if err != nil {
		return err
	}
	defer unlock()
	file, err := readOrStart(path)
	if err != nil {
		return err
	}
	merge(file, entries)
	if err := atomicfile.Write(afero.NewOsFs(), path, file.Encode()); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}
