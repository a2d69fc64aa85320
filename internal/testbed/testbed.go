// Package testbed finds and starts the real programs that tests drive.
//
// They are installed by "make testbed" into the directory that SETTLE_TESTBED
// names. A test that needs a missing one is skipped, or fails when CI is set.
package testbed

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Path returns the path of a file in the testbed.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("SETTLE_TESTBED")
	path := filepath.Join(dir, filepath.Join(elem...))
	if _, err := os.Stat(path); dir == "" || err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("needs %s from the testbed: `make test` installs it and sets SETTLE_TESTBED", filepath.Join(elem...))
	}
	return path
}

// Tool returns the path of a program, such as "terraform" or "kubectl".
func Tool(t testing.TB, name string) string {
	t.Helper()
	return Path(t, "bin", name)
}

// Mirror returns the filesystem mirror that holds the real providers.
func Mirror(t testing.TB) string {
	t.Helper()
	return Path(t, "plugins")
}

// CLIConfig returns a value for TF_CLI_CONFIG_FILE that makes either CLI
// install providers from Mirror alone.
func CLIConfig(t testing.TB) string {
	t.Helper()
	return Path(t, "tfrc")
}

// EachCLI runs test once with the path of terraform and once with tofu's.
func EachCLI(t *testing.T, test func(t *testing.T, cli string)) {
	t.Helper()
	for _, name := range []string{"terraform", "tofu"} {
		t.Run(name, func(t *testing.T) { test(t, Tool(t, name)) })
	}
}

// WriteProgram writes a file that will be run. A child that is forked while the
// file is open would hold it for a moment, and make it "busy" to run.
func WriteProgram(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}

// FreePort returns a loopback port that nothing listened on a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}
