package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
)

// manifestName is the file, at the top of a working copy, that has the digest
// of each file that a sync put there.
const manifestName = ".settle-synced.json"

// Sync makes the working copy in dir hold s. It removes only files that an
// earlier sync put there, and writes nothing if nothing has changed.
func (s *Snapshot) Sync(dir string) error {
	if err := s.sync(dir); err != nil {
		return fmt.Errorf("update the working copy: %w", err)
	}
	return nil
}

func (s *Snapshot) sync(dir string) error {
	manifest := filepath.Join(dir, manifestName)
	had := map[string]string{}
	data, err := os.ReadFile(manifest)
	if err == nil {
		err = json.Unmarshal(data, &had)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", manifest, err)
	}

	want, stale := map[string]string{}, map[string]string{}
	for name, file := range s.Files {
		if want[name] = file.digest(); want[name] != had[name] || !intact(filepath.Join(dir, name), file) {
			stale[name] = ""
		}
	}
	if len(stale) == 0 && len(had) == len(want) {
		return nil
	}
	// New files are listed before they exist. After a crash one would otherwise
	// stay for good, and its resources with it.
	maps.Copy(had, stale)
	if err := writeManifest(manifest, had); err != nil {
		return err
	}
	for name := range had {
		if _, keep := want[name]; !keep {
			if err := remove(dir, name); err != nil {
				return err
			}
		}
	}
	for name := range stale {
		if err := s.Files[name].write(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return writeManifest(manifest, want)
}

// RestoreLockFile undoes what init has added to the module's own lock file.
func (s *Snapshot) RestoreLockFile(dir string) error {
	name := path.Join(s.Root, lockFile)
	return s.Files[name].write(filepath.Join(dir, name))
}

// intact reports whether a file that was synced needs no repair. Only the
// configuration and variables must still be equal: a module may rewrite any
// other file, and putting the old content back would be endless drift.
func intact(name string, file File) bool {
	if base := filepath.Base(name); IsConfiguration(base) || isAutoVarFile(base) {
		data, err := os.ReadFile(name)
		return err == nil && bytes.Equal(data, file.Data)
	}
	_, err := os.Lstat(name)
	return err == nil
}

func (f File) write(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(afero.NewOsFs(), name, f.Data); err != nil || !f.Executable {
		return err
	}
	return os.Chmod(name, 0o700)
}

func writeManifest(name string, digests map[string]string) error {
	data, err := json.Marshal(digests)
	if err != nil {
		return err
	}
	return File{Data: data}.write(name)
}

// remove removes a file, and the directories that this leaves empty.
func remove(dir, name string) error {
	if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if info, err := os.Lstat(filepath.Join(dir, name)); err != nil || !info.IsDir() || os.Remove(filepath.Join(dir, name)) != nil {
			break
		}
	}
	return nil
}
