// Package upgrade builds the first release from git, for "make upgrade".
//
// That run lets the release store things, kills it in the middle of its work, and
// has this checkout take over. The tests here do so for workspaces, groups and loops,
// and compile the release's examples. The one for a cluster is in examples/operator,
// whose tests have a cluster already. Without SETTLE_UPGRADE they all skip.
package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const firstRelease = "76b8eba"

// A Module is the root directory of a Go module.
type Module string

// Modules returns a copy of the first release, with its own go.mod, and this checkout.
func Modules(t testing.TB) (release, checkout Module) {
	t.Helper()
	if os.Getenv("SETTLE_UPGRADE") == "" {
		t.Skip("`make upgrade` runs this")
	}
	checkout, release = Module(Module(".").Run(t, "git", "rev-parse", "--show-toplevel")), Module(t.TempDir())
	archive := filepath.Join(t.TempDir(), "release.tar")
	checkout.Run(t, "git", "archive", "--output", archive, firstRelease)
	release.Run(t, "tar", "-xf", archive)
	return release, checkout
}

// Path returns the path of a file in the module.
func (m Module) Path(elem ...string) string { return filepath.Join(string(m), filepath.Join(elem...)) }

// Build compiles a main package, and returns the program's path.
func (m Module) Build(t testing.TB, pkg string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), filepath.Base(pkg))
	m.Run(t, "nice", "go", "build", "-o", program, pkg)
	return program
}

// Run runs a command in the module, which must succeed, and returns its output.
func (m Module) Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = string(m), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}
