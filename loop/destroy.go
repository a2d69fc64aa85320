package loop

import (
	"context"
	"errors"
	"os"
)

// errNeverApplied means that there may be resources, but no snapshot to destroy
// them with.
var errNeverApplied = errors.New("the loop has never applied it, so what its state holds is not the loop's to destroy")

func (p *pass) destroy(ctx context.Context) (Outcome, error) {
	last, err := p.loadRetained()
	if err != nil {
		return OutcomeFailed, err
	}
	if last == nil {
		if _, occupied, err := readState(p.path(stateFile)); occupied || p.record.External || err != nil && exists(p.path(goodStateFile)) {
			return OutcomeFailed, errNeverApplied
		}
		if p.observing() {
			return OutcomeUnchanged, nil
		}
		return OutcomeDestroyed, nil
	}
	if err := p.findCLI(ctx); err != nil {
		return OutcomeFailed, err
	}
	p.use(last.Snapshot, last.Env)
	proposal, err := p.propose(ctx, true)
	switch {
	case err != nil:
		return OutcomeFailed, err
	case proposal == nil && p.observing():
		return OutcomeUnchanged, nil
	case proposal != nil:
		if apply, err := p.admit(ctx, proposal); !apply {
			return OutcomePlanned, err
		}
		if err := p.apply(ctx, proposal); err != nil {
			return OutcomeFailed, err
		}
	}
	p.result.Outputs, p.record.Drift, p.record.Streaks = nil, nil, nil
	return OutcomeDestroyed, nil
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
		p.record.Last = storedResult{Outcome: OutcomeDestroyed}
		return p.save()
	}
	// Whatever a platform will not remove while it is locked is empty.
	_, _ = os.Remove(p.path(recordFile)), os.RemoveAll(p.path("."))
	return nil
}

// withdraw is the pass over a configuration that is no longer listed.
func (p *pass) withdraw(ctx context.Context) (Outcome, error) {
	if p.settings.withdrawal == WithdrawalDestroy {
		if outcome, err := p.destroy(ctx); !errors.Is(err, errNeverApplied) {
			return outcome, err
		}
	}
	return OutcomeOrphaned, nil
}
