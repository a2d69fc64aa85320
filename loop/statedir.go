package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/errs"
	"github.com/settle/settle/internal/snapshot"
)

// These are the names in a configuration's directory.
const (
	recordFile       = "record.json"
	snapshotFile     = "snapshot.json"
	stateFile        = "terraform.tfstate"
	goodStateFile    = "last-good-state.json"
	damagedStateFile = "damaged-state.json"
	erroredStateFile = "errored.tfstate"
	outputsFile      = "outputs.json"
	planFile         = "plan"
	ownerLockFile    = "runner.lock"
	cliLockFile      = "cli.lock"
	workDir          = "work"
	movedDir         = "moved"
)

// A configDir is one configuration's directory in the state directory, while a pass
// holds its lock.
type configDir struct {
	stateDir, name string
	lock           *dirLock
	// record is read when the directory is opened. Changes to it last once save has
	// been called.
	record record
}

// openConfigDir locks the directory, which it creates if need be, and reads its
// record. The caller releases the lock.
func openConfigDir(ctx context.Context, stateDir, name string, grace time.Duration) (_ *configDir, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	d := &configDir{stateDir: stateDir, name: name}
	if err := d.create(); err != nil {
		return nil, err
	}
	if d.lock, err = lockDir(ctx, d.path("."), grace); err != nil {
		return nil, err
	}
	if _, err := readVersioned(d.path(recordFile), recordVersion, &d.record); err != nil {
		d.lock.release()
		return nil, err
	}
	d.record.noteEarlierFailure()
	return d, nil
}

// create makes the directory. It refuses one that is someone else's, since a destroy
// would remove it.
func (d *configDir) create() error {
	entries, err := os.ReadDir(d.path("."))
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(d.path("."), 0o700)
	}
	ours := func(e fs.DirEntry) bool { return e.Name() == ownerLockFile || e.Name() == recordFile }
	if len(entries) > 0 && !slices.ContainsFunc(entries, ours) {
		return invalid("%s holds files that the loop did not put there: choose another state directory", d.path("."))
	}
	return err
}

func (d *configDir) path(name string) string { return filepath.Join(d.stateDir, d.name, name) }

func (d *configDir) has(name string) bool { return exists(d.path(name)) }

// save writes the record, if it has changed.
func (d *configDir) save() error {
	d.record.Version = d.record.neededVersion(d.has(erroredStateFile))
	return writeJSON(d.path(recordFile), &d.record)
}

// saveResult ends a pass. It records the result or, after a destroy, removes what
// is left.
func (d *configDir) saveResult(result Result) error {
	_ = os.Remove(d.path(planFile)) // A saved plan holds secrets.
	if result.Outcome == OutcomeDestroyed {
		return d.remove()
	}
	if !result.abandoned() {
		d.record.Last = storedResultOf(result)
	}
	return d.save()
}

// remove deletes a destroyed configuration's files. If its state was adopted,
// a record stays to keep that from being adopted again, or read by a sibling.
func (d *configDir) remove() error {
	// The order lets a crash at any point leave what the next destroy can finish.
	names := []string{outputsFile, goodStateFile, damagedStateFile, stateFile + ".backup", stateFile, movedDir, workDir, snapshotFile}
	d.record = record{Adopted: d.record.Adopted, Source: d.record.Source, Backend: d.record.Backend}
	if err := d.save(); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.RemoveAll(d.path(name)); err != nil {
			return err
		}
	}
	if d.record.Adopted != "" {
		d.record.Last = storedResult{Outcome: OutcomeDestroyed}
		return d.save()
	}
	// Whatever a platform will not remove while it is locked is empty.
	_, _ = os.Remove(d.path(recordFile)), os.RemoveAll(d.path("."))
	return nil
}

// mayHoldResources reports whether the configuration's state has resources, or
// cannot be shown to have none.
func (d *configDir) mayHoldResources() bool {
	_, occupied, err := readState(d.path(stateFile))
	return occupied || d.record.External || err != nil && d.has(goodStateFile)
}

// readModule takes a snapshot of a configuration's files, as they are to lie in this
// directory.
func (d *configDir) readModule(in inputs, flavor cli.Flavor, blind bool) (*module, error) {
	taken, err := snapshot.Take(snapshot.Request{
		Dir: in.dir, Root: d.record.Root, Include: in.include, Reach: d.record.Reach, Blind: blind,
		Exclude: d.stateDir, StatePath: d.record.StatePath, States: d.otherStates,
		VarFiles: in.varFiles, Variables: in.variables, Flavor: flavor,
	})
	if _, onDisk := errors.AsType[*fs.PathError](err); err != nil && (!onDisk || errors.Is(err, fs.ErrNotExist)) {
		err = errorOfKinds(err.Error(), err, errs.ErrInvalid)
	}
	if err != nil {
		return nil, err
	}
	mod := &module{Version: moduleVersion, Snapshot: taken, Env: in.env}
	return mod, in.checkSensitive(mod)
}

