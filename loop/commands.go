package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-version"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/snapshot"
)

const (
	// minimumCLI is the first version whose JSON output is stable.
	minimumCLI = "1.0.0"
	// lockTimeout rides out the locks that backends take for a moment.
	lockTimeout = "-lock-timeout=2s"
)

var adviceToInit = regexp.MustCompile(`\b(terraform|tofu) init\b|Required plugins are not installed`)

// findCLI sets p.cli. It runs the program only if that has changed.
func (p *pass) findCLI(ctx context.Context) error {
	path, err := cli.Locate(ctx, p.settings.cli)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stamp := snapshot.Hash(path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	binary := cli.Binary{Path: path, Flavor: p.record.CLI.Flavor}
	if binary.Version, err = version.NewVersion(p.record.CLI.Version); err != nil || stamp != p.record.CLI.Stamp {
		if binary, err = cli.Find(ctx, path, nil); err != nil {
			return err
		}
		p.record.CLI = knownCLI{Stamp: stamp, Flavor: binary.Flavor, Version: binary.Version.String()}
	}
	p.cli = cli.CLI{
		Binary:    binary,
		Executor:  proc.Executor{Grace: p.settings.grace, Inherit: []*os.File{p.lock.cli.File()}, Started: p.lock.started},
		Scratch:   p.path("."),
		OnEvent:   p.onEvent,
		OnProcess: p.shared.metrics.process,
	}
	return binary.Require(minimumCLI)
}

// requirements identifies all that init depends on.
func (p *pass) requirements() string {
	env := p.cli.Env
	return snapshot.Hash(p.snapshot.Requirements, p.cli.Binary.String(), snapshot.Hash(p.settings.mirrors...),
		env["TF_CLI_ARGS_init"], env["TF_CLI_CONFIG_FILE"], env["TF_DATA_DIR"], env["TF_PLUGIN_CACHE_DIR"], env["TF_WORKSPACE"])
}

func (p *pass) init(ctx context.Context) error {
	p.progress(Progress{Step: StepInitializing})
	var flags []string
	for _, dir := range p.settings.mirrors {
		flags = append(flags, "-plugin-dir="+dir)
	}
	if p.snapshot.HasLockFile() {
		if err := p.snapshot.RestoreLockFile(p.path(workDir)); err != nil {
			return err
		}
	} else if p.record.Initialized != p.requirements() {
		// Only an earlier init has pinned anything, and the module has moved on.
		flags = append(flags, "-upgrade")
	}
	if p.record.Retained == "" && !exists(p.path(goodStateFile)) && p.snapshot.Backend != "cloud" {
		// There is no state to lose yet. Later the CLI refuses a new backend.
		flags = append(flags, "-reconfigure")
	}
	if cache := p.cli.Env["TF_PLUGIN_CACHE_DIR"]; cache != "" {
		// Installs that share a cache at the same time corrupt it.
		turn := flock.New(filepath.Join(cache, ".settle.lock"))
		if _, err := turn.TryLockContext(ctx, lockPoll); err != nil {
			return fmt.Errorf("lock the plugin cache: %w", err)
		}
		defer turn.Close()
	}
	if p.record.Initialized != p.requirements() {
		// An init that fails half-way has undone the one before it.
		p.record.Initialized = ""
		if err := p.save(); err != nil {
			return err
		}
	}
	// Its warnings are about the working copy's lock file, which nobody keeps.
	quiet := p.cli
	quiet.OnEvent = nil
	if err := quiet.Init(ctx, flags...); err != nil {
		return fmt.Errorf("in %s: %w", p.moduleDir(), p.explain(err))
	}
	p.record.Initialized = p.requirements()
	if err := p.snapshot.Prune(p.path(workDir)); err != nil {
		p.warn("unused providers and modules were not removed: " + err.Error())
	}
	return nil
}

// plan saves a plan, after an init if one is needed, and returns the drift that
// it saw.
func (p *pass) plan(ctx context.Context, flags ...string) (changes bool, drift []cli.Event, err error) {
	c := p.cli
	c.OnEvent = func(e cli.Event) {
		if e.Type == cli.EventDrift && e.Action != string(ActionMove) {
			drift = append(drift, e)
		}
		p.onEvent(e)
	}
	for needsInit := p.record.Initialized != p.requirements(); ; needsInit = true {
		if needsInit {
			if err := p.init(ctx); err != nil {
				return false, nil, err
			}
		}
		p.progress(Progress{Step: StepPlanning})
		changes, err = c.Plan(ctx, p.path(planFile), append(flags, lockTimeout)...)
		// The CLI knows what no snapshot shows, such as a cache that was cleared.
		if err == nil || needsInit || !adviceToInit.MatchString(err.Error()) {
			return changes, drift, p.explain(err)
		}
	}
}

// apply applies the saved plan.
func (p *pass) apply(ctx context.Context, proposal *proposal) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("stopped before the apply (%w): %w", context.Cause(ctx), err)
	}
	p.result.Unconfirmed = p.record.unconfirmed()
	p.record.Apply = &unfinishedApply{Creates: proposal.creates}
	p.record.Last.Outcome = "" // it would be stale if this process died now
	if err := p.save(); err != nil {
		p.record.Apply = nil
		return err
	}
	p.approvals.keepOnly("")
	p.progress(Progress{Step: StepApplying})
	p.log.Info("applying", "digest", p.result.Digest, "add", p.result.Add, "change", p.result.Change, "destroy", p.result.Destroy)

	err := p.cli.Apply(ctx, lockTimeout, p.path(planFile))
	switch failure, _ := errors.AsType[*cli.Error](err); {
	case err == nil:
		p.result.Drift = p.record.Drift
		p.record.Apply, p.record.Drift = nil, nil
	case failure.Killed:
		p.record.Apply.Killed = true
	case failure.Interrupted:
		p.record.Apply.Saved = true
	default:
		p.record.Apply = nil
	}
	return errors.Join(p.explain(err), p.keepGoodState(), p.save())
}
