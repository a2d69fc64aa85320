// Package filelock takes exclusive locks that die with their holders.
//
// It exists because a child process must be able to inherit the lock, and
// gofrs/flock does not give out its descriptor.
package filelock

import (
	"errors"
	"io/fs"
	"os"
)

// ErrHeld means that someone else has the lock.
var ErrHeld = errors.New("locked by another holder")

// Lock is a held lock.
type Lock struct{ file *os.File }

// Try locks the file at path, creating it if need be, and never waits. A holder
// may delete the file; whoever raced with that gets [fs.ErrNotExist].
func Try(path string) (*Lock, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		_ = file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	l := &Lock{file}
	opened, err := file.Stat()
	if err == nil {
		var named fs.FileInfo
		if named, err = os.Stat(path); err == nil && !os.SameFile(opened, named) {
			err = &fs.PathError{Op: "lock", Path: path, Err: fs.ErrNotExist}
		}
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

// File returns the locked file. A child that inherits it keeps the lock held
// if this process dies first.
func (l *Lock) File() *os.File { return l.file }

// Close releases the lock, for any child too.
func (l *Lock) Close() error { return errors.Join(unlock(l.file), l.file.Close()) }
