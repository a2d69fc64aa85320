package loop

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/snapshot"
)

// What a configuration's directory holds.
const (
	recordFile       = "record.json"
	snapshotFile     = "snapshot.json"
	stateFile        = "terraform.tfstate"
	goodStateFile    = "last-good-state.json"
	damagedStateFile = "damaged-state.json"
	planFile         = "plan"
	ownerLockFile    = "runner.lock"
	cliLockFile      = "cli.lock"
	workDir          = "work"
)

// formatVersion is that of the record and of the retained snapshot.
const formatVersion = 1

// record is what is remembered of a configuration from one pass to the next.
type record struct {
	Version int `json:"version"`
	// Root is the module's place in the working copy. It never moves, since
	// paths end up in resources.
	Root string   `json:"root,omitempty"`
	CLI  knownCLI `json:"cli,omitzero"`
	// Initialized identifies the requirements that init last succeeded with.
	Initialized string `json:"initialized,omitempty"`
	// Retained identifies the retained snapshot.
	Retained string `json:"retained,omitempty"`
	// External means that the state is not in the configuration's directory.
	External bool `json:"external,omitempty"`
	// Adopted is the digest of the state that was taken from beside the module.
	Adopted string `json:"adopted,omitempty"`

	Apply *unfinishedApply `json:"apply,omitempty"`
	Drift []Drift          `json:"drift,omitempty"`
	// Streaks counts, by address, the applies in a row that left it with changes.
	Streaks   map[string]int `json:"streaks,omitempty"`
	HoldUntil time.Time      `json:"holdUntil,omitzero"`

	Last storedResult `json:"last,omitzero"`
}

// knownCLI saves asking an unchanged program for its version.
type knownCLI struct {
	Stamp   string     `json:"stamp"`
	Flavor  cli.Flavor `json:"flavor"`
	Version string     `json:"version"`
}

// unfinishedApply is written before an apply, and stays if that is cut short.
type unfinishedApply struct {
	Creates []string `json:"creates,omitempty"`
	// Saved means that the CLI is known to have saved its state.
	Saved bool `json:"saved,omitempty"`
	// Killed means that it is known not to have.
	Killed bool `json:"killed,omitempty"`
}

func (r *record) unconfirmed() []string {
	if r.Apply == nil || r.Apply.Saved || len(r.Apply.Creates) == 0 {
		return nil
	}
	return slices.Clone(r.Apply.Creates)
}

// retained is all that a destroy needs.
type retained struct {
	Version int `json:"version"`
	*snapshot.Snapshot
	Env map[string]string `json:"env,omitempty"`
}

type storedResult struct {
	Result
	Error   string                `json:"error,omitempty"`
	Outputs map[string]cli.Output `json:"outputs,omitempty"`
}

func store(result Result) storedResult {
	stored := storedResult{Result: result, Outputs: map[string]cli.Output{}}
	if result.Err != nil {
		stored.Error = result.Err.Error()
	}
	for name, output := range result.Outputs {
		if output.Sensitive {
			output.Value = nil
		}
		stored.Outputs[name] = cli.Output{Sensitive: output.Sensitive, Value: output.Value}
	}
	return stored
}

// LastResults returns the latest result of each configuration in stateDir that
// has not been destroyed, sorted by name. It may be called while a loop runs.
//
// The results lack their Duration and the values of sensitive outputs, and Err
// is only text. A record that cannot be read is a [Failed] result, and one
// that is being applied has no Outcome.
func LastResults(stateDir string) ([]Result, error) {
	entries, err := os.ReadDir(stateDir)
	if err != nil {
		return nil, fmt.Errorf("read the state directory: %w", err)
	}
	var results []Result
	for _, entry := range entries {
		if !entry.IsDir() || checkName(entry.Name()) != nil {
			continue
		}
		var rec record
		found, err := readVersioned(filepath.Join(stateDir, entry.Name(), recordFile), &rec)
		result := rec.Last.Result
		result.Name, result.Outputs = entry.Name(), publicOutputs(rec.Last.Outputs)
		switch {
		case err != nil:
			result.Outcome, result.Err = Failed, err
		case !found || result.Outcome == Destroyed:
			continue
		case rec.Last.Error != "":
			result.Err = errors.New(rec.Last.Error)
		}
		results = append(results, result)
	}
	return results, nil
}

// readVersioned reads a record or a retained snapshot into v.
func readVersioned(path string, v any) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if header.Version != formatVersion {
		return false, fmt.Errorf("%s has format version %d, and this release reads version %d", path, header.Version, formatVersion)
	}
	if err := json.Unmarshal(data, v); err != nil {
		return false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return true, nil
}

func writeJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return writeIfChanged(path, append(data, '\n'))
}

// writeIfChanged keeps a quiet pass from writing anything.
func writeIfChanged(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return atomicfile.Write(afero.NewOsFs(), path, data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
