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

// errNeverApplied means that there may be resources, but no snapshot to destroy
// them with.
var errNeverApplied = errors.New("the loop has never applied it, so what its state holds is not the loop's to destroy")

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
		outcome = Failed
		if _, ok := errors.AsType[*BlockedError](err); ok {
			outcome = Blocked
		} else {
			p.result.Outputs = nil
		}
		err = fmt.Errorf("%s: %w", p.name, err)
	}
	p.result.Outcome, p.result.Err = outcome, err
	if outcome != Applied {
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
	if p.result.Outcome == Destroyed {
		return p.forget()
	}
	if !abandoned(p.result) {
		p.record.Last = store(p.result)
	}
	return p.save()
}

func (p *pass) reconcile(ctx context.Context) (Outcome, error) {
	if p.inputs.invalid != nil {
		return Failed, p.inputs.invalid
	}
	if err := p.findCLI(ctx); err != nil {
		return Failed, err
	}
	taken, err := p.take()
	if err != nil {
		return Failed, err
	}
	p.record.Root = taken.Root
	p.result.Warnings = taken.Warnings
	p.use(taken, p.inputs.env)
	if err := p.checkWorkspace(); err != nil {
		return Failed, err
	}
	if err := p.adopt(); err != nil {
		return Failed, err
	}
	proposal, err := p.propose(ctx, false)
	if err != nil {
		return Failed, err
	}
	p.record.External = p.statePath() != p.path(stateFile)
	if proposal == nil {
		p.record.Streaks = nil
		if p.observing() {
			return Unchanged, nil
		}
		return Unchanged, p.retain()
	}
	if apply, err := p.admit(ctx, proposal); !apply {
		return Planned, err
	}
	if err := p.retain(); err != nil {
		return Failed, err
	}
	if err := p.apply(ctx, proposal); err != nil {
		return Failed, err
	}
	p.verify(ctx)
	return Applied, nil
}

func (p *pass) destroy(ctx context.Context) (Outcome, error) {
	last, err := p.loadRetained()
	if err != nil {
		return Failed, err
	}
	if last == nil {
		if _, occupied, err := readState(p.path(stateFile)); occupied || p.record.External || err != nil && exists(p.path(goodStateFile)) {
			return Failed, errNeverApplied
		}
		if p.observing() {
			return Unchanged, nil
		}
		return Destroyed, nil
	}
	if err := p.findCLI(ctx); err != nil {
		return Failed, err
	}
	p.use(last.Snapshot, last.Env)
	proposal, err := p.propose(ctx, true)
	switch {
	case err != nil:
		return Failed, err
	case proposal == nil && p.observing():
		return Unchanged, nil
	case proposal != nil:
		if apply, err := p.admit(ctx, proposal); !apply {
			return Planned, err
		}
		if err := p.apply(ctx, proposal); err != nil {
			return Failed, err
		}
	}
	p.result.Outputs, p.record.Drift, p.record.Streaks = nil, nil, nil
	return Destroyed, nil
}

// forget removes a destroyed configuration's files. If its state was adopted,
// a record stays to keep that from being adopted again.
func (p *pass) forget() error {
	// The order lets a crash at any point leave what the next destroy can finish.
	names := []string{goodStateFile, damagedStateFile, stateFile + ".backup", stateFile, workDir, snapshotFile}
	p.record = record{Version: formatVersion, Adopted: p.record.Adopted}
	if err := p.save(); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.RemoveAll(p.path(name)); err != nil {
			return err
		}
	}
	if p.record.Adopted != "" {
		p.record.Last = store(Result{Name: p.name, Outcome: Destroyed})
		return p.save()
	}
	// Whatever a platform will not remove while it is locked is empty.
	_, _ = os.Remove(p.path(recordFile)), os.RemoveAll(p.path("."))
	return nil
}

// observing reads the mode afresh, so that switching to Observe stops a pass
// that has not begun to apply.
func (p *pass) observing() bool { return p.shared.settings.Load().mode == Observe }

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

// identity covers all that retain stores.
func (p *pass) identity() string {
	parts := []string{p.snapshot.Digest()}
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		parts = append(parts, name, p.env[name])
	}
	return snapshot.Hash(parts...)
}

// retain keeps the snapshot for a destroy. That comes before its apply, which
// may create resources that only this snapshot's providers can delete.
func (p *pass) retain() error {
	identity := p.identity()
	if identity == p.record.Retained && exists(p.path(snapshotFile)) {
		return nil
	}
	if err := writeJSON(p.path(snapshotFile), retained{Version: formatVersion, Snapshot: p.snapshot, Env: p.env}); err != nil {
		return err
	}
	p.record.Retained = identity
	return nil
}

// loadRetained returns nil if the loop has never applied the configuration.
func (p *pass) loadRetained() (*retained, error) {
	var last retained
	found, err := readVersioned(p.path(snapshotFile), &last)
	switch {
	case err != nil:
		return nil, err
	case found && last.Snapshot != nil:
		return &last, nil
	case found || p.record.Retained != "":
		return nil, fmt.Errorf("the snapshot %s is lost: a pass over the module restores it", p.path(snapshotFile))
	}
	return nil, nil
}
