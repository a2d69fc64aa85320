package loop

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/settle/settle/internal/snapshot"
)

// Dependency is another configuration in the same state directory, which must be
// applied before the one that depends on it, and is destroyed after it.
type Dependency struct {
	Name string
	// Variables sets variables from its outputs. A key is a variable of the module
	// that depends on it, and the value names the output. A sensitive output can
	// only set a variable that is declared sensitive.
	Variables map[string]string
}

// dependencyFile declares a module's dependencies to [Directory].
const dependencyFile = "settle.hcl"

func readDependencies(dir string) (dependencies []Dependency, _ error) {
	entries, _ := os.ReadDir(dir) // A pass cannot read the module either, and says why.
	i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), dependencyFile) })
	if i < 0 {
		return nil, nil
	}
	name := filepath.Join(dir, entries[i].Name())
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	body, _, err := snapshot.Parse(name, data)
	if err != nil {
		return nil, invalid("%w", err)
	}
	var file struct {
		Blocks []struct {
			Name      string            `hcl:"name,label"`
			Variables map[string]string `hcl:"variables,optional"`
		} `hcl:"dependency,block"`
	}
	if diags := gohcl.DecodeBody(body, nil, &file); diags.HasErrors() {
		return nil, invalid("%w", diags)
	}
	if len(file.Blocks) == 0 {
		// It may be half-saved, and variables would fall back to their defaults.
		return nil, invalid("%s declares no dependency: add one, with lines that end in LF or CRLF, or remove the file", name)
	}
	for _, block := range file.Blocks {
		dependencies = append(dependencies, Dependency(block))
	}
	return dependencies, nil
}

// checkDependencies returns an error if a name is bad, or a variable has two sources.
func checkDependencies(c Configuration) error {
	set := map[string]bool{}
	for _, d := range c.DependsOn {
		if err := checkName(d.Name); err != nil {
			return fmt.Errorf("in DependsOn: %w", err)
		}
		for _, variable := range slices.Sorted(maps.Keys(d.Variables)) {
			if _, given := c.Variables[variable]; given || set[variable] {
				return invalid("the variable %s is set from %s, and in another way too", variable, d.Name)
			}
			set[variable] = true
		}
	}
	return nil
}

// dependencyNames returns the names of the dependencies, sorted and each once.
func (in inputs) dependencyNames() (names []string) {
	for _, d := range in.dependsOn {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// chain returns names that lead from one configuration to another, each a dependency of the
// one before it. It returns nil if the first does not depend on the second.
func chain(from, to string, dependenciesOf func(string) []string) []string {
	seen := map[string]bool{}
	var search func(name string) []string
	search = func(name string) []string {
		seen[name] = true
		for _, next := range dependenciesOf(name) {
			if next == to {
				return []string{name, to}
			}
			if seen[next] {
				continue
			}
			if rest := search(next); rest != nil {
				return append([]string{name}, rest...)
			}
		}
		return nil
	}
	return search(from)
}

// checkCycle returns an error if the named configuration depends on itself.
func checkCycle(name string, dependenciesOf func(string) []string) error {
	if cycle := chain(name, name, dependenciesOf); cycle != nil {
		return invalid("the dependencies form a cycle: %s", strings.Join(cycle, " -> "))
	}
	return nil
}

// checkNoDependents returns an error while a configuration that has resources on top of
// this one, or may have, is neither destroyed nor orphaned.
func (d *configDir) checkNoDependents() error {
	records, err := readRecords(d.stateDir)
	if err != nil {
		return err
	}
	applied, declared := map[string][]string{}, map[string][]string{}
	for _, rec := range records {
		if rec.err != nil {
			return &BlockedError{GateDependency, fmt.Errorf("%s may depend on it: %w", rec.name, rec.err)}
		}
		if applied[rec.name] = rec.AppliedOn; rec.Retained != "" {
			// A declaration may only put in writing what has long been so.
			declared[rec.name] = rec.DependsOn
		}
	}
	appliedOn := func(name string) []string { return applied[name] }
	either := func(name string) []string { return slices.Concat(applied[name], declared[name]) }
	var dependents []string
	for _, other := range records {
		// A dependency that was turned round, and applied on one side only, leaves no order to keep.
		restsOn := func(dependenciesOf func(string) []string) bool {
			return slices.Contains(dependenciesOf(other.name), d.name) && chain(d.name, other.name, dependenciesOf) == nil
		}
		if other.Last.Outcome != OutcomeOrphaned && (restsOn(appliedOn) || restsOn(either)) {
			dependents = append(dependents, other.name)
		}
	}
	if len(dependents) > 0 {
		return &BlockedError{GateDependency, fmt.Errorf("it waits until %s is destroyed, or no longer depends on it", firstFew(dependents))}
	}
	return nil
}
