package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/snapshot"
)

// A pass is one run of a [Runner] over its configuration, with the lock held. It
// only puts the steps in order: a [configDir] keeps the files, a [workingCopy]
// runs the CLI, a [localState] guards the state, and [decide] judges the plan.
type pass struct {
	runner *Runner
	// settings are those in force when the pass began. The gates use later ones.
	settings *settings
	dir      *configDir
	reporter *reporter
}

// A job is what a pass is for: reconcile, destroy or withdraw. It returns what it
// has found so far beside an error too, and [conclude] completes that result.
type job func(*pass, context.Context) (Result, error)

// reconcile brings the resources in line with the module as it is now, and tells the
// configurations that depend on this one how that went.
func (p *pass) reconcile(ctx context.Context) (Result, error) {
	result, err := p.converge(ctx)
	if failure := p.dir.publish(conclude(p.dir.name, result, err, p.dir.record)); failure != nil {
		err = errors.Join(err, failure)
	}
	return result, err
}

func (p *pass) converge(ctx context.Context) (result Result, _ error) {
	rec := &p.dir.record
	if err := p.runner.inputs.validate(); err != nil {
		return result, err
	}

	// 1. Take the outputs of the dependencies, or wait for them.
	in, err := p.dir.takeOutputs(p.runner.inputs)
	if err != nil {
		return result, err
	}

	// 2. Read the module, update the working copy, and plan.
	binary, err := findCLI(ctx, p.settings.cli, &rec.CLI)
	if err != nil {
		return result, err
	}
	blind := !snapshot.TripwiresWork(p.dir.path(workDir))
	if blind {
		p.reporter.warn(blindWarning)
	}
	read := func() (*module, error) { return p.dir.readModule(in, binary.Flavor, blind) }
	work, plan, err := p.planSource(ctx, binary, read)
	if err != nil {
		return result, err
	}
	rec.notePlan(plan, time.Now())
	if plan, err = p.resolve(ctx, work, plan); err != nil {
		return result, err
	}
	result = plan.result()
	approved := p.runner.approvals.keepOnly(plan.digest)
	if plan.isEmpty() {
		if err := unconfirmedGate(p.gates(), *rec); err != nil {
			return result, err
		}
		result.Outcome, rec.Streaks = OutcomeUnchanged, nil
		if p.observing() {
			return result, nil
		}
		rec.AppliedOn = rec.DependsOn
		return result, p.dir.retain(work.module)
	}

	// 3. Put the plan through the gates.
	if open, err := p.checkGates(ctx, work, plan, approved, read); !open {
		result.Outcome = OutcomePlanned
		return result, err
	}

	// 4. Apply the saved plan. The module is retained first, since the apply may
	// create resources that only this module's providers can delete.
	rec.HalfApplied = !rec.isApplied()
	if err := p.dir.retain(work.module); err != nil {
		return result, err
	}
	rec.AppliedOn = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rec.AppliedOn, rec.DependsOn))))
	result.Drift, result.Unconfirmed = rec.Drift, rec.unconfirmed()
	if err := p.apply(ctx, work, plan, func() error { return p.dir.checkOutputsUnchanged(in) }); err != nil {
		return result, err
	}
	result.Outcome, rec.AppliedOn = OutcomeApplied, rec.DependsOn

	// 5. Plan again, to learn whether the module converges, and read the new
	// outputs. The apply has succeeded whatever happens here.
	if left, err := work.remainingChanges(ctx); err == nil {
		rec.noteLeftovers(left, p.settings.resyncOf(in), time.Now())
	} else if ctx.Err() == nil && !errors.Is(err, errIncomplete) {
		p.reporter.warn("the plan after the apply failed: " + err.Error())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.settings.grace)
	defer cancel()
	if result.Outputs, err = work.outputs(ctx); err != nil {
		p.reporter.warn("the outputs could not be read: " + err.Error())
	}
	return result, nil
}

const blindWarning = "the state directory's file system does not record access times, so a file outside the module " +
	"is found only if the module spells out its path: name any other in Configuration.Include"