// otherStates returns the states that the loop keeps for other configurations. Whatever
// lies where those would be in place is out of date.
func (d *configDir) otherStates() (states []snapshot.State, _ error) {
	records, err := readRecords(d.stateDir)
	for _, other := range records {
		if other.name == d.name || other.External {
			continue
		}
		dir := configDir{stateDir: d.stateDir, name: other.name}
		if other.Backend == (cli.Backend{}) {
			if mod, _ := dir.retained(); mod != nil {
				other.Backend = mod.Backend
			}
		}
		state := snapshot.State{Dir: other.Source, Root: other.Root, Path: other.StatePath}
		if dir.has(goodStateFile) {
			state.File = dir.path(goodStateFile) // The CLI may be half-way through writing the state itself.
		}
		if isKeptByLoop(other.Backend) && (state.File != "" || other.Last.Outcome == OutcomeDestroyed) {
			states = append(states, state)
		}
	}
	return states, err
}

// retain stores a module, so that a destroy needs no source.
func (d *configDir) retain(mod *module) error {
	identity := mod.identity()
	if identity == d.record.Retained && d.has(snapshotFile) {
		return nil
	}
	if err := writeJSON(d.path(snapshotFile), mod); err != nil {
		return err
	}
	d.record.Retained = identity
	return nil
}

// retained returns the module that retain stored last, or nil if the loop has never
// applied the configuration.
func (d *configDir) retained() (*module, error) {
	var mod module
	found, err := readVersioned(d.path(snapshotFile), moduleVersion, &mod)
	switch {
	case err != nil:
		return nil, err
	case found && mod.Snapshot != nil:
		return &mod, nil
	case found || d.record.Retained != "":
		return nil, errs.BadRecordf("the snapshot %s is lost: a pass over the module restores it", d.path(snapshotFile))
	}
	return nil, nil
}

// LastResults returns the latest result of each configuration in stateDir that
// has not been destroyed, sorted by name. It may be called while a loop runs.
//
// The results lack their Duration and the values of sensitive outputs, and Err
// is only text. A record that cannot be read is an [OutcomeFailed], and one
// that is being applied has no Outcome.
func LastResults(stateDir string) ([]Result, error) {
	records, err := readRecords(stateDir)
	var results []Result
	for _, rec := range records {
		if rec.Last.Outcome != OutcomeDestroyed {
			results = append(results, rec.result())
		}
	}
	return results, err
}

// A foundRecord is a configuration's record as it was read with no lock.
type foundRecord struct {
	record
	name string
	// err says why it could not be read.
	err error
}

func (r foundRecord) result() Result {
	if r.err != nil {
		return Result{Name: r.name, Outcome: OutcomeFailed, Err: r.err}
	}
	return r.Last.result(r.name)
}

func readRecord(stateDir, name string) (rec foundRecord, found bool) {
	rec.name = name
	found, rec.err = readVersioned(filepath.Join(stateDir, name, recordFile), recordVersion, &rec.record)
	return rec, found || rec.err != nil
}

// readRecords returns all those in stateDir, sorted by name.
func readRecords(stateDir string) (records []foundRecord, _ error) {
	entries, err := os.ReadDir(stateDir)
	if err != nil {
		return nil, fmt.Errorf("read the state directory: %w", err)
	}
	for _, entry := range entries {
		if !entry.IsDir() || checkName(entry.Name()) != nil {
			continue
		}
		if rec, found := readRecord(stateDir, entry.Name()); found {
			records = append(records, rec)
		}
	}
	return records, nil
}

// readVersioned reads a stored file into v, if its version is at most newest.
func readVersioned(path string, newest int, v any) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return false, errs.BadRecordf("%s is damaged: %w", path, err)
	}
	if header.Version < 1 || header.Version > newest {
		return false, errs.BadRecordf("%s has format version %d, and this release reads up to version %d", path, header.Version, newest)
	}
	if err := json.Unmarshal(data, v); err != nil {
		return false, errs.BadRecordf("%s is damaged: %w", path, err)
	}
	return true, nil
}

func writeJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return writeIfChanged(path, append(data, '\n'))
}

// writeIfChanged keeps a quiet pass from writing anything.
func writeIfChanged(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return atomicfile.Write(afero.NewOsFs(), path, data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
