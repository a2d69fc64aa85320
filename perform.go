package settle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/recovery"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/timeout"
	"github.com/settle/settle/internal/tree"
)

// perform takes steps in order, and stops at the first that fails.
func (t *task) perform(ctx context.Context, steps []step) (err error) {
	for _, s := range steps {
		switch s.action {
		case stepCreate:
			err = t.create(ctx, s)
		case stepUpdate:
			err = t.update(ctx, s)
		case stepDelete:
			err = t.delete(ctx, s.object)
		case stepSweep:
			err = t.deleteDeposed(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply has the journal run one effect, between its intent and its result. It has the
// resource's own timeout, or else the default, or as much more as the provider allows
// itself in documents.
func (t *task) apply(ctx context.Context, intent record.Intent, subject *tfstate.Object, effect engine.Effect, documents [][]byte) error {
	limit := t.timeouts.of(intent.Action)
	if t.want.Timeouts.of(intent.Action) <= 0 {
		limit = timeout.AtLeast(limit, string(intent.Action), documents...)
	}
	return t.journal.Perform(ctx, journal.Step{
		Intent: intent, Subject: subject, Timeout: limit,
		Identify: t.session.ID,
		Effect: func(ctx context.Context) (*tfstate.Object, error) {
			t.log.Info("changing resource", "action", Action(intent.Action))
			return effect(ctx)
		},
	})
}

// plannedTimeouts returns the documents in which a provider may have put the timeouts of plan.
func plannedTimeouts(plan *engine.Plan) [][]byte {
	block, _ := tree.Get(plan.After, tree.Path{{Key: "timeouts"}})
	encoded, _ := json.Marshal(map[string]any{"timeouts": block}) // a tree always encodes
	return [][]byte{encoded, plan.Private}
}

func (t *task) update(ctx context.Context, s step) error {
	intent := record.Intent{Action: record.Update, Changes: recovery.Changes(t.session.Schema, s.plan)}
	err := t.apply(ctx, intent, s.object, s.plan.Apply, plannedTimeouts(s.plan))
	if notes := t.journal.Record().Meta; err != nil && ctx.Err() == nil && notes.Intent == nil && len(notes.Object.Unfinished) > 0 {
		// The record has the earlier values, and a read shows which of them have changed.
		_, _ = t.refresh(ctx, MissingRefuse) // if that fails, the next operation reads again
	}
	return err
}

func (t *task) create(ctx context.Context, s step) (err error) {
	intent := record.Intent{Action: record.Create, Rotation: t.want.Rotation, ExpectedID: s.expectedID, Repeatable: t.want.Repeatable}
	if s.object != nil {
		intent.Deposed = fmt.Sprintf("%08x", rand.Uint32())
	}
	if !intent.ExpectedID.IsSet() {
		if intent.Search, err = t.searcher.BeforeCreate(ctx, s.lost); err != nil {
			return err
		}
	}
	err = t.apply(ctx, intent, s.object, s.plan.Apply, plannedTimeouts(s.plan))
	if intent.Search != nil && (err == nil || t.reader.Current().IsTainted()) {
		t.searcher.ReportDuplicates(ctx, intent.Search, t.journal.Record().State.Objects())
	}
	return t.explainCreate(err)
}

// explainCreate adds to the failure of a create the refusal that the next call is
// bound to meet, if there is one, so that nobody retries in vain.
func (t *task) explainCreate(err error) error {
	_, late := errors.AsType[*engine.LateError](err)
	open, made := t.journal.Record().Meta.Intent, t.reader.Current()
	switch {
	case err == nil, late, errors.Is(err, ErrUnsaved) && !errors.Is(err, engine.ErrUnconfirmed):
	case open != nil && !open.CanLook() && !open.Repeatable && !errors.Is(err, ErrConflict):
		return unconfirmed(open, err)
	case made.IsTainted() && t.want.Replace == ReplaceRefuse && !keepsTainted(made, t.want):
		plan := PlanResult{Key: t.want.Key, Type: t.want.Type, Action: ActionReplace, Tainted: true}
		return fmt.Errorf("%w; %w", err, &ReplacementError{ID: t.session.ID(made), Plan: plan})
	}
	return err
}

// delete destroys the current object or a deposed one.
func (t *task) delete(ctx context.Context, obj *tfstate.Object) error {
	effect, err := t.session.PlanDestroy(ctx, obj)
	if err != nil {
		return err
	}
	if t.timeouts.Consistency > 0 {
		effect = t.session.CheckedDelete(obj, effect)
	}
	return t.apply(ctx, record.Intent{Action: record.Delete}, obj, effect, [][]byte{obj.Attributes, obj.Private})
}

// deleteDeposed finishes create-first replacements.
func (t *task) deleteDeposed(ctx context.Context) error {
	for _, deposed := range t.journal.Record().State.Deposed {
		read, err := t.session.ReadPatiently(ctx, deposed)
		switch {
		case err != nil:
		case read == nil:
			err = t.journal.Save(ctx, t.journal.Record().Set(deposed.Deposed, nil))
		default:
			err = t.delete(ctx, read)
		}
		if err != nil {
			return fmt.Errorf("destroy the replaced object %q: %w", t.session.ID(deposed), err)
		}
	}
	return nil
}

// saveAdopted records obj, unless it is nil, as the resource's object. It has been
// planned, and needs no replacement.
func (t *task) saveAdopted(ctx context.Context, obj *tfstate.Object) error {
	if obj == nil {
		return nil
	}
	return t.journal.Save(ctx, t.adopt(obj).Settle())
}

func (t *task) adopt(obj *tfstate.Object) record.Record {
	t.log.Info("adopting resource")
	return t.journal.Record().Adopt(obj, t.want.Rotation, redact.MarkedByCLI(t.session.Schema, obj), journal.Now())
}

// repeats counts the applies of one desired state with no quiet check between.
type repeats struct {
	digest   tree.Sum
	rotation string
	applies  int
	stuck    *NotConvergingError
}

// suspiciousApplies is how many it takes to look for a change that never goes
// away. Fewer are more likely repairs of real drift.
const suspiciousApplies = 3

// checkBackoff returns an error while applying want again is known to be futile.
func (r *repeats) checkBackoff(want *desired) error {
	if r.digest != want.lastingDigest || r.rotation != want.Rotation {
		*r = repeats{digest: want.lastingDigest, rotation: want.Rotation}
	}
	if r.stuck != nil && time.Now().Before(r.stuck.NotBefore) {
		return r.stuck
	}
	return nil
}

// checkConvergence follows an apply. If there have been too many in a row, it
// plans once more, to see whether the change has gone away.
func (t *task) checkConvergence(ctx context.Context) error {
	r := &t.key.repeats
	if r.applies++; r.applies < suspiciousApplies {
		return nil
	}
	obj, err := t.refresh(ctx, t.want.Missing)
	if err != nil {
		return err
	}
	_, shown, err := t.plan(ctx, obj, isRotated(t.journal.Record(), t.want))
	if err != nil || shown.Action == ActionNone {
		*r = repeats{}
		return err
	}
	backoff := min(30*time.Second<<min(r.applies-suspiciousApplies, 8), time.Hour)
	r.stuck = &NotConvergingError{Paths: shown.causes(), NotBefore: time.Now().Add(backoff)}
	return r.stuck
}
