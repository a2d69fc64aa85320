package settle

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/settle/settle/internal/approval"
	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/record"
	"github.com/settle/settle/internal/recovery"
	"github.com/settle/settle/internal/redact"
	"github.com/settle/settle/internal/tfstate"
	"github.com/settle/settle/internal/tree"
)

// observe reads the resource's object, or looks for one to adopt, and plans. It
// decides nothing, and changes nothing but what the record says of the object.
func (t *task) observe(ctx context.Context, recovered recovery.Result) (seen observation, err error) {
	if seen.object, err = t.refreshSurvivor(ctx); err != nil {
		return seen, err
	}
	if seen.object == nil {
		if seen, err = t.findUnrecorded(ctx, recovered); err != nil {
			return seen, err
		}
	}
	obj := seen.object
	seen.id = func() string { return t.session.ID(obj) }
	seen.lost, seen.rotated = recovered.Search, seen.origin == inRecord && isRotated(t.journal.Record(), t.want)
	if seen.plan, seen.shown, err = t.plan(ctx, obj, seen.rotated); err != nil {
		return seen, err
	}
	seen.shown.Drift, seen.shown.Vanished = t.reader.Drift(obj, seen.plan)
	if (seen.plan.Action == engine.Create || seen.plan.Action == engine.Replace) && !t.want.spec.HasUnknown() {
		if _, err := t.searcher.New(); err != nil {
			return seen, err // before anything is destroyed for a create that cannot be made
		}
	}
	if seen.plan.Action == engine.Replace && t.want.Replace != ReplaceRefuse && knowsID(t.journal.Record(), t.want) {
		// Before the old object goes, see what has the ID that the new one is to have.
		seen.lookedUp = true
		seen.occupant, err = t.lookUp(ctx)
	}
	return seen, err
}

// refreshSurvivor refreshes, and falls back on a deposed object if its successor
// is gone. Left deposed, it could be adopted, and then destroyed as a leftover.
func (t *task) refreshSurvivor(ctx context.Context) (*tfstate.Object, error) {
	for {
		obj, err := t.refreshAndKeep(ctx)
		rec := t.journal.Record()
		if err != nil || obj != nil || len(rec.State.Deposed) == 0 {
			return obj, err
		}
		if err := t.journal.Save(ctx, rec.Restore(rec.State.Deposed[len(rec.State.Deposed)-1])); err != nil {
			return nil, err
		}
	}
}

// refreshAndKeep refreshes under the resource's policies for missing and tainted objects.
func (t *task) refreshAndKeep(ctx context.Context) (*tfstate.Object, error) {
	policy := t.want.Missing
	if isRotated(t.journal.Record(), t.want) {
		policy = MissingRecreate
	}
	obj, err := t.refresh(ctx, policy)
	if err != nil || !keepsTainted(obj, t.want) {
		return obj, err
	}
	t.log.Info("keeping a tainted object")
	err = t.journal.SaveWithNotes(ctx, t.journal.Record().Set("", obj).Untaint())
	return t.reader.Current(), err
}

// refresh reads the recorded object, and saves what has changed. It returns nil
// if there is no object, and forgets one that has vanished if policy allows.
func (t *task) refresh(ctx context.Context, policy MissingPolicy) (*tfstate.Object, error) {
	return t.reader.Refresh(ctx, func(rec record.Record) error {
		return checkAbsence(rec, policy, t.timeouts.Consistency, time.Now())
	})
}

// findUnrecorded looks for an object to adopt, when the record has none.
func (t *task) findUnrecorded(ctx context.Context, recovered recovery.Result) (seen observation, err error) {
	rec := t.journal.Record()
	switch seen.origin, err = whereToLook(rec, t.want, t.member.expectsRecord); seen.origin {
	case inFrom:
		seen.object, err = t.want.From.read(ctx, t.session, t.target)
	case atLocator:
		// If the object of a lost create showed only now, it would pass for a stranger.
		if !reflect.DeepEqual(recovered.EmptyAt, t.want.locator()) {
			seen.object, err = t.lookUp(ctx)
		}
		if err == nil {
			err = checkAdoption(rec, seen.object, t.want)
		}
		seen.lookedUp = seen.object == nil
	}
	if err != nil {
		return observation{}, err
	}
	return seen, nil
}

// lookUp returns the object that has the resource's ID or identity, or nil.
func (t *task) lookUp(ctx context.Context) (*tfstate.Object, error) {
	if tree.Find[tree.Secret](t.want.identity) != nil {
		return nil, errs.Invalidf("an Identity is stored in plain text, so it cannot be sensitive")
	}
	obj, err := t.session.Import(ctx, t.want.locator())
	if err != nil && len(new(redact.Set).Diagnostics(err)) > 0 {
		err = fmt.Errorf("%w. If that only says that there is no such object, this type's import cannot tell absent from a failure: %s", err, doWithoutImport)
	}
	return obj, err
}

// plan plans from prior, which may be nil. With replace set, an object is replaced
// whether it differs or not.
func (t *task) plan(ctx context.Context, prior *tfstate.Object, replace bool) (*engine.Plan, PlanResult, error) {
	plan, err := t.session.Plan(ctx, prior, t.config.Desired(), replace)
	if err == nil {
		plan, err = t.recoverer.PlanUnfinished(ctx, prior, plan)
	}
	if err != nil {
		return nil, PlanResult{}, err
	}
	shown := PlanResult{
		Key: t.want.Key, Type: t.want.Type, Action: Action(plan.Action), FormerKey: t.formerKey, FormerType: t.formerType,
		Tainted: prior.IsTainted(), Leftovers: len(t.journal.Record().State.Deposed),
	}
	if plan.Action != engine.None {
		var changes []redact.Change
		changes, shown.ReplacePaths = t.session.Masks().With(prior).Diff(plan)
		for _, c := range changes {
			shown.Changes = append(shown.Changes, Change(c))
		}
	}
	return plan, shown, nil
}

// propose returns plan, which is for obj, with all that an approval of it covers. With no
// obj, a replacement is only the deletion of what an earlier one has left.
func (t *task) propose(plan PlanResult, obj *tfstate.Object) *approval.Proposal {
	if plan.Action == ActionReplace && obj == nil {
		plan.Action = ActionNone
	}
	p := &approval.Proposal{Key: t.want.Key, Change: toApprove(plan, t.session.ID(obj))}
	if plan.Action != ActionNone && plan.Action != ActionDelete {
		p.Inputs = map[string]any{
			"type": t.want.Type, "rotation": t.want.Rotation, "replace": string(t.want.Replace), "parameters": t.config.Lasting(),
			"setup": t.setup.Name, "account": t.setup.Account,
		}
	}
	return p
}
