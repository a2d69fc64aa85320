package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/snapshot"
)

// published is the file through which a configuration gives its outputs to those that
// depend on it, in any process. It exists only while they may go ahead: from a pass that
// finds the configuration applied, even with a newer plan held back, until one fails, waits
// or begins another apply.
type published struct {
	Version int                   `json:"version"`
	Outputs map[string]cli.Output `json:"outputs"`
}

// publish brings that file up to date with how a reconcile has ended.
func (d *configDir) publish(result Result) error {
	held := result.Outcome == OutcomePlanned || result.Outcome == OutcomeBlocked && !result.waiting()
	switch {
	case result.Outcome == OutcomeUnchanged, result.Outputs != nil && (result.Outcome == OutcomeApplied || held && d.record.isApplied()):
		file := published{Version: outputsVersion, Outputs: map[string]cli.Output{}}
		for name, output := range result.Outputs {
			file.Outputs[name] = cli.Output{Sensitive: output.Sensitive, Value: output.Value}
		}
		return writeJSON(d.path(outputsFile), file)
	case result.Outcome == OutcomeFailed && !result.abandoned(), result.waiting():
		return d.unpublish()
	}
	return nil
}

func (d *configDir) unpublish() error {
	if err := os.Remove(d.path(outputsFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// publishedDigest identifies what a configuration has published. It is empty if that
// is nothing.
func publishedDigest(stateDir, name string) string {
	data, err := os.ReadFile(filepath.Join(stateDir, name, outputsFile))
	if err != nil {
		return ""
	}
	return snapshot.Hash(string(data))
}

// takeOutputs returns in with the variables that its dependencies set, or an error if
// it has to wait for them.
func (d *configDir) takeOutputs(in inputs) (inputs, error) {
	d.record.DependsOn = in.dependencyNames()
	err := checkCycle(d.name, func(name string) []string {
		if name == d.name {
			return d.record.DependsOn
		}
		rec, _ := readRecord(d.stateDir, name) // Its own passes report a damaged one.
		return rec.DependsOn
	})
	if err != nil {
		return in, err
	}
	in.variables, in.sensitive = maps.Clone(in.variables), map[string]string{}
	var awaited []string
	for _, dependency := range in.dependsOn {
		var file published
		found, err := readVersioned(filepath.Join(d.stateDir, dependency.Name, outputsFile), outputsVersion, &file)
		if err != nil {
			return in, err
		}
		if !found {
			awaited = append(awaited, d.whyAwaited(dependency.Name))
			continue
		}
		for _, variable := range slices.Sorted(maps.Keys(dependency.Variables)) {
			name := dependency.Variables[variable]
			output, ok := file.Outputs[name]
			if !ok {
				return in, invalid("the output %s of %s is missing or null%s",
					name, dependency.Name, schema.Suggest(name, slices.Sorted(maps.Keys(file.Outputs))))
			}
			if in.variables[variable] = output.Value; output.Sensitive {
				in.sensitive[variable] = fmt.Sprintf("the output %s of %s", name, dependency.Name)
			}
		}
	}
	if len(awaited) > 0 {
		return in, &BlockedError{GateDependency, fmt.Errorf("it waits for %s to be applied", firstFew(awaited))}
	}
	return in, nil
}

// checkOutputsUnchanged returns an error unless takeOutputs would return taken again.
func (d *configDir) checkOutputsUnchanged(taken inputs) error {
	now, err := d.takeOutputs(taken)
	if err == nil && !reflect.DeepEqual(now.variables, taken.variables) {
		err = &BlockedError{GateDependency, errors.New("the outputs that it takes changed while its plan was made")}
	}
	return err
}

func (d *configDir) whyAwaited(name string) string {
	switch rec, found := readRecord(d.stateDir, name); {
	case !found:
		return name + " (which has had no pass)"
	case rec.result().Outcome == "":
		return name + " (in progress)"
	default:
		return fmt.Sprintf("%s (%s)", name, rec.result().Outcome)
	}
}

// checkSensitive returns an error if a sensitive output would stop being so in mod.
func (in inputs) checkSensitive(mod *module) error {
	for _, variable := range slices.Sorted(maps.Keys(in.sensitive)) {
		if !mod.IsSensitive(variable) {
			return invalid("%s is sensitive, so the variable %s must be declared with sensitive = true", in.sensitive[variable], variable)
		}
	}
	return nil
}
