package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteReplacesTheFilePrivately(t *testing.T) {
	for name, fs := range map[string]afero.Fs{
		"disk":   afero.NewBasePathFs(afero.NewOsFs(), t.TempDir()),
		"memory": afero.NewMemMapFs(),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("dir", "file")
			require.NoError(t, fs.Mkdir("dir", 0o700))
			require.NoError(t, afero.WriteFile(fs, path, []byte("the old content"), 0o644))

			require.NoError(t, Write(fs, path, []byte("new")))

			requireOnly(t, fs, path, "new")
			info, err := fs.Stat(path)
			require.NoError(t, err)
			if runtime.GOOS != "windows" {
				assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
			}
		})
	}
}

func TestFailedWriteKeepsTheOldFileAndLeavesNoOther(t *testing.T) {
	for _, step := range []string{"write", "sync", "rename"} {
		t.Run(step, func(t *testing.T) {
			fs, path := afero.NewMemMapFs(), filepath.Join("dir", "file")
			require.NoError(t, afero.WriteFile(fs, path, []byte("old"), 0o600))

			err := Write(faultyFs{fs, step}, path, []byte("new"))

			require.ErrorIs(t, err, errDisk)
			assert.ErrorContains(t, err, path)
			requireOnly(t, fs, path, "old")
		})
	}
}

func requireOnly(t *testing.T, fs afero.Fs, path, want string) {
	t.Helper()
	got, err := afero.ReadFile(fs, path)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
	entries, err := afero.ReadDir(fs, filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

var errDisk = errors.New("disk fault")

type faultyFs struct {
	afero.Fs
	step string
}

func (fs faultyFs) OpenFile(name string, flag int, perm os.FileMode) (afero.File, error) {
	f, err := fs.Fs.OpenFile(name, flag, perm)
	return faultyFile{f, fs.step}, err
}

func (fs faultyFs) Rename(from, to string) error {
	if fs.step == "rename" {
		return errDisk
	}
	return fs.Fs.Rename(from, to)
}

type faultyFile struct {
	afero.File
	step string
}

func (f faultyFile) Write(p []byte) (int, error) {
	if f.step == "write" {
		return 0, errDisk
	}
	return f.File.Write(p)
}

func (f faultyFile) Sync() error {
	if f.step == "sync" {
		return errDisk
	}
	return f.File.Sync()
}
