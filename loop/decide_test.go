package loop

import (
	"context"
	"errors"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/snapshot"
)

func moduleOf(resources int, text string) *module {
	return &module{Snapshot: &snapshot.Snapshot{Root: "m", Resources: resources, Files: map[string]snapshot.File{"m/main.tf": {Data: []byte(text)}}}}
}

func planOf(changes ...*tfjson.ResourceChange) *plan {
	p := &plan{digest: "abc"}
	p.setChanges(&tfjson.Plan{ResourceChanges: changes})
	return p
}

func changeOf(address string, actions ...tfjson.Action) *tfjson.ResourceChange {
	return &tfjson.ResourceChange{Address: address, Change: &tfjson.Change{Actions: actions}}
}

func TestDecidePutsAPlanThroughTheGatesInOrder(t *testing.T) {
	now, whole := time.Now(), moduleOf(1, "text")
	policy := func(context.Context, string, *tfjson.Plan) error { panic("deciding calls nothing") }
	updateA, deleteB := changeOf("a", tfjson.ActionUpdate), changeOf("b", tfjson.ActionDelete)
	replaceA := changeOf("a", tfjson.ActionDelete, tfjson.ActionCreate)
	taintedA := changeOf("a", tfjson.ActionDelete, tfjson.ActionCreate)
	taintedA.ActionReason = tfjson.ActionReasonReplaceBecauseTainted
	destroy := planOf(changeOf("a", tfjson.ActionDelete))
	destroy.destroy = true
	cutShort := record{Apply: &unfinishedApply{Creates: []string{"a"}}}
	held := record{Streaks: map[string]int{"a": 3}, HoldUntil: now.Add(time.Minute), Retained: whole.identity()}
	apply, reread := decision{apply: true}, decision{apply: true, rereadModule: true}

	for name, c := range map[string]struct {
		gates gates
		facts facts
		want  decision
		gate  Gate
		says  string
	}{
		"an update":            {facts: facts{plan: planOf(updateA)}, want: apply},
		"observing":            {gates: gates{mode: ModeObserve, policy: policy}, facts: facts{plan: planOf(deleteB)}},
		"observing, approved":  {gates: gates{mode: ModeObserve}, facts: facts{plan: planOf(updateA), approved: true}},
		"a delete":             {gates: gates{policy: policy}, facts: facts{plan: planOf(deleteB)}, gate: GateDeletion, says: "b, and the allowance is 0; to go ahead, approve abc"},
		"a replacement":        {facts: facts{plan: planOf(replaceA)}, gate: GateDeletion, says: "the allowance is 0"},
		"an approved delete":   {facts: facts{plan: planOf(deleteB), approved: true}, want: apply},
		"within the allowance": {gates: gates{maxDeletes: 2}, facts: facts{plan: planOf(replaceA, deleteB), retained: whole}, want: reread},
		"over the allowance":   {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(replaceA, deleteB)}, gate: GateDeletion, says: "a, b, and the allowance is 1"},
		"many deletes":         {facts: facts{plan: planOf(deleteB, deleteB, deleteB, deleteB, deleteB, deleteB, deleteB)}, gate: GateDeletion, says: "b and 2 more"},
		"nothing retained":     {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(deleteB)}, want: reread},
		"no resources left":    {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(deleteB), module: moduleOf(0, "text")}, gate: GateDeletion, says: "no resources left"},
		"an emptied file":      {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(deleteB), module: moduleOf(1, "\n"), retained: whole}, gate: GateDeletion, says: "main.tf became empty"},
		"a lost snapshot":      {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(deleteB), retainedErr: errors.New("it is lost")}, gate: GateDeletion, says: "it is lost"},

		"tainted by a stop":           {facts: facts{plan: planOf(taintedA), record: cutShort}, want: apply},
		"tainted otherwise":           {facts: facts{plan: planOf(taintedA)}, gate: GateDeletion},
		"replaced for another reason": {facts: facts{plan: planOf(replaceA), record: cutShort}, gate: GateDeletion},

		"a repeat":                   {gates: gates{policy: policy}, facts: facts{plan: planOf(updateA), record: held}, gate: GateConvergence, says: "leaves a with changes"},
		"a repeat that replaces":     {gates: gates{maxDeletes: 1}, facts: facts{plan: planOf(replaceA), record: held}, want: decision{rereadModule: true}, gate: GateConvergence},
		"an approved repeat":         {facts: facts{plan: planOf(updateA), record: held, approved: true}, want: apply},
		"a repeat after the hold":    {facts: facts{plan: planOf(updateA), record: held, now: held.HoldUntil}, want: apply},
		"a repeat with a new change": {facts: facts{plan: planOf(updateA, changeOf("c", tfjson.ActionCreate)), record: held}, want: apply},
		"a repeat with a check":      {facts: facts{plan: planOf(updateA, changeOf("d", tfjson.ActionRead)), record: held}, gate: GateConvergence},
		"a repeat after an edit":     {facts: facts{plan: planOf(updateA), record: held, module: moduleOf(1, "edited")}, want: apply},

		"a takeover":                    {facts: facts{plan: planOf(replaceA), pathDependent: []string{"a"}}, gate: GateTakeover, says: "approve abc"},
		"an approved takeover":          {facts: facts{plan: planOf(replaceA), pathDependent: []string{"a"}, approved: true}, want: apply},
		"unconfirmed, even if approved": {gates: gates{resolutionRequired: true}, facts: facts{plan: planOf(updateA), record: cutShort, approved: true}, gate: GateUnconfirmed, says: "the state lacks a"},

		"a policy, even if approved": {gates: gates{policy: policy, approvalRequired: true}, facts: facts{plan: planOf(updateA), approved: true}, want: decision{askPolicy: true, apply: true}},
		"a policy before approval":   {gates: gates{policy: policy, approvalRequired: true}, facts: facts{plan: planOf(updateA)}, want: decision{askPolicy: true}, gate: GateApproval, says: "plan abc is not approved"},
		"a destroy":                  {gates: gates{policy: policy}, facts: facts{plan: destroy, record: held}, want: decision{askPolicy: true, apply: true}},
		"a destroy needs approval":   {gates: gates{approvalRequired: true}, facts: facts{plan: destroy}, gate: GateApproval},
	} {
		t.Run(name, func(t *testing.T) {
			if c.facts.module == nil {
				c.facts.module = whole
			}
			if c.facts.now.IsZero() {
				c.facts.now = now
			}
			got := decide(c.gates, c.facts)
			if c.gate != "" {
				var blocked *BlockedError
				require.ErrorAs(t, got.blocked, &blocked)
				assert.Equal(t, c.gate, blocked.Gate)
				assert.ErrorContains(t, blocked, c.says)
				got.blocked = nil
			}
			assert.Equal(t, c.want, got)
		})
	}
}
