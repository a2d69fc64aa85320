package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/settle/settle/internal/cli"
)

// Limits on a snapshot, which is held in memory.
const (
	maxFiles = 50_000
	maxBytes = 512 << 20
)

// ignored are the names of what version control, editors and the CLI itself
// leave beside a module.
var ignored = []string{
	".git", ".hg", ".svn", ".terraform", ".terragrunt-cache", ".DS_Store",
	"*.tfstate", "*.tfstate.backup", "*.tfstate.*.backup", ".*.lock.info", "terraform.tfstate.d",
	"*~", ".#*", "#*#", ".*.sw?",
}

// A place is a path on disk, and where it goes in the tree. They part ways at a
// symbolic link, since the tree has a copy of the link's target.
type place struct{ disk, tree string }

// taker holds what Take has found so far.
type taker struct {
	*Snapshot
	root    place
	exclude string
	flavor  cli.Flavor

	origins      map[string]string // the disk path of each tree path
	bytes        int64
	loaded       map[string]bool // modules, by tree path
	requirements map[string]bool
	variables    map[string]bool // of the root module: whether each is sensitive
}

func resolve(name string) (string, error) {
	if name == "" {
		return "", errors.New("no directory is given")
	}
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// follow returns the place that a relative path leads to.
func (p place) follow(name string) (place, error) {
	if filepath.IsAbs(name) {
		return place{}, fmt.Errorf("%s is not relative to the module", name)
	}
	tree := path.Join(p.tree, filepath.ToSlash(name))
	if !filepath.IsLocal(tree) {
		return place{}, fmt.Errorf("%s leads too far above %s", name, p.disk)
	}
	disk, err := filepath.EvalSymlinks(filepath.Join(p.disk, name))
	return place{disk: disk, tree: tree}, err
}

func (t *taker) include(from place, name string) error {
	p, err := from.follow(name)
	if err != nil {
		return fmt.Errorf("include %s: %w", name, err)
	}
	return t.copy(p, nil)
}

// copy adds a file, or a directory and all below it. It has been reached
// through the directories in parents.
func (t *taker) copy(p place, parents []string) error {
	if origin, ok := t.origins[p.tree]; ok {
		if origin != p.disk {
			return fmt.Errorf("%s means both %s and %s, by way of a symbolic link", relative(t.Root, p.tree), origin, p.disk)
		}
		return nil
	}
	if p.disk == t.exclude || slices.Contains(parents, p.disk) {
		return nil
	}
	if t.origins[p.tree] = p.disk; len(t.origins) > maxFiles {
		return fmt.Errorf("the module has more than %d files, at %s", maxFiles, p.disk)
	}
	info, err := os.Stat(p.disk)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return t.copyDir(p, append(parents, p.disk))
	case !info.Mode().IsRegular():
		if isInput(path.Base(p.tree)) {
			return fmt.Errorf("%s is not a regular file", p.disk)
		}
		return nil
	}
	data, err := t.read(p.disk, info)
	t.Files[p.tree] = File{Data: data, Executable: info.Mode()&0o100 != 0}
	return err
}

func (t *taker) copyDir(dir place, parents []string) error {
	entries, err := os.ReadDir(dir.disk)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if slices.ContainsFunc(ignored, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			continue
		}
		p := place{disk: filepath.Join(dir.disk, name), tree: path.Join(dir.tree, name)}
		if entry.Type()&fs.ModeSymlink != 0 {
			if p, err = dir.follow(name); err != nil {
				// Without a file that the CLI looks for, the module would
				// quietly mean something else.
				if isInput(name) {
					return fmt.Errorf("follow the link %s: %w", filepath.Join(dir.disk, name), err)
				}
				continue
			}
		}
		if err := t.copy(p, parents); err != nil {
			return err
		}
	}
	return nil
}

func (t *taker) read(name string, info fs.FileInfo) ([]byte, error) {
	if t.bytes += info.Size(); t.bytes > maxBytes {
		return nil, fmt.Errorf("the module is larger than %d MiB, at %s", maxBytes>>20, name)
	}
	return os.ReadFile(name)
}

// list returns the sorted names of the files directly in dir.
func (t *taker) list(dir place) (names []string) {
	for name := range t.Files {
		if path.Dir(name) == dir.tree {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

// isInput reports whether the CLI reads a file of this name unasked.
func isInput(name string) bool {
	return IsConfiguration(name) || isAutoVarFile(name) || name == lockFile
}

// IsConfiguration reports whether either CLI loads a file of this name as code.
func IsConfiguration(name string) bool {
	ext := path.Ext(strings.TrimSuffix(name, ".json"))
	return (ext == ".tf" || ext == ".tofu") && !strings.HasPrefix(name, ".")
}

func isAutoVarFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}
