package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilexec "k8s.io/utils/exec"

	"github.com/settle/settle/internal/proc"
)

// stalls creates "done", then writes the CLI's process ID and waits in "slow".
const stalls = `
resource "terraform_data" "done" {}
resource "terraform_data" "slow" {
  input = terraform_data.done.id
  provisioner "local-exec" {
    command = "echo $PPID >pid.tmp; mv pid.tmp pid; while kill -0 $PPID; do sleep 0.2; done"
  }
}`

// TestMain lets the test binary play a host that is killed during an apply.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "host" {
		c := CLI{Binary: Binary{Path: os.Args[2]}, Dir: os.Args[3], Lock: lock(os.Args[3])}
		panic(c.Apply(context.Background()))
	}
	os.Exit(m.Run())
}

func lock(dir string) *os.File {
	f, err := os.Create(filepath.Join(dir, "lock"))
	if err == nil {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		panic(err)
	}
	return f
}

func stalledPID(t *testing.T, c CLI) int {
	t.Helper()
	path := filepath.Join(c.Dir, "pid")
	require.Eventually(t, func() bool { _, err := os.Stat(path); return err == nil }, 2*time.Minute, 10*time.Millisecond)
	pid, err := strconv.Atoi(strings.TrimSpace(string(read(t, c, "pid"))))
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	return pid
}

// stopApply calls stop in the middle of an apply, and returns how that ended.
func stopApply(t *testing.T, c CLI, stop func(pid int, cancel func())) *Error {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.Apply(ctx) }()
	stop(stalledPID(t, c), cancel)
	return failure(t, <-done)
}

func TestCancelStopsTheRunAndSavesTheState(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		seen := make(chan struct{})
		c.OnEvent = func(e Event) {
			if e.Type == EventApplyStart && e.Address == "terraform_data.slow" {
				close(seen)
			}
		}
		e := stopApply(t, c, func(_ int, cancel func()) {
			<-seen // events come while the process runs, not after
			cancel()
		})
		assert.ErrorIs(t, e, context.Canceled)
		assert.True(t, e.Interrupted)
		assert.False(t, e.Killed)
		assert.Equal(t, []string{"done", "slow"}, stored(t, c))
	})
}

func TestOneInterruptFromOutsideSavesTheState(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		e := stopApply(t, c, func(pid int, _ func()) { require.NoError(t, syscall.Kill(pid, syscall.SIGINT)) })
		assert.False(t, e.Killed || e.Interrupted)
		assert.Equal(t, []string{"done", "slow"}, stored(t, c))
	})
}

func TestKilledRunIsToldApartAndASeededStateSurvivesIt(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		kill := func(pid int, _ func()) { require.NoError(t, syscall.Kill(pid, syscall.SIGKILL)) }
		e := stopApply(t, c, kill)
		assert.True(t, e.Killed)
		assert.False(t, e.Interrupted)
		assert.ErrorContains(t, e, "apply was killed")
		if c.Binary.Flavor == Terraform {
			assert.Contains(t, stored(t, c), "done")
		} else {
			assert.Empty(t, read(t, c, "terraform.tfstate"))
		}

		write(t, c, "terraform.tfstate", `{"version":4,"serial":1,"lineage":"seed"}`)
		_ = stopApply(t, c, kill)
		assert.Contains(t, string(read(t, c, "terraform.tfstate")), `"seed"`)
	})
}

func TestRunThatOutlastsTheGraceIsKilled(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		c.Grace = 50 * time.Millisecond
		e := stopApply(t, c, func(pid int, cancel func()) {
			require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
			require.Eventually(t, func() bool {
				stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
				return strings.Contains(string(stat), ") T ")
			}, time.Minute, time.Millisecond)
			cancel()
		})
		assert.True(t, e.Killed && e.Interrupted)
		assert.ErrorIs(t, e, context.Canceled)
	})
}

// noStop is a caller's executor. Its Stop would panic the host.
type (
	noStop    struct{ utilexec.Interface }
	noStopCmd struct{ utilexec.Cmd }
)

func (e noStop) CommandContext(ctx context.Context, name string, args ...string) utilexec.Cmd {
	return noStopCmd{e.Interface.CommandContext(ctx, name, args...)}
}

func (noStopCmd) Stop() { panic("Stop was called") }

func TestCallersExecutorIsCancelledThroughTheContextAlone(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		c.Executor = noStop{utilexec.New()}
		e := stopApply(t, c, func(_ int, cancel func()) { cancel() })
		assert.True(t, e.Interrupted && e.Killed, "that executor cancels with SIGKILL: %v", e)
	})
}

func TestHostsDeathStopsTheRunCleanlyUnderItsLock(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		host := exec.Command(os.Args[0], "host", c.Binary.Path, c.Dir)
		require.NoError(t, proc.Start(host))
		held, err := os.Readlink("/proc/" + strconv.Itoa(stalledPID(t, c)) + "/fd/3")
		assert.NoError(t, err)
		assert.Equal(t, "lock", filepath.Base(held))

		_, _ = host.Process.Kill(), host.Wait()
		defer lock(c.Dir).Close()

		assert.Equal(t, []string{"done", "slow"}, stored(t, c))
		assert.NoFileExists(t, filepath.Join(c.Dir, ".terraform.tfstate.lock.info"))
	})
}

func TestCorruptStateAndHeldLockDifferOnlyInDetail(t *testing.T) {
	t.Parallel()
	eachCLI(t, stalls, func(t *testing.T, c CLI) {
		var held *Error
		_ = stopApply(t, c, func(_ int, cancel func()) {
			held = planFailure(t, c)
			cancel()
		})
		write(t, c, "terraform.tfstate", `{"version":4,"resou`)
		corrupt := planFailure(t, c)

		assert.Equal(t, held.Diagnostics[0].Summary, corrupt.Diagnostics[0].Summary)
		assert.Contains(t, held.Diagnostics[0].Detail, "Lock Info:")
		assert.NotContains(t, corrupt.Diagnostics[0].Detail, "Lock Info:")
	})
}
