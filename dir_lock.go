package settle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/afero"

	"github.com/settle/settle/internal/atomicfile"
	"github.com/settle/settle/internal/filelock"
)

// dirKey is this process's use of one key's directory. A write needs the lock
// on its file, and shares it with the Lock that is usually held around it.
type dirKey struct {
	users int // guarded by DirStorage.mu

	mu     sync.Mutex
	locked bool
	file   *filelock.Lock // nil off the disk
}

// with runs f as the only user of key in this process.
func (d *DirStorage) with(key string, f func(k *dirKey, dir string) error) error {
	d.mu.Lock()
	k := d.keys[key]
	if k == nil {
		k = &dirKey{}
		d.keys[key] = k
	}
	k.users++
	d.mu.Unlock()

	k.mu.Lock()
	defer k.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if k.users--; k.users == 0 && !k.locked {
			delete(d.keys, key)
		}
	}()
	return f(k, d.Path(key))
}

// change runs write on the stored record, with no other writer anywhere.
func (d *DirStorage) change(key string, write func(dir string, stored Record) error) error {
	return d.with(key, func(k *dirKey, dir string) error {
		if !k.locked {
			if err := d.lock(k, dir); errors.Is(err, ErrBusy) {
				return fmt.Errorf("%w: %w", ErrConflict, err)
			} else if err != nil {
				return err
			}
			defer d.unlock(k, dir)
		}
		stored, err := d.load(dir)
		if err == nil && stored.Version == "" {
			err = atomicfile.SyncDir(d.fs.Fs, d.root) // the directory may be new
		}
		if err != nil {
			return err
		}
		return write(dir, stored)
	})
}

// Lock implements [Locker].
func (d *DirStorage) Lock(_ context.Context, key string) (io.Closer, error) {
	held := &dirLock{storage: d, key: key}
	err := d.with(key, func(k *dirKey, dir string) error {
		if k.locked {
			return ErrBusy
		}
		err := d.lock(k, dir)
		held.file = k.file
		return err
	})
	if err != nil {
		return nil, err
	}
	return held, nil
}

func (d *DirStorage) lock(k *dirKey, dir string) (err error) {
	for range 3 { // the last holder may be removing the directory
		if err = d.fs.MkdirAll(dir, 0o700); err == nil {
			if _, onDisk := d.fs.Fs.(*afero.OsFs); onDisk {
				k.file, err = filelock.Try(filepath.Join(dir, lockFile))
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("%w: another process has locked %s", ErrBusy, dir)
	}
	k.locked = err == nil
	return err
}

// unlock leaves no trace of a key that has no record.
func (d *DirStorage) unlock(k *dirKey, dir string) {
	found, err := d.hasRecord(dir)
	unused := !found && err == nil
	if k.file != nil {
		if unused {
			_ = d.fs.Remove(filepath.Join(dir, lockFile))
		}
		_ = k.file.Close() // the descriptor, and so the lock, is gone even if this fails
	}
	if unused {
		if empty, _ := d.fs.IsEmpty(dir); empty {
			_ = d.fs.Remove(dir)
		}
	}
	k.locked, k.file = false, nil
}

type dirLock struct {
	storage *DirStorage
	key     string
	file    *filelock.Lock
	once    sync.Once
}

func (l *dirLock) Close() (err error) {
	l.once.Do(func() {
		err = l.storage.with(l.key, func(k *dirKey, dir string) error {
			l.storage.unlock(k, dir)
			return nil
		})
	})
	return err
}

// inheritable returns the file that a CLI should hold, so that the workspace
// stays locked while one that has outlived this process is still at work.
func inheritable(lock io.Closer) *os.File {
	if l, ok := lock.(*dirLock); ok && l.file != nil {
		return l.file.File()
	}
	return nil
}
