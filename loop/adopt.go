package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settle/settle/internal/snapshot"
)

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
