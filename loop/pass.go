package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/snapshot"
)

// A pass is one run of a Runner, from taking the lock to releasing it.
type pass struct {
	*Runner
	settings *settings
	log      logr.Logger
	lock     *lock
	record   record

	cli      cli.CLI
	snapshot *snapshot.Snapshot
	env      map[string]string // the configuration's own

	result Result
}

func (p *pass) path(name string) string { return filepath.Join(p.shared.stateDir, p.name, name) }

func (p *pass) moduleDir() string { return filepath.Join(p.path(workDir), p.snapshot.Root) }

func (p *pass) save() error { return writeJSON(p.path(recordFile), &p.record) }

func (p *pass) open(ctx context.Context) (err error) {
	if err := checkName(p.name); err != nil {
		return err
	}
	if p.lock, err = acquire(ctx, p.path("."), p.settings.grace); err != nil {
		return err
	}
	p.record.Version = formatVersion
	if _, err = readVersioned(p.path(recordFile), &p.record); err != nil {
		p.lock.release()
	}
	return err
}

// conclude completes the result.
func (p *pass) conclude(outcome Outcome, err error) {
	if err != nil {
		outcome = OutcomeFailed
		if _, ok := errors.AsType[*BlockedError](err); ok {
			outcome = OutcomeBlocked
		} else {
			p.result.Outputs = nil
		}
		err = fmt.Errorf("%s: %w", p.name, err)
	}
	p.result.Outcome, p.result.Err = outcome, err
	if outcome != OutcomeApplied {
		p.result.Drift = slices.Clone(p.record.Drift)
	}
	p.result.Unsettled = p.record.unsettled()
	if unconfirmed := p.record.unconfirmed(); unconfirmed != nil {
		p.result.Unconfirmed = unconfirmed
	}
}

// close records the result, or after a destroy, removes what is left.
func (p *pass) close() error {
	_ = os.Remove(p.path(planFile)) // it holds secrets
	if p.result.Outcome == OutcomeDestroyed {
		return p.forget()
	}
	if !abandoned(p.result) {
		p.record.Last = store(p.result)
	}
	return p.save()
}

func (p *pass) reconcile(ctx context.Context) (Outcome, error) {
	if p.inputs.dir == "" {
		return OutcomeFailed, invalid("it has no Dir")
	}
	if p.inputs.invalid != nil {
		return OutcomeFailed, p.inputs.invalid
	}
	if err := p.findCLI(ctx); err != nil {
		return OutcomeFailed, err
	}
	taken, err := p.take()
	if err != nil {
		return OutcomeFailed, err
	}
	p.record.Root = taken.Root
	p.result.Warnings = taken.Warnings
	p.use(taken, p.inputs.env)
	if err := p.checkWorkspace(); err != nil {
		return OutcomeFailed, err
	}
	if err := p.adopt(); err != nil {
		return OutcomeFailed, err
	}
	proposal, err := p.propose(ctx, false)
	if err != nil {
		return OutcomeFailed, err
	}
	p.record.External = p.statePath() != p.path(stateFile)
	if proposal == nil {
		p.record.Streaks = nil
		if p.observing() {
			return OutcomeUnchanged, nil
		}
		return OutcomeUnchanged, p.retain()
	}
	if apply, err := p.admit(ctx, proposal); !apply {
		return OutcomePlanned, err
	}
	if err := p.retain(); err != nil {
		return OutcomeFailed, err
	}
	if err := p.apply(ctx, proposal); err != nil {
		return OutcomeFailed, err
	}
	p.verify(ctx)
	return OutcomeApplied, nil
}

// observing reads the mode afresh, so that switching to ModeObserve stops a
// pass that has not begun to apply.
func (p *pass) observing() bool { return p.shared.settings.Load().mode == ModeObserve }

func (p *pass) take() (*snapshot.Snapshot, error) {
	taken, err := snapshot.Take(snapshot.Request{
		Dir: p.inputs.dir, Root: p.record.Root, Include: p.inputs.include, Exclude: p.shared.stateDir,
		VarFiles: p.inputs.varFiles, Variables: p.inputs.variables, Flavor: p.cli.Binary.Flavor,
	})
	if err == nil && taken.StatePath != "" && !filepath.IsAbs(taken.StatePath) {
		err = taken.RedirectState("../" + stateFile)
	}
	return taken, err
}

// use makes the CLI run in s.
func (p *pass) use(s *snapshot.Snapshot, env map[string]string) {
	p.snapshot, p.env = s, env
	p.cli.Dir, p.cli.Env = p.moduleDir(), map[string]string{}
	maps.Copy(p.cli.Env, env)
	maps.Copy(p.cli.Env, p.settings.env)
}
