package recovery

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/schema"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// Changes returns the arguments that plan, an update, sets. Its intent lists them, since
// they are in doubt if it does not finish.
func Changes(s *schema.Resource, plan *engine.Plan) (names []string) {
	before, _ := plan.Before.(map[string]any)
	after, _ := plan.After.(map[string]any)
	for _, f := range s.Fields {
		_, unknown := after[f.Name].(tree.Unknown)
		if (f.Required || f.Optional || f.Block) && !unknown && !reflect.DeepEqual(before[f.Name], after[f.Name]) {
			names = append(names, f.Name)
		}
	}
	return names
}

// PlanUnfinished returns plan, which is for obj, or one that also sets again whatever an
// unfinished change has left in doubt and a read cannot confirm. To learn which attributes
// those are, it reads the object without them, and sees which come back.
func (r *Recoverer) PlanUnfinished(ctx context.Context, obj *tfstate.Object, plan *engine.Plan) (*engine.Plan, error) {
	unfinished := r.Journal.Record().Meta.Object.Unfinished
	if obj == nil || len(unfinished) == 0 {
		return plan, nil
	}
	config, err := r.Config.Config()
	if err != nil || plan.Action == engine.Replace || config.IgnoreAll {
		return plan, err
	}
	unset := map[string]json.RawMessage{}
	for name := range config.Parameters {
		if name != "timeouts" && (slices.Contains(unfinished, name) || slices.Contains(unfinished, record.AllAttributes)) {
			unset[name] = nil
		}
	}
	leaveOut := func(names []string) {
		maps.DeleteFunc(unset, func(name string, _ json.RawMessage) bool { return slices.Contains(names, name) })
	}
	if leaveOut(slices.Concat(Changes(r.Session.Schema, plan), tree.Roots(config.Ignore...))); len(unset) == 0 {
		return plan, nil
	}
	// What forces a replacement was set by the create itself, and a read may need it.
	if without, err := r.Session.Plan(ctx, obj.WithAttributes(unset), r.Config.Desired(), false); err == nil {
		if leaveOut(tree.Roots(without.ForcesReplace...)); len(unset) == 0 {
			return plan, nil
		}
	}
	prior := obj.WithAttributes(unset)
	// If the provider cannot read an object so bare, nothing is confirmed.
	if read, err := r.Session.Read(ctx, prior); err == nil && read != nil {
		prior = obj.WithAttributes(read.Pick(tree.Keys(unset)))
	}
	again, err := r.Session.Plan(ctx, prior, r.Config.Desired(), false)
	if err != nil || again.Action == engine.Update {
		return again, err
	}
	return plan, nil
}
