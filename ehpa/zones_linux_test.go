package ehpa_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/ehpa"
)

// The test runs itself again, and the child makes an empty directory its root.
func TestZonesLoadWithoutAnyFiles(t *testing.T) {
	const variable = "SETTLE_TEST_EMPTY_ROOT"
	if root := os.Getenv(variable); root != "" {
		if err := syscall.Chroot(root); err != nil {
			t.Skipf("cannot change root: %v", err)
		}
		require.NoDirExists(t, "/usr")
		open, _, err := ehpa.CronSpec{Start: "0 9 * * *", End: "0 10 * * *", TimeZone: "Asia/Tokyo"}.Open(utc("2026-01-05 00:30"))
		require.NoError(t, err)
		require.True(t, open)
		os.Exit(0) // coverage could not be written from here
	}

	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{variable + "=" + t.TempDir()}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		}
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran || bytes.Contains(out, []byte("--- SKIP")) {
		t.Skipf("needs root or user namespaces: %v %s", err, out)
	}
	require.NoError(t, err, "%s", out)
}
