package settle

import (
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/tree"
)

// repetition counts the applies of one desired state with no quiet check between.
type repetition struct {
	digest  tree.Sum
	applies int
	stuck   *NotConvergingError
}

// suspiciousApplies is how many it takes to look for a change that never goes
// away. Fewer are more likely repairs of real drift.
const suspiciousApplies = 3

func (rep *repetition) holdBack(digest tree.Sum) error {
	if rep.digest != digest {
		*rep = repetition{digest: digest}
	}
	if rep.stuck != nil && time.Now().Before(rep.stuck.NotBefore) {
		return rep.stuck
	}
	return nil
}

func (r *run) checkConvergence() error {
	rep := &r.slot.repeated
	if rep.applies++; rep.applies < suspiciousApplies {
		return nil
	}
	applied := r.outcome
	defer func() { r.outcome = applied }()
	if err := r.observe(); err != nil {
		return err
	}
	plan, err := r.plan(r.current(), true)
	if err != nil || plan.Action == engine.None {
		*rep = repetition{}
		return err
	}
	backoff := min(30*time.Second<<min(rep.applies-suspiciousApplies, 8), time.Hour)
	rep.stuck = &NotConvergingError{Paths: r.outcome.Plan.causes(), NotBefore: time.Now().Add(backoff)}
	return rep.stuck
}