// maxRounds limits the plans with which one pass finds out what a module reads. Each goes
// a directory deeper along every path, and the next pass goes on from there.
const maxRounds = 32

// planSource plans until the CLI has missed nothing that it would find in place, as
// package snapshot describes. Once the record has the module's reach, that is one plan.
func (p *pass) planSource(ctx context.Context, binary cli.Binary, read func() (*module, error)) (*workingCopy, *plan, error) {
	rec, warned := &p.dir.record, len(p.reporter.warnings)
	for round := range maxRounds {
		p.reporter.warnings = p.reporter.warnings[:warned]
		mod, err := read()
		if errors.Is(err, snapshot.ErrReach) && round == 0 {
			// The module may no longer need what it once did.
			rec.Reach = nil
			mod, err = read()
		}
		if err != nil {
			return nil, nil, err
		}
		rec.Root, rec.Source = mod.Root, mod.Source
		p.reporter.warn(mod.Warnings...)
		work := newWorkingCopy(p.dir, mod, binary, p.settings, p.reporter)
		if plan, err := work.plan(ctx, false); !errors.Is(err, errIncomplete) {
			return work, plan, err
		}
	}
	return nil, nil, fmt.Errorf("after %d plans the module still asks for more files: name their directory in Configuration.Include", maxRounds)
}

// resolve acts on what a person has said of the unconfirmed creates, and returns the plan
// to go on with.
func (p *pass) resolve(ctx context.Context, work *workingCopy, plan *plan) (*plan, error) {
	rec := &p.dir.record
	unconfirmed := rec.unconfirmed()
	if unconfirmed == nil || p.observing() {
		return plan, nil
	}
	resolution, found := p.runner.approvals.takeResolution(rec.Apply.intent())
	switch {
	case !found:
		return plan, nil
	case !resolution.Created:
		rec.Apply.Saved, rec.Apply.Killed = true, false
		return plan, nil
	case len(unconfirmed) > 1 || resolution.ID == "":
		return nil, invalid("a Resolution with Created needs an ID, and one unconfirmed create: give the module an import block for each of %s that exists",
			firstFew(unconfirmed))
	}
	if err := work.importObject(ctx, unconfirmed[0], resolution.ID); err != nil {
		return nil, err
	}
	rec.Apply = nil
	return work.plan(ctx, plan.destroy)
}

// errNeverApplied means that there may be resources, but no snapshot to destroy
// them with.
var errNeverApplied = errorOfKinds("the loop has never applied it, so what its state holds is not the loop's to destroy", settle.ErrRefused)

// destroy destroys the resources, from the module that was last applied. It takes
// steps 2 to 4 of reconcile.
func (p *pass) destroy(ctx context.Context) (result Result, _ error) {
	rec := &p.dir.record
	mod, err := p.dir.retained()
	switch {
	case err != nil:
		return result, err
	case mod == nil && p.dir.mayHoldResources():
		return result, errNeverApplied
	case mod == nil && p.observing():
		return Result{Outcome: OutcomeUnchanged}, nil
	case mod == nil:
		return Result{Outcome: OutcomeDestroyed}, nil
	}
	if err := p.dir.checkNoDependents(); err != nil && !p.observing() {
		return result, err
	}
	binary, err := findCLI(ctx, p.settings.cli, &rec.CLI)
	if err != nil {
		return result, err
	}
	work := newWorkingCopy(p.dir, mod, binary, p.settings, p.reporter)
	plan, err := work.plan(ctx, true)
	if err == nil {
		plan, err = p.resolve(ctx, work, plan)
	}
	if err != nil {
		return result, err
	}
	result = plan.result()
	// No destroy reaches what the state lacks, and this result is the last to say so.
	result.Unconfirmed = rec.unconfirmed()
	if err := unconfirmedGate(p.gates(), *rec); err != nil {
		return result, err
	}
	rec.notePlan(plan, time.Now())
	approved := p.runner.approvals.keepOnly(plan.digest)

	if !plan.isEmpty() {
		if open, err := p.checkGates(ctx, work, plan, approved, nil); !open {
			result.Outcome = OutcomePlanned
			return result, err
		}
		if err := p.apply(ctx, work, plan, p.dir.checkNoDependents); err != nil {
			return result, err
		}
	} else if p.observing() {
		result.Outcome = OutcomeUnchanged
		return result, nil
	}
	result.Outcome, result.Outputs, rec.Drift, rec.Streaks = OutcomeDestroyed, nil, nil, nil
	return result, nil
}

