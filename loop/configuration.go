package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/snapshot"
	"github.com/settle/settle/internal/tree"
)

const maxNameBytes = 255

// Configuration is a root module and its inputs.
type Configuration struct {
	// Name is its identity, and the name of its directory under the state
	// directory. A new name is a new configuration with a new state.
	Name string
	// Dir holds the module. It is read on every pass, with the local modules
	// that it calls.
	Dir string
	// Include are files and directories, relative to Dir, that only an apply or a
	// destroy needs, such as what a provisioner's script goes on to read. Whatever a plan
	// reads is found without it, on Linux with a state directory that records access times.
	Include []string

	// VarFiles are .tfvars or .tfvars.json files. Each overrides those before
	// it, and the module's own.
	VarFiles []string
	// Variables override the files. They are encoded with encoding/json, and
	// are never evaluated. One that the module does not declare is an error.
	Variables map[string]any
	// Env is added to the CLI's environment, under [WithEnv]'s. It is stored
	// with the snapshot, so that a destroy has it too.
	Env map[string]string

	// DependsOn are the configurations that this one builds on. It waits until they
	// are applied, and a [Loop] gives it a pass whenever one has changed.
	DependsOn []Dependency

	// Resync overrides [WithResync] if it is positive.
	Resync time.Duration

	// unreadable is why [Directory] could not fill in DependsOn. It fails this
	// configuration's passes, where an error from List would stop all the others too.
	unreadable error
}

// inputs is a Configuration that shares no memory with the caller.
type inputs struct {
	dir               string
	include, varFiles []string
	variables         map[string]json.RawMessage
	env               map[string]string
	dependsOn         []Dependency
	resync            time.Duration
	invalid           error
	// sensitive says which sensitive output each variable has, once a pass has read them.
	sensitive map[string]string
}

func (c Configuration) inputs() inputs {
	in := inputs{
		dir: c.Dir, include: slices.Clone(c.Include), varFiles: slices.Clone(c.VarFiles),
		variables: map[string]json.RawMessage{}, env: maps.Clone(c.Env), resync: c.Resync,
		invalid: cmp.Or(c.unreadable, checkEnv(c.Env), checkDependencies(c)),
	}
	for _, d := range c.DependsOn {
		in.dependsOn = append(in.dependsOn, Dependency{d.Name, maps.Clone(d.Variables)})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Variables)) {
		value, err := json.Marshal(c.Variables[name])
		if err = cmp.Or(err, tree.CheckUnprinted(string(value))); err != nil {
			in.invalid = invalid("variable %s: %w", name, err)
		}
		in.variables[name] = value
	}
	return in
}

// validate returns an error if the inputs cannot be reconciled, whatever the module holds.
func (in inputs) validate() error {
	if in.dir == "" {
		return invalid("the Configuration has no Dir")
	}
	return in.invalid
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || strings.HasPrefix(name, ".") || strings.ContainsAny(name, "/\\\x00") ||
		len(name) > maxNameBytes || !utf8.ValidString(name) {
		return invalid("the Name %q is not a file name, or starts with a dot", name)
	}
	return nil
}

func checkEnv(env map[string]string) error {
	if err := proc.CheckEnv("the environment", env); err != nil {
		return invalid("%w", err)
	}
	return nil
}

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
// A file named settle.hcl in a subdirectory declares its [Dependency] on others:
//
//	dependency "network" {
//	  variables = { subnet_id = "subnet" } # The variable subnet_id takes the output subnet.
//	}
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
				c := Configuration{Name: name, Dir: dir}
				c.DependsOn, c.unreadable = readDependencies(dir)
				configurations = append(configurations, c)
			}
		}
		if len(configurations) == 0 && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return snapshot.IsConfiguration(e.Name()) }) {
			return nil, invalid("%s is a module, not a directory of modules: use its parent, or loop.Static", root)
		}
		return configurations, nil
	})
}
