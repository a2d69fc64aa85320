package loop

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
)

// What a configuration's directory holds.
const (
	recordFile       = "record.json"
	snapshotFile     = "snapshot.json"
	stateFile        = "terraform.tfstate"
	goodStateFile    = "last-good-state.json"
	damagedStateFile = "damaged-state.json"
	planFile         = "plan"
	ownerLockFile    = "runner.lock"
	cliLockFile      = "cli.lock"
	workDir          = "work"
)

// formatVersion is that of the record and of the retained snapshot.
const formatVersion = 1

// readVersioned reads a record or a retained snapshot into v.
func readVersioned(path string, v any) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return false, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if header.Version != formatVersion {
		return false, fmt.Errorf("%s has format version %d, and this release reads version %d", path, header.Version, formatVersion)
	}
	if err := json.Unmarshal(data, v); err != nil {
		return false, fmt.Errorf("%s is damaged: %w", path, err)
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
