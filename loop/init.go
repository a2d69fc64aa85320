package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/snapshot"
)

// Only init can say where a module's state is, since it takes that from flags, files and
// variables too. A local state with a relative path is kept in the [configDir], out of the
// module's sight, and named with -state. Init has no such flag, so two things that it does
// in place are done for it here: it is lent the state to find that state's providers, and
// a change of backend that would leave the state behind is refused.

// requirements returns a digest of all that init depends on.
func (w *workingCopy) requirements() string {
	env := w.cli.Env
	return snapshot.Hash(w.module.Requirements, w.cli.Binary.String(), snapshot.Hash(w.mirrors...),
		env["TF_CLI_ARGS"], env["TF_CLI_ARGS_init"], env["TF_CLI_CONFIG_FILE"], env["TF_DATA_DIR"], env["TF_PLUGIN_CACHE_DIR"], env["TF_WORKSPACE"])
}

// init installs providers and modules, finds the state and opens it, and notes in the
// record which requirements that meets.
func (w *workingCopy) init(ctx context.Context) error {
	w.reporter.progress(Progress{Step: StepInitializing})
	rec, requirements := &w.dir.record, w.requirements()
	hidden := cmp.Or(rec.StatePath, cli.DefaultStatePath)
	var flags []string
	if rec.Initialized != requirements && !rec.predatesBackend() && !w.module.HasLockFile() {
		// Only an earlier init has pinned anything, and the module has moved on.
		flags = append(flags, "-upgrade")
	}
	if rec.Initialized != requirements {
		// An init that fails half-way has undone the one before it.
		rec.Initialized = ""
		if err := w.dir.save(); err != nil {
			return err
		}
	}
	if err := w.releaseBackend(); err != nil {
		return err
	}
	if err := w.runInit(ctx, flags...); err != nil {
		return err
	}
	if err := w.noteBackend(); err != nil {
		rec.Initialized = ""
		return err
	}
	if err := w.openState(); err != nil {
		return err
	}
	if err := w.initWithState(ctx); err != nil {
		return err
	}
	rec.Initialized = requirements
	if err := w.module.Prune(w.top); err != nil {
		w.reporter.warn("unused providers and modules were not removed: " + err.Error())
	}
	if !rec.External && rec.StatePath != hidden && w.module.Source != "" {
		return errIncomplete // The snapshot may have the module's own state in it.
	}
	// An init that succeeds has missed nothing, though git looks for a repository above it.
	return w.module.Arm(w.top)
}

func (w *workingCopy) runInit(ctx context.Context, flags ...string) error {
	for _, dir := range w.mirrors {
		flags = append(flags, "-plugin-dir="+dir)
	}
	if w.module.HasLockFile() {
		if err := w.module.RestoreLockFile(w.top); err != nil {
			return err
		}
	}
	if cache := w.cli.Env["TF_PLUGIN_CACHE_DIR"]; cache != "" {
		// Installs that share a cache at the same time corrupt it.
		turn := flock.New(filepath.Join(cache, ".settle.lock"))
		if _, err := turn.TryLockContext(ctx, lockPoll); err != nil {
			return fmt.Errorf("lock the plugin cache: %w", err)
		}
		defer turn.Close()
	}
	// The warnings of init are about the working copy's lock file, which nobody keeps.
	quiet := w.cli
	quiet.OnEvent = nil
	if err := quiet.Init(ctx, w.flags("init", flags...)...); err != nil {
		return w.checkComplete(fmt.Errorf("in %s: %w", w.cli.Dir, w.publicError(err)))
	}
	return nil
}

// initWithState runs init again, with a copy of the state where the backend looks for it.
// A resource that has left the module needs its provider until it has been deleted.
func (w *workingCopy) initWithState(ctx context.Context) error {
	rec := &w.dir.record
	data, occupied, _ := readState(w.dir.path(stateFile))
	// A module of version 1 leads the backend out of the working copy, to the state itself.
	if rec.External || !occupied || !filepath.IsLocal(filepath.Join(w.module.Root, rec.StatePath)) {
		return nil
	}
	lent := filepath.Join(w.cli.Dir, rec.StatePath)
	rec.Initialized = "" // After a crash, the next init removes the copy.
	if err := errors.Join(w.dir.save(), os.MkdirAll(filepath.Dir(lent), 0o700), writeIfChanged(lent, data)); err != nil {
		return err
	}
	return errors.Join(w.runInit(ctx), os.Remove(lent))
}

