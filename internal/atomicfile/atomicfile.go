// Package atomicfile replaces files so that a reader, or a crash, sees either
// the old content or the new.
package atomicfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/spf13/afero"
)

// Write durably replaces the file at path with data, in mode 0600. The
// directory must exist. A failure leaves no temporary file behind.
func Write(fs afero.Fs, path string, data []byte) error {
	if err := write(fs, path, data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func write(fs afero.Fs, path string, data []byte) error {
	dir := filepath.Dir(path)
	// The name is short whatever path's is, and the CLIs skip hidden files.
	tmp, err := afero.TempFile(fs, dir, ".settle-*.tmp")
	if err != nil {
		return err
	}
	name := filepath.Join(dir, filepath.Base(tmp.Name()))
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Sync(), tmp.Close()); err == nil {
		err = fs.Rename(name, path)
	}
	if err != nil {
		_ = fs.Remove(name)
		return err
	}
	return SyncDir(fs, dir)
}

// SyncDir makes a new name in dir survive a power cut.
func SyncDir(fs afero.Fs, dir string) error {
	if runtime.GOOS == "windows" {
		return nil // A directory cannot be opened for syncing there.
	}
	d, err := fs.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
