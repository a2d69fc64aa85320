package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
)

// maxNamed is how many addresses an error lists.
const maxNamed = 5

// admit puts a plan through the gates. It returns false and no error if the
// mode is ModeObserve.
func (p *pass) admit(ctx context.Context, proposal *proposal) (apply bool, err error) {
	s := p.shared.settings.Load() // planning may have taken long
	approved := p.approvals.keepOnly(p.result.Digest)
	if s.mode == ModeObserve {
		return false, nil
	}
	if !approved {
		if err := p.guardDeletions(proposal, s.maxDeletes); err != nil {
			return false, err
		}
		if err := p.holdUnsettled(proposal, time.Now()); err != nil {
			return false, err
		}
	}
	// The policy comes before approval, so that nobody approves in vain.
	if s.policy != nil {
		if err := s.policy(ctx, p.name, proposal.plan); err != nil {
			return false, &BlockedError{GatePolicy, err}
		}
	}
	if s.approvalRequired && !approved {
		return false, &BlockedError{GateApproval, fmt.Errorf("plan %s is not approved", p.result.Digest)}
	}
	return !p.observing(), nil
}

func (p *pass) guardDeletions(proposal *proposal, allowance int) error {
	var doomed []string
	for _, rc := range proposal.plan.ResourceChanges {
		if slices.Contains(rc.Change.Actions, tfjson.ActionDelete) && !p.halfCreated(rc) {
			doomed = append(doomed, rc.Address)
		}
	}
	if len(doomed) == 0 || proposal.destroy {
		return nil
	}
	block := func(why string) error {
		return &BlockedError{GateDeletion, fmt.Errorf("the plan deletes or replaces %s, and %s; to go ahead, approve %s",
			some(doomed), why, p.result.Digest)}
	}
	if len(doomed) > allowance {
		return block(fmt.Sprintf("the allowance is %d", allowance))
	}
	if p.snapshot.Resources == 0 {
		return block("the module has no resources left")
	}
	last, err := p.loadRetained()
	if err != nil {
		return block(err.Error())
	}
	if last != nil {
		if emptied := p.snapshot.Emptied(last.Snapshot); len(emptied) > 0 {
			return block(some(emptied) + " became empty")
		}
	}
	// A file that was read half-way through being saved has grown since.
	again, err := p.take()
	if err != nil {
		return err
	}
	if again.Digest() != p.snapshot.Digest() {
		return errors.New("the module changed while a plan that deletes was being made")
	}
	return nil
}

// halfCreated reports whether rc replaces what the loop's own apply was creating
// when it was cut short. That only finishes a plan that has passed the gates.
func (p *pass) halfCreated(rc *tfjson.ResourceChange) bool {
	return rc.ActionReason == tfjson.ActionReasonReplaceBecauseTainted &&
		p.record.Apply != nil && slices.Contains(p.record.Apply.Creates, rc.Address)
}

// some lists the first few names.
func some(names []string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}
