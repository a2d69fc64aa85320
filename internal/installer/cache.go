package installer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/filelock"
	"github.com/settle/settle/internal/mirror"
	"github.com/settle/settle/internal/registry"
	"github.com/settle/settle/internal/scratch"
)

// cache is the right to add one provider's packages to a mirror, which one holder among
// all processes has at a time.
//
// A package is fetched, checked and unpacked in a staging directory, and then renamed
// into place, so readers need no lock. What a crash leaves in staging is swept by the
// next holder.
type cache struct {
	root     string
	provider tfaddr.Provider
	staging  *scratch.Dir
	unlock   func()
}

// openCache waits for the cache of p under root. The caller must close it.
func openCache(ctx context.Context, root string, p tfaddr.Provider) (*cache, error) {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	unlock, err := lockName(ctx, root, p.String())
	if err != nil {
		return nil, err
	}
	scratch.Sweep(root)
	staging, err := scratch.New(root)
	if err != nil {
		unlock()
		return nil, err
	}
	return &cache{root, p, staging, unlock}, nil
}

func (c *cache) close() {
	c.staging.Remove()
	c.unlock()
}

// lockName waits until no other caller in any process holds name in dir. It leaves no
// file behind.
func lockName(ctx context.Context, dir, name string) (unlock func(), _ error) {
	path := filepath.Join(dir, fmt.Sprintf(".settle-%.8x.lock", sha256.Sum256([]byte(name))))
	for {
		held, err := filelock.Try(path)
		if err == nil {
			return func() {
				_ = os.Remove(path) // if it stays, the next holder uses it
				_ = held.Close()
			}, nil
		}
		// The last holder may just have removed the file.
		if _, noDir := os.Stat(dir); noDir != nil || !errors.Is(err, filelock.ErrHeld) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for another process that holds %s: %w", name, context.Cause(ctx))
		}
	}
}

// added is a package that is in the cache.
type added struct {
	version *version.Version
	dir     string
	// hash is that of its files, and zipHashes are those of archives that are vouched for.
	hash      string
	zipHashes []string
	signedBy  string
}

// archive is where the last package that was fetched is, if it came packed.
func (c *cache) archive() string { return filepath.Join(c.staging.Path, "package.zip") }

func (c *cache) dir(v *version.Version, platform string) string {
	return filepath.Join(mirror.Home(c.root, c.provider), v.String(), platform)
}

// fetch gets one package of release, and adds it.
func (c *cache) fetch(ctx context.Context, release *registry.Release, platform string, locked *lock, progress registry.Progress) (added, error) {
	pkg, err := release.Fetch(ctx, platform, c.archive(), progress)
	if err != nil {
		return added{}, err
	}
	defer pkg.Close()
	return c.add(ctx, pkg, release.Version, platform, locked)
}

// add unpacks pkg into the mirror, in place of whatever is there under its name, if it
// matches locked or that is nil.
func (c *cache) add(ctx context.Context, pkg *registry.Package, v *version.Version, platform string, locked *lock) (a added, err error) {
	a = added{version: v, dir: c.dir(v, platform), zipHashes: pkg.Signature.Hashes, signedBy: pkg.Signature.KeyID}
	if a.hash, err = pkg.Hash(ctx); err != nil {
		return a, err
	}
	if own, err := pkg.ZipHash(); err != nil {
		return a, err
	} else if own != "" {
		a.zipHashes = append(a.zipHashes, own)
	}
	if locked != nil {
		if matches, err := pkg.Matches(ctx, locked.Hashes); !matches {
			return a, cmp.Or(err, locked.mismatch("the package for "+platform, a.hash))
		}
	}
	if hashOf(ctx, a.dir) == a.hash && mirror.Executable(a.dir, c.provider) != "" {
		return a, nil // it may be running
	}
	fresh, stale := filepath.Join(c.staging.Path, "new"), filepath.Join(c.staging.Path, "old")
	defer os.RemoveAll(stale)
	if err := pkg.Extract(ctx, fresh, c.provider); err != nil {
		return a, err
	}
	if err := atomicfile.SyncDir(afero.NewOsFs(), fresh); err != nil {
		return a, err
	}
	if err := os.MkdirAll(filepath.Dir(a.dir), 0o755); err != nil {
		return a, err
	}
	if err := os.Rename(a.dir, stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return a, err
	}
	return a, os.Rename(fresh, a.dir)
}

// keepArchive adds the archive that was last fetched, as this platform's of version v.
func (c *cache) keepArchive(v *version.Version) error {
	return os.Rename(c.archive(), filepath.Join(mirror.Home(c.root, c.provider), mirror.ArchiveName(c.provider, v.String(), mirror.Platform)))
}

// hashOf returns the hash of an unpacked package, or "" if there is none that can be read.
func hashOf(ctx context.Context, dir string) string {
	contents, err := mirror.OpenDir(dir)
	if err != nil {
		return ""
	}
	hash, _ := contents.Hash(ctx)
	return hash
}
