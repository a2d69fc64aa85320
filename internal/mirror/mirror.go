// Package mirror finds providers in the CLIs' unpacked layout,
// HOST/NAMESPACE/TYPE/VERSION/OS_ARCH, which plugin caches have too.
package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/schema"
)

// Platform is the OS_ARCH of this program.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// registries serve the same providers under the same names.
var registries = []string{"registry.terraform.io", "registry.opentofu.org"}

// Same reports whether a and b are one provider, under either registry's host.
func Same(a, b tfaddr.Provider) bool {
	return a.Namespace == b.Namespace && a.Type == b.Type && slices.Contains(hosts(a), b.Hostname.String())
}

func hosts(p tfaddr.Provider) []string {
	host := p.Hostname.String()
	if i := slices.Index(registries, host); i >= 0 {
		return []string{host, registries[1-i]}
	}
	return []string{host}
}

// Package is a provider's binary.
type Package struct {
	Path    string
	Version *version.Version
}

// Dir returns where root keeps one version of p for this platform.
func Dir(root string, p tfaddr.Provider, version string) string {
	return filepath.Join(root, p.Hostname.String(), p.Namespace, p.Type, version, Platform)
}

// Find returns the highest version of p that want allows. Of equal versions it
// takes the first root's. A miss says what each root has instead.
func Find(roots []string, p tfaddr.Provider, want version.Constraints) (Package, error) {
	var best Package
	var report []string
	for _, root := range roots {
		for _, host := range hosts(p) {
			dir := filepath.Join(root, host, p.Namespace, p.Type)
			found, seen := scan(dir, p.Type)
			report = append(report, dir+" "+seen)
			for _, pkg := range found {
				if allows(want, pkg.Version) && (best.Path == "" || pkg.Version.GreaterThan(best.Version)) {
					best = pkg
				}
			}
		}
	}
	if best.Path == "" {
		return best, errors.New(strings.Join(report, "; "))
	}
	path, err := filepath.Abs(best.Path)
	return Package{Path: path, Version: best.Version}, err
}

// allows takes a prerelease only if it is asked for, as the CLIs do.
func allows(want version.Constraints, v *version.Version) bool {
	return want.Check(v) && (v.Prerelease() == "" || len(want) > 0)
}

// scan returns the usable versions in dir, and describes all that is there.
func scan(dir, name string) (found []Package, seen string) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "does not exist" + schema.Suggest(name, names(filepath.Dir(dir)))
	} else if err != nil {
		return nil, fmt.Sprintf("cannot be read (%v)", errors.Unwrap(err))
	}
	var notes []string
	for _, entry := range entries {
		v, err := version.NewSemver(entry.Name())
		if err != nil {
			if strings.HasSuffix(entry.Name(), ".zip") {
				notes = append(notes, entry.Name()+" (which must be unpacked)")
			}
			continue
		}
		platform := filepath.Join(dir, entry.Name(), Platform)
		files := names(platform)
		i := slices.IndexFunc(files, func(file string) bool { return isBinary(filepath.Join(platform, file), name) })
		if i < 0 {
			notes = append(notes, fmt.Sprintf("%s (with no executable for %s)", entry.Name(), Platform))
			continue
		}
		found, notes = append(found, Package{filepath.Join(platform, files[i]), v}), append(notes, entry.Name())
	}
	if notes == nil {
		return nil, "has no version"
	}
	return found, "has " + strings.Join(notes, ", ")
}

func names(dir string) []string {
	entries, _ := os.ReadDir(dir) // what cannot be listed is reported as not there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

func isBinary(path, name string) bool {
	info, err := os.Stat(path)
	return err == nil && strings.HasPrefix(info.Name(), "terraform-provider-"+name) &&
		info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || runtime.GOOS == "windows")
}
