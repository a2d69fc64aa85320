// Package scratch makes private temporary directories that do not outlast a
// crash for long. Each is locked while in use, so Sweep can tell a dead one.
package scratch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/settle/settle/internal/filelock"
)

const (
	prefix   = "settle."
	lockName = ".scratch"
)

// Dir is a scratch directory, mode 0700.
type Dir struct {
	Path string
	Lock *filelock.Lock
}

// New makes a directory under parent, or under the system's if that is empty.
func New(parent string) (*Dir, error) {
	for {
		path, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		dir, err := claim(path)
		if !errors.Is(err, filelock.ErrHeld) && !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
		// A sweep got there between the lock file's creation and its locking.
	}
}

func claim(path string) (*Dir, error) {
	lock, err := filelock.Try(filepath.Join(path, lockName))
	if err != nil {
		return nil, err
	}
	return &Dir{Path: path, Lock: lock}, nil
}

// Remove deletes the directory. What it cannot delete is left to a later Sweep.
func (d *Dir) Remove() {
	err := os.RemoveAll(d.Path)
	_ = d.Lock.Close()
	if err != nil {
		_ = os.RemoveAll(d.Path) // Windows cannot delete an open file
	}
}

// Sweep removes the directories under parent whose owners have died.
func Sweep(parent string) {
	parent = cmp.Or(parent, os.TempDir())
	entries, _ := os.ReadDir(parent) // New reports a parent that is of no use
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if mark, err := os.Lstat(filepath.Join(path, lockName)); err != nil || !mark.Mode().IsRegular() {
			continue
		}
		if dir, err := claim(path); err == nil {
			dir.Remove()
		}
	}
}
