package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 20 * time.Millisecond

// A lock gives one pass a configuration's directory. The kernel releases it
// when its holder dies.
//
// It has two parts, because a CLI that outlives its runner needs time to save
// its state. Only the runner holds owner. The CLI inherits cli.
type lock struct {
	owner *flock.Flock
	cli   *os.File
}

func acquire(ctx context.Context, home string, grace time.Duration) (*lock, error) {
	if err := claim(home); err != nil {
		return nil, err
	}
	owner := flock.New(filepath.Join(home, ownerLockFile))
	locked, err := owner.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", home, err)
	}
	if !locked {
		return nil, ErrBusy
	}
	// A destroy removes the file, and a lock on a removed file excludes nobody.
	held, _ := owner.Stat()
	if current, err := os.Stat(owner.Path()); err != nil || !os.SameFile(held, current) {
		return nil, errors.Join(ErrBusy, owner.Unlock())
	}
	file, err := awaitCLI(ctx, filepath.Join(home, cliLockFile), grace)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("wait for an earlier CLI: %w", err), owner.Unlock())
	}
	return &lock{owner: owner, cli: file}, nil
}

// claim creates home, and refuses a directory that is someone else's: a destroy
// would remove it.
func claim(home string) error {
	entries, err := os.ReadDir(home)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(home, 0o700)
	}
	ours := func(e fs.DirEntry) bool { return e.Name() == ownerLockFile || e.Name() == recordFile }
	if len(entries) > 0 && !slices.ContainsFunc(entries, ours) {
		return fmt.Errorf("%s holds files that the loop did not put there: choose another state directory", home)
	}
	return err
}

// awaitCLI locks path once the CLI of a runner that died has stopped.
//
// Whatever that CLI left running has inherited the lock too, and may never end.
// So when the CLI itself is gone, or has had its grace, the file is replaced.
// The backend's own lock still keeps out a CLI that is alive.
func awaitCLI(ctx context.Context, path string, grace time.Duration) (*os.File, error) {
	deadline := time.Now().Add(grace)
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		locked, err := tryLock(file)
		if locked {
			return file, nil
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		text, _ := os.ReadFile(path)
		if pid, _ := strconv.Atoi(string(text)); pid > 0 && !alive(pid) || time.Now().After(deadline) {
			if err := os.Remove(path); err != nil {
				return nil, err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// started notes which process is the CLI. Without that, the next runner only
// waits longer.
func (l *lock) started(pid int) { _, _ = l.cli.WriteAt(fmt.Appendf(nil, "%010d", pid), 0) }

func (l *lock) release() {
	unlock(l.cli)
	_, _ = l.cli.Close(), l.owner.Unlock()
}
