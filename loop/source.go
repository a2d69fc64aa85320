package loop

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/settle/settle/internal/snapshot"
)

// Source says which configurations should exist.
type Source interface {
	// List returns all of them: one that it leaves out is withdrawn. If it
	// cannot be sure, it must return an error, which withdraws nothing.
	List(ctx context.Context) ([]Configuration, error)
}

// SourceFunc is a function that is a [Source].
type SourceFunc func(ctx context.Context) ([]Configuration, error)

// List calls f.
func (f SourceFunc) List(ctx context.Context) ([]Configuration, error) { return f(ctx) }

// Static is a source that always lists the same configurations.
func Static(configurations ...Configuration) Source {
	configurations = slices.Clone(configurations)
	return SourceFunc(func(context.Context) ([]Configuration, error) { return slices.Clone(configurations), nil })
}

// Directory is a source with one configuration for each subdirectory of root,
// named after it. Shared code goes in one that is called "modules", or whose
// name starts with "." or "_".
//
// Only removing a subdirectory withdraws it: one that is empty, or a broken
// link, fails its passes. A root with nothing at all in it looks like a volume
// that is not mounted, and is an error. So is one that is itself the only module.
func Directory(root string) Source {
	return SourceFunc(func(context.Context) ([]Configuration, error) {
		entries, err := os.ReadDir(root)
		if err != nil {
			return nil, err
		}
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s is empty: to withdraw every configuration, leave a file in it", root)
		}
		var configurations []Configuration
		for _, entry := range entries {
			name := entry.Name()
			if name == "modules" || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
				continue
			}
			dir := filepath.Join(root, name)
			if info, err := os.Stat(dir); err != nil || info.IsDir() {
				configurations = append(configurations, Configuration{Name: name, Dir: dir})
			}
		}
		if len(configurations) == 0 && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return snapshot.IsConfiguration(e.Name()) }) {
			return nil, fmt.Errorf("%s is a module, not a directory of modules: use its parent, or loop.Static", root)
		}
		return configurations, nil
	})
}
