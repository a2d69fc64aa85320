package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settle/settle/internal/snapshot"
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

// checkWorkspace refuses to start on a module that was last run by hand in a
// named workspace. In the default one, all its resources would be created again.
func (p *pass) checkWorkspace() error {
	// A cloud block selects its own.
	if p.record.Retained != "" || p.cli.Env["TF_WORKSPACE"] != "" || p.snapshot.Backend == "cloud" {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(p.inputs.dir, ".terraform", "environment")) // most have none
	if selected := strings.TrimSpace(string(text)); selected != "" && selected != "default" {
		return fmt.Errorf("%s has the workspace %q selected: pass TF_WORKSPACE to say which one to apply", p.inputs.dir, selected)
	}
	return nil
}

// adopt takes over the state that lies beside the module, if the loop has none
// of its own yet. It never passes over one in silence.
func (p *pass) adopt() error {
	declared := p.snapshot.StatePath
	if filepath.IsAbs(declared) {
		return nil
	}
	dir, err := filepath.EvalSymlinks(p.inputs.dir)
	if err != nil {
		return err
	}
	if declared == "" {
		beside := filepath.Join(dir, stateFile)
		if _, occupied, _ := readState(beside); occupied && p.record.Retained == "" {
			return fmt.Errorf("%s holds resources, but the module declares a backend: run init -migrate-state there, or remove the file", beside)
		}
		return nil
	}
	beside := filepath.Join(dir, declared)
	data, _, err := readState(beside)
	digest := snapshot.Hash(string(data))
	switch {
	case errors.Is(err, fs.ErrNotExist) || digest == p.record.Adopted:
		return nil
	case p.record.Retained != "" || p.record.Adopted == "" && exists(p.path(goodStateFile)):
		p.warn(fmt.Sprintf("%s is new or has changed, and is not used: the state is %s", beside, p.statePath()))
		return nil
	case err != nil:
		return fmt.Errorf("adopt %s: %w", beside, err)
	}
	if err := writeIfChanged(p.statePath(), data); err != nil {
		return err
	}
	p.log.Info("adopted the state beside the module", "path", beside)
	p.record.Adopted = digest
	return p.save()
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
		lockInfo := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock.info")
		apply.Killed = exists(lockInfo) || err != nil && !errors.Is(err, fs.ErrNotExist)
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
