package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// errEmptyState is what the CLI would take for "nothing exists".
var errEmptyState = errors.New("it is empty")

// readState returns a state file that is whole, and whether it may hold
// resources. OpenTofu's may be encrypted.
func readState(path string) (data []byte, occupied bool, err error) {
	if data, err = os.ReadFile(path); err != nil {
		return nil, false, err
	}
	var state struct {
		Version   int
		Resources []struct{}
		Modules   []struct{} // before format version 4
		Encrypted string     `json:"encrypted_data"`
	}
	switch {
	case len(data) == 0:
		return nil, false, errEmptyState
	case json.Unmarshal(data, &state) != nil:
		return nil, false, errors.New("it is cut short or damaged")
	case state.Version == 0 && state.Encrypted == "":
		return nil, false, errors.New("it is not a state file")
	}
	return data, len(state.Resources)+len(state.Modules) > 0 || state.Encrypted != "", nil
}

// statePath is where the state is, or empty if a backend has it.
func (p *pass) statePath() string {
	if path := p.snapshot.StatePath; path == "" || filepath.IsAbs(path) {
		return path
	}
	return p.path(stateFile)
}

// lockInfoPath is where the CLI describes the lock that it holds on a state.
func lockInfoPath(state string) string {
	dir, name := filepath.Split(state)
	return dir + "." + strings.TrimPrefix(name, ".") + ".lock.info"
}

// checkState makes sure that the CLI is not about to plan from a state that has
// lost resources, and keeps a copy of one that is whole.
func (p *pass) checkState() error {
	if errored := filepath.Join(p.moduleDir(), "errored.tfstate"); exists(errored) {
		return fmt.Errorf("the backend did not take the last state: run state push on %s, then remove it", errored)
	}
	path, good, apply := p.statePath(), p.path(goodStateFile), p.record.Apply
	unsure := apply != nil && !apply.Saved
	if path == "" {
		return nil
	}
	if workspace := p.cli.Env["TF_WORKSPACE"]; workspace != "" && workspace != "default" {
		return errors.New("TF_WORKSPACE needs a backend other than local: use a configuration for each workspace")
	}
	data, _, err := readState(path)
	if unsure && !apply.Killed {
		// The runner died too. A CLI that stops in good order removes this file.
		apply.Killed = exists(lockInfoPath(path)) || err != nil && !errors.Is(err, fs.ErrNotExist)
		apply.Saved = !apply.Killed
	}
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return writeIfChanged(good, data)
	case !exists(good) && errors.Is(err, fs.ErrNotExist):
		return nil
	case !exists(good) && errors.Is(err, errEmptyState) && (unsure || p.record.Retained == ""):
		// The CLI creates the file to lock it, and was killed before it wrote.
		return os.Remove(path)
	case !exists(good):
		return fmt.Errorf("read the state %s: %w", path, err)
	case unsure && !unreadable:
		p.warn("a killed CLI left the state unusable, so the last good one is restored")
		if data, _, err = readState(good); err != nil {
			return fmt.Errorf("restore the state from %s: %w", good, err)
		}
		damaged, err := os.ReadFile(path)
		if err := errors.Join(err, writeIfChanged(p.path(damagedStateFile), damaged)); err != nil {
			return err
		}
		return writeIfChanged(path, data)
	}
	return fmt.Errorf("read the state %s: %w; put %s in its place, or remove both to start afresh", path, err, good)
}

// keepGoodState copies the state if it is whole.
func (p *pass) keepGoodState() error {
	// The CLI makes these readable by all, which a copy of them would keep.
	_, _ = os.Chmod(p.path(stateFile), 0o600), os.Chmod(p.path(stateFile+".backup"), 0o600)
	if data, _, err := readState(p.statePath()); err == nil {
		return writeIfChanged(p.path(goodStateFile), data)
	}
	return nil
}
