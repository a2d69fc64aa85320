package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/errs"
)

// checkTakeover refuses to start on a module that a person has last run against another
// state than the loop is about to use, in which all its resources would be created again.
func (w *workingCopy) checkTakeover() error {
	source, ours := w.module.Source, w.dir.record.Backend
	// A cloud block selects its own workspace.
	if w.cli.Env["TF_WORKSPACE"] == "" && ours.Type != "cloud" {
		text, _ := os.ReadFile(filepath.Join(source, ".terraform", "environment")) // Most modules have none.
		if selected := strings.TrimSpace(string(text)); selected != "" && selected != "default" {
			return errs.Invalidf("%s has the workspace %q selected: pass TF_WORKSPACE to say which one to apply", source, selected)
		}
	}
	inPlace := w.cli
	inPlace.Dir, inPlace.Env = source, nil
	theirs, err := inPlace.Backend()
	switch {
	case err != nil:
		return err
	case theirs.StatePath == "":
		return w.checkRemoteTakeover(inPlace, theirs)
	case inSource(source, theirs.StatePath) == inSource(source, ours.StatePath):
		return nil
	}
	state := inSource(source, theirs.StatePath)
	switch _, occupied, _ := readState(state); {
	case !occupied:
		return nil
	case ours.StatePath == "":
		return errs.Invalidf("%s holds resources, but the module declares a backend: run init -migrate-state there, or remove the file", state)
	}
	return errs.Invalidf("%s holds resources, but the state is to be %s: name the right one with -backend-config in TF_CLI_ARGS_init, or remove the file",
		state, inSource(source, ours.StatePath))
}

// checkRemoteTakeover is checkTakeover for a module that was last run with a remote backend.
// It names no setting's value, which may hold a password.
func (w *workingCopy) checkRemoteTakeover(inPlace cli.CLI, theirs cli.Backend) error {
	source, ours := w.module.Source, w.dir.record.Backend
	if ours.Type != theirs.Type {
		if _, occupied, _ := readState(inSource(source, ours.StatePath)); occupied {
			return nil // A person has fetched the state.
		}
		return errs.Invalidf("%s was last run with the backend %s, and now has %s: run init -migrate-state there, or remove its .terraform",
			source, theirs.Type, ours.Type)
	}
	keys, err := w.cli.OverlookedSettings(inPlace)
	if err != nil || len(keys) == 0 {
		return err
	}
	return errs.Invalidf("%s was last run with another %s in its backend: say which to use with -backend-config in TF_CLI_ARGS_init, or remove its .terraform",
		source, strings.Join(keys, " and "))
}

func inSource(source, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(source, name)
}

// pathDependent returns the addresses that the plan changes in a way that depends on where
// the working copy is, as through abspath(path.module). It finds out by planning with the
// copy moved, which also shows a path that is hashed or cut up, and then with it back, which
// shows what differs in any two plans, as plantimestamp() does.
func (w *workingCopy) pathDependent(ctx context.Context, p *plan) (addresses []string, _ error) {
	if !slices.ContainsFunc(p.changes, func(c Change) bool { return c.Action != ActionCreate && c.Action != ActionRead }) {
		return nil, nil
	}
	defer os.RemoveAll(w.dir.path(movedDir))
	moved, err := w.planMoved(ctx)
	if err != nil {
		return nil, fmt.Errorf("plan in another directory, to check the takeover: %w", err)
	}
	first := plannedValues(p.json)
	find := func(again map[string]any) (addresses []string) {
		for _, c := range p.changes {
			_, there := moved[c.Address]
			// What is new is created wherever the module runs.
			isNew := c.Action == ActionCreate && there
			if !isNew && c.Action != ActionRead && differsOnlyWhenMoved(first[c.Address], moved[c.Address], again[c.Address]) {
				addresses = append(addresses, c.Address)
			}
		}
		return addresses
	}
	if find(first) == nil {
		return nil, nil
	}
	again, err := w.planAside(ctx)
	return find(again), err
}

// planMoved is planAside with the working copy in another place. A crash meanwhile costs only
// an init, since nothing has been applied from the copy.
func (w *workingCopy) planMoved(ctx context.Context) (map[string]any, error) {
	parent := w.dir.path(movedDir)
	top, moved := filepath.Join(parent, workDir), *w
	moved.cli.Dir = filepath.Join(top, w.module.Root)
	if err := errors.Join(os.RemoveAll(parent), os.Mkdir(parent, 0o700), os.Rename(w.top, top)); err != nil {
		return nil, err
	}
	values, err := moved.planAside(ctx)
	return values, errors.Join(err, os.Rename(top, w.top), w.module.Arm(w.top))
}

// planAside returns the values of a new plan, and leaves the saved one as it is.
func (w *workingCopy) planAside(ctx context.Context) (map[string]any, error) {
	file, quiet := filepath.Join(movedDir, planFile), w.cli
	quiet.OnEvent = nil
	if _, err := quiet.Plan(ctx, w.dir.path(file), w.flags("plan")...); err != nil {
		return nil, w.publicError(err)
	}
	shown, err := w.showPlan(ctx, file)
	if err != nil {
		return nil, err
	}
	return plannedValues(shown), nil
}

// plannedValues returns what each resource and output is to be, by its address.
func plannedValues(plan *tfjson.Plan) map[string]any {
	values := map[string]any{}
	for _, rc := range plan.ResourceChanges {
		values[rc.Address] = rc.Change.After
	}
	for name, change := range plan.OutputChanges {
		values["output."+name] = change.After
	}
	return values
}

// differsOnlyWhenMoved reports whether a value, or an attribute of it, is the same in the
// first plan and the last, and another in the plan between them.
func differsOnlyWhenMoved(first, moved, again any) bool {
	attributes, _ := first.(map[string]any)
	movedAttributes, _ := moved.(map[string]any)
	againAttributes, _ := again.(map[string]any)
	for name, value := range attributes {
		if differsOnlyWhenMoved(value, movedAttributes[name], againAttributes[name]) {
			return true
		}
	}
	return reflect.DeepEqual(first, again) && !reflect.DeepEqual(first, moved)
}