// withdraw destroys or orphans a configuration that its source no longer lists.
func (p *pass) withdraw(ctx context.Context) (Result, error) {
	if p.settings.withdrawal == WithdrawalDestroy {
		if result, err := p.destroy(ctx); !errors.Is(err, errNeverApplied) {
			return result, err
		}
	}
	return Result{Outcome: OutcomeOrphaned}, p.dir.unpublish()
}

// checkGates gathers the facts for [decide], and makes the checks that its decision calls
// for. Under ModeObserve it returns false and no error. A destroy has no source to reread.
func (p *pass) checkGates(ctx context.Context, work *workingCopy, plan *plan, approved bool, reread func() (*module, error)) (open bool, err error) {
	f := facts{plan: plan, module: work.module, record: p.dir.record, approved: approved, now: time.Now()}
	if len(plan.deletes) > 0 && !plan.destroy {
		f.retained, f.retainedErr = p.dir.retained()
	}
	if f.record.Retained == "" && !plan.destroy && !approved && !p.observing() {
		if f.pathDependent, err = work.pathDependent(ctx, plan); err != nil {
			return false, err
		}
	}
	current := p.gates()
	d := decide(current, f)

	if d.rereadModule {
		again, err := reread()
		if err != nil {
			return false, err
		}
		if again.Digest() != work.module.Digest() {
			return false, errors.New("the module changed while a plan that deletes was being made")
		}
	}
	if d.askPolicy {
		if err := current.policy(ctx, p.runner.name, plan.json); err != nil {
			return false, &BlockedError{GatePolicy, err}
		}
	}
	return d.apply && !p.observing(), d.blocked
}

// gates reads the options afresh, since planning may have taken long. So switching to
// ModeObserve stops a pass that has not begun to apply.
func (p *pass) gates() gates { return p.runner.shared.settings.Load().gates }

func (p *pass) observing() bool { return p.gates().mode == ModeObserve }

// apply applies the saved plan between two writes of the record, as [record]
// describes. It uses up the plan's approval.
//
// Runners share no lock, so each tells the others what it is about to do and only then
// calls checkOthers. Of an apply and a destroy of its dependency, one always sees the other.
func (p *pass) apply(ctx context.Context, work *workingCopy, plan *plan, checkOthers func() error) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("stopped before the apply (%w): %w", context.Cause(ctx), err)
	}
	rec := &p.dir.record
	earlier := rec.Apply
	rec.beginApply(plan, time.Now())
	if err := errors.Join(p.dir.unpublish(), p.dir.save(), checkOthers()); err != nil {
		rec.Apply = earlier
		return err
	}
	p.runner.approvals.keepOnly("")
	end, err := work.apply(ctx, plan)
	rec.endApply(end)
	return errors.Join(err, p.dir.save())
}

// conclude completes the result of a job with its error, and with what the record
// carries from one pass to the next.
func conclude(name string, result Result, err error, rec record) Result {
	result.Name = name
	if err != nil {
		result.Outcome, result.Err = OutcomeBlocked, fmt.Errorf("%s: %w", name, err)
		if _, blocked := errors.AsType[*BlockedError](err); !blocked {
			result.Outcome, result.Outputs = OutcomeFailed, nil
		}
	}
	// An apply's result keeps the drift that it repaired, which the record has dropped.
	if result.Outcome != OutcomeApplied {
		result.Drift = slices.Clone(rec.Drift)
	}
	result.Unsettled = rec.unsettled()
	if unconfirmed := rec.unconfirmed(); unconfirmed != nil {
		result.Unconfirmed = unconfirmed
	}
	return result
}
