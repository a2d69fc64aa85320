package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/afero"
)

// followInterval bounds how late an event is seen. The end of the process is
// seen at once.
const followInterval = 50 * time.Millisecond

// A spool is a file that takes a process's output. A pipe would break when this
// process dies, and take the CLI with it before it has saved its state.
type spool struct {
	fs     afero.Fs
	w, r   afero.File
	linked bool
}

func newSpool(fs afero.Fs, dir string) (*spool, error) {
	w, err := afero.TempFile(fs, dir, ".settle-*.out")
	if err != nil {
		return nil, fmt.Errorf("create a file for the output: %w", err)
	}
	r, err := fs.Open(w.Name())
	if err != nil {
		return nil, errors.Join(err, w.Close(), fs.Remove(w.Name()))
	}
	// Output may hold secrets. Where an open file can be removed, not even a
	// crash leaves it behind.
	return &spool{fs: fs, w: w, r: r, linked: fs.Remove(w.Name()) != nil}, nil
}

func (s *spool) close() {
	_, _ = s.w.Close(), s.r.Close()
	if s.linked {
		_ = s.fs.Remove(s.w.Name())
	}
}

// A follower reads a file that grows until done is closed.
type follower struct {
	file    io.Reader
	done    <-chan struct{}
	final   bool
	started bool // something has been read
}

func (f *follower) Read(p []byte) (int, error) {
	for {
		n, err := f.file.Read(p)
		if n > 0 {
			f.started = true
			return n, nil
		}
		if f.final || !errors.Is(err, io.EOF) {
			return 0, err
		}
		select {
		case <-f.done:
			f.final = true
		case <-time.After(followInterval):
		}
	}
}

// eachLine calls yield with every line of r, however long.
func eachLine(r io.Reader, yield func(line []byte)) error {
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 {
			yield(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the output: %w", err)
		}
	}
}
