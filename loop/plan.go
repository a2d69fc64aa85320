package loop

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/tree"
)

// A plan is what the loop knows of a plan that the CLI has saved.
type plan struct {
	// destroy means that the caller has asked for everything to go.
	destroy bool
	// drift is what the refresh found to have changed. It has no Since.
	drift []Drift
	// outputs are those of the state that the plan starts from.
	outputs map[string]Output
	// existing are the addresses that this state has, or that the plan imports, unless it
	// creates them anew. A plan with nothing to apply has them only if they are in doubt.
	existing map[string]bool

	// The other fields are set only if there is something to apply.
	json    *tfjson.Plan
	digest  string
	changes []Change
	// creates has addresses. A replacement is in both creates and deletes.
	creates []string
	updates int
	deletes []deletion
}

// A deletion is a resource that a plan deletes or replaces.
type deletion struct {
	address string
	// tainted means that it is replaced because its create did not finish.
	tainted bool
}

func (p *plan) isEmpty() bool { return p.json == nil }

// setChanges fills in what the CLI shows of a plan that has something to apply.
func (p *plan) setChanges(shown *tfjson.Plan) {
	p.json, p.changes, p.existing = shown, changesOf(shown), existingIn(shown)
	for _, rc := range shown.ResourceChanges {
		for _, action := range rc.Change.Actions {
			switch action {
			case tfjson.ActionCreate:
				p.creates = append(p.creates, rc.Address)
			case tfjson.ActionUpdate:
				p.updates++
			case tfjson.ActionDelete:
				p.deletes = append(p.deletes, deletion{rc.Address, rc.ActionReason == tfjson.ActionReasonReplaceBecauseTainted})
			}
		}
	}
}

func existingIn(plan *tfjson.Plan) map[string]bool {
	existing := map[string]bool{}
	for _, rc := range plan.ResourceChanges {
		// A deposed object is not the one at its address.
		if rc.DeposedKey == "" && !slices.Contains(rc.Change.Actions, tfjson.ActionCreate) {
			existing[rc.Address], existing[cmp.Or(rc.PreviousAddress, rc.Address)] = true, true
		}
	}
	return existing
}

// result returns the part of a pass's result that the plan decides.
func (p *plan) result() Result {
	return Result{Digest: p.digest, Add: len(p.creates), Change: p.updates, Destroy: len(p.deletes), Changes: p.changes, Outputs: p.outputs}
}

// changesOf lists a plan's changes to resources, and then those to outputs.
func changesOf(plan *tfjson.Plan) (changes []Change) {
	add := func(address string, actions tfjson.Actions) {
		switch {
		case len(actions) > 1:
			changes = append(changes, Change{address, ActionReplace})
		case len(actions) == 1 && !actions.NoOp():
			changes = append(changes, Change{address, Action(actions[0])})
		}
	}
	for _, rc := range plan.ResourceChanges {
		switch {
		case !rc.Change.Actions.NoOp():
			add(rc.Address, rc.Change.Actions)
		case rc.Change.Importing != nil:
			changes = append(changes, Change{rc.Address, ActionImport})
		case rc.PreviousAddress != "" && rc.PreviousAddress != rc.Address:
			changes = append(changes, Change{rc.Address, ActionMove})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.OutputChanges)) {
		add("output."+name, plan.OutputChanges[name].Actions)
	}
	return changes
}

// stringsIn returns every string in a value that was decoded from JSON.
func stringsIn(value any) (found []string) {
	tree.Walk(value, func(_ tree.Path, v any) (enter bool) {
		if text, ok := v.(string); ok {
			found = append(found, text)
		}
		return true
	})
	return found
}

// plannedStrings returns every string in the values that a plan is to apply.
func plannedStrings(plan *tfjson.Plan) (found []string) {
	for _, rc := range plan.ResourceChanges {
		if !rc.Change.Actions.NoOp() {
			found = append(found, stringsIn(rc.Change.After)...)
		}
	}
	return found
}

// priorStrings returns every string in the resources that a saved plan started from.
func priorStrings(planPath string) (found []string, _ error) {
	var state struct {
		Resources []struct {
			Mode      tfjson.ResourceMode
			Instances []struct{ Attributes any }
		}
	}
	err := decodeSavedState(planPath, "tfstate", &state)
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Mode == tfjson.ManagedResourceMode {
				found = append(found, stringsIn(instance.Attributes)...)
			}
		}
	}
	return found, err
}

// decodeSavedState decodes one of the states in a saved plan. Asking the CLI would double
// the cost of a quiet pass.
func decodeSavedState(planPath, name string, state any) error {
	archive, err := zip.OpenReader(planPath)
	if err != nil {
		return err
	}
	defer archive.Close()
	file, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(file).Decode(state)
}

// priorOutputs returns the outputs of the state that a saved plan started from.
func priorOutputs(planPath string) (map[string]cli.Output, error) {
	var state struct{ Outputs map[string]cli.Output }
	err := decodeSavedState(planPath, "tfstate-prev", &state)
	return state.Outputs, err
}

// remoteStatePaths returns the local states that a saved plan has read with
// terraform_remote_state. Of an encrypted plan it returns none.
func remoteStatePaths(planPath string) (paths []string) {
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct {
				Attributes struct {
					Backend string
					Config  struct{ Value struct{ Path string } }
				}
			}
		}
	}
	_ = decodeSavedState(planPath, "tfstate", &state) // Other types' attributes do not fit, and are skipped.
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Type == "terraform_remote_state" && instance.Attributes.Backend == "local" {
				paths = append(paths, instance.Attributes.Config.Value.Path)
			}
		}
	}
	return paths
}