// isKeptByLoop reports whether the state of a backend belongs in the [configDir].
func isKeptByLoop(b cli.Backend) bool { return b.StatePath != "" && !filepath.IsAbs(b.StatePath) }

// collectState moves into the [configDir] a state that the CLI has left in the working
// copy: a person has migrated it to the local backend, or an earlier release kept it there.
func (w *workingCopy) collectState() error {
	rec := &w.dir.record
	if !rec.External && !rec.predatesBackend() {
		return nil
	}
	backend, err := w.cli.Backend()
	left := filepath.Join(w.cli.Dir, backend.StatePath)
	if err != nil || !isKeptByLoop(backend) || left == w.dir.path(stateFile) {
		return err
	}
	data, _, err := readState(left)
	if err != nil {
		return nil
	}
	if err := writeIfChanged(w.dir.path(stateFile), data); err != nil {
		return err
	}
	rec.External, rec.PathGiven = false, w.cli.MaySetInBackend("path")
	if err := w.dir.save(); err != nil {
		return err
	}
	return os.Remove(left)
}

// migrationSource is where the CLI looks for a local state to migrate to a new backend.
func (w *workingCopy) migrationSource() string { return filepath.Join(w.cli.Dir, cli.DefaultStatePath) }

// releaseBackend lets init configure any backend, if no other has the state. If one
// has, the CLI itself refuses a change.
func (w *workingCopy) releaseBackend() error {
	rec := &w.dir.record
	if rec.External && (rec.Retained != "" || w.dir.has(goodStateFile)) {
		return nil
	}
	kept, _ := os.ReadFile(w.dir.path(stateFile))
	if offered, err := os.ReadFile(w.migrationSource()); err == nil && len(kept) > 0 && bytes.Equal(offered, kept) {
		if err := os.Remove(w.migrationSource()); err != nil {
			return err
		}
	}
	return w.cli.ForgetBackend()
}

// noteBackend records the backend that init has configured, unless the state is not there.
func (w *workingCopy) noteBackend() error {
	rec := &w.dir.record
	backend, err := w.cli.Backend()
	if err != nil {
		return err
	}
	external := !isKeptByLoop(backend)
	switch data, occupied, _ := readState(w.dir.path(stateFile)); {
	case external && !rec.External && occupied && !exists(w.migrationSource()):
		// The CLI empties this file once it has migrated the state.
		if err := writeIfChanged(w.migrationSource(), data); err != nil {
			return err
		}
		if err := w.cli.ForgetBackend(); err != nil {
			return err
		}
		return errs.Invalidf("the module has a new backend, %s, and its state is not there: run init -migrate-state in %s", backend.Type, w.cli.Dir)
	case !external && rec.External && rec.Retained != "":
		return errs.Invalidf("the module's state is in a backend that it no longer declares: declare that again, or put the state at %s",
			filepath.Join(w.cli.Dir, backend.StatePath))
	}
	if info, err := os.Lstat(w.migrationSource()); err == nil && info.Size() == 0 {
		_, _ = os.Remove(w.migrationSource()), os.Remove(w.migrationSource()+".backup")
	}
	rec.Backend, rec.External, rec.PathGiven = backend, external, !external && w.cli.MaySetInBackend("path")
	return nil
}

// openState makes sure that the CLI is not about to plan from a state that has lost
// resources. It carries on from what a person has done with the CLI in the source.
func (w *workingCopy) openState() error {
	state := w.state()
	if workspace := w.cli.Env["TF_WORKSPACE"]; state.path != "" && workspace != "" && workspace != "default" {
		return errs.Invalidf("TF_WORKSPACE needs a backend other than local: use a configuration for each workspace")
	}
	if source := w.module.Source; source != "" { // A destroy has none.
		if w.dir.record.Retained == "" {
			if err := w.checkTakeover(); err != nil {
				return err
			}
		}
		if err := state.adopt(source); err != nil {
			return err
		}
	}
	return state.checkOrRestore()
}
