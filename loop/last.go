package loop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/settle/settle/internal/cli"
)

// storedResult is a [Result] as a record has it. The format is apart from the
// API, so that either can grow without the other.
type storedResult struct {
	Outcome     Outcome               `json:"outcome"`
	Error       string                `json:"error,omitempty"`
	Digest      string                `json:"digest,omitempty"`
	Add         int                   `json:"add"`
	Change      int                   `json:"change"`
	Destroy     int                   `json:"destroy"`
	Changes     []Change              `json:"changes,omitempty"`
	Drift       []Drift               `json:"drift,omitempty"`
	Unsettled   []string              `json:"unsettled,omitempty"`
	Unconfirmed []string              `json:"unconfirmed,omitempty"`
	Warnings    []string              `json:"warnings,omitempty"`
	Outputs     map[string]cli.Output `json:"outputs,omitempty"`
}

func store(r Result) storedResult {
	stored := storedResult{
		Outcome: r.Outcome, Error: r.errorText(), Digest: r.Digest, Add: r.Add, Change: r.Change, Destroy: r.Destroy, Changes: r.Changes,
		Drift: r.Drift, Unsettled: r.Unsettled, Unconfirmed: r.Unconfirmed, Warnings: r.Warnings, Outputs: map[string]cli.Output{},
	}
	for name, output := range r.Outputs {
		if output.Sensitive {
			output.Value = nil
		}
		stored.Outputs[name] = cli.Output{Sensitive: output.Sensitive, Value: output.Value}
	}
	return stored
}

// lastResult reads a configuration's latest result from its record.
func lastResult(stateDir, name string) (_ Result, found bool) {
	var rec record
	found, err := readVersioned(filepath.Join(stateDir, name, recordFile), &rec)
	if err != nil {
		return Result{Name: name, Outcome: OutcomeFailed, Err: err}, true
	}
	s := rec.Last
	if s.Error != "" {
		err = errors.New(s.Error)
	}
	return Result{
		Name: name, Outcome: s.Outcome, Err: err, Digest: s.Digest, Add: s.Add, Change: s.Change, Destroy: s.Destroy, Changes: s.Changes,
		Drift: s.Drift, Unsettled: s.Unsettled, Unconfirmed: s.Unconfirmed, Warnings: s.Warnings, Outputs: publicOutputs(s.Outputs),
	}, found
}

// LastResults returns the latest result of each configuration in stateDir that
// has not been destroyed, sorted by name. It may be called while a loop runs.
//
// The results lack their Duration and the values of sensitive outputs, and Err
// is only text. A record that cannot be read is an [OutcomeFailed], and one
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
		if result, found := lastResult(stateDir, entry.Name()); found && result.Outcome != OutcomeDestroyed {
			results = append(results, result)
		}
	}
	return results, nil
}
