package proc_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilexec "k8s.io/utils/exec"

	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
)

// TestMain lets the test binary play a parent that is killed, and its child.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "parent" {
		parent(os.Args[2], os.Args[3])
	}
	if len(os.Args) == 2 && os.Args[1] == "child" {
		child()
	}
	os.Exit(m.Run())
}

func parent(mode, lockPath string) {
	// The more threads die with it, the more parent-death signals Linux sends.
	for range 16 {
		go func() { runtime.LockOSThread(); select {} }()
	}
	lock, err := os.Create(lockPath)
	if err == nil {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		panic(err)
	}
	if mode == "start" {
		cmd := exec.Command(os.Args[0], "child")
		cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
		if err := proc.Start(cmd); err != nil {
			panic(err)
		}
		panic(cmd.Wait())
	}
	ctx := context.Background()
	if mode == "cancel" {
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGTERM)
	}
	cmd := proc.Executor{Grace: time.Hour, Inherit: []*os.File{lock}}.CommandContext(ctx, os.Args[0], "child")
	cmd.SetStdin(os.Stdin)
	cmd.SetStdout(os.Stdout)
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	fmt.Println("ready")
	panic(cmd.Wait())
}

// child reports its first SIGTERM, and once its input ends, how many it had.
func child() {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, syscall.SIGTERM)
	fmt.Println("ready")
	<-signals
	fmt.Println("stopping")
	_, _ = io.Copy(io.Discard, os.Stdin)
	signal.Stop(signals) // waits for those in delivery
	fmt.Println(1 + len(signals))
	syscall.Exit(0)
}

type family struct {
	parent *exec.Cmd
	lock   string
	input  *os.File
	lines  *bufio.Scanner
}

func startFamily(t *testing.T, mode string) *family {
	t.Helper()
	stdin, input, err := os.Pipe()
	require.NoError(t, err)
	output, stdout, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	f := &family{lock: filepath.Join(t.TempDir(), "lock"), input: input, lines: bufio.NewScanner(output)}
	f.parent = exec.Command(os.Args[0], "parent", mode, f.lock)
	f.parent.Stdin, f.parent.Stdout = stdin, stdout
	require.NoError(t, proc.Start(f.parent))
	_, _ = stdin.Close(), stdout.Close()
	t.Cleanup(func() { f.kill(); _, _ = input.Close(), output.Close() })
	f.expect(t, "ready")
	if mode != "start" {
		f.expect(t, "ready")
	}
	return f
}

func (f *family) kill() { _, _ = f.parent.Process.Kill(), f.parent.Wait() }

func (f *family) expect(t *testing.T, want string) {
	t.Helper()
	require.True(t, f.lines.Scan(), "waiting for %q: %v", want, f.lines.Err())
	require.Equal(t, want, f.lines.Text())
}

func TestStartedChildIsSignalledWhenItsParentDies(t *testing.T) {
	f := startFamily(t, "start")
	f.kill()
	f.expect(t, "stopping")
}

func TestParentsDeathSendsExactlyOneSignal(t *testing.T) {
	// The parent-death signal would fail about two rounds in three.
	for range 12 {
		f := startFamily(t, "run")
		f.kill()
		f.expect(t, "stopping")
		require.NoError(t, f.input.Close())
		f.expect(t, "1")
	}
}

func TestParentsDeathDoesNotHurryAChildThatIsStopping(t *testing.T) {
	f := startFamily(t, "cancel")
	require.NoError(t, f.parent.Process.Signal(syscall.SIGTERM))
	f.expect(t, "stopping")
	f.kill()
	require.NoError(t, f.input.Close())
	f.expect(t, "1")
}

func TestInheritedLockLastsAsLongAsTheChild(t *testing.T) {
	f := startFamily(t, "run")
	f.kill()
	f.expect(t, "stopping")
	lock, err := os.Open(f.lock)
	require.NoError(t, err)
	defer lock.Close()
	try := func() error { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

	require.ErrorIs(t, try(), syscall.EWOULDBLOCK)
	require.NoError(t, f.input.Close())
	require.Eventually(t, func() bool { return try() == nil }, time.Minute, 5*time.Millisecond)
}

func TestChildOutlivesTheThreadThatStartedIt(t *testing.T) {
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		var out bytes.Buffer
		cmd := exec.Command(cli, "console")
		cmd.Dir, cmd.Env, cmd.Stdout = t.TempDir(), proc.Environ(map[string]string{"CHECKPOINT_DISABLE": "1"}), &out
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)

		thread := make(chan int)
		var start func()
		start = func() {
			runtime.LockOSThread() // and never unlocked, so the thread ends too
			if syscall.Gettid() == os.Getpid() {
				// The main thread is the one that never ends.
				defer runtime.UnlockOSThread()
				done := make(chan struct{})
				go func() { defer close(done); start() }()
				<-done
				return
			}
			assert.NoError(t, proc.Start(cmd))
			thread <- syscall.Gettid()
		}
		go start()
		task := fmt.Sprintf("/proc/self/task/%d", <-thread)
		require.Eventually(t, func() bool { _, err := os.Stat(task); return err != nil }, time.Minute, time.Millisecond)

		_, _ = fmt.Fprintln(stdin, "1 + 1")
		require.NoError(t, stdin.Close())
		require.NoError(t, cmd.Wait())
		assert.Equal(t, "2\n", out.String())
	})
}

func TestStopKillsAStubbornChildAndItsGroupAfterTheGrace(t *testing.T) {
	output, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	cmd := proc.Executor{Grace: 50 * time.Millisecond}.Command("sh", "-c", `trap "" TERM; sleep 600 & echo; wait`)
	cmd.SetStdout(stdout)
	require.NoError(t, cmd.Start())
	require.NoError(t, stdout.Close())
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)

	cmd.Stop()

	var exit utilexec.ExitError
	require.ErrorAs(t, cmd.Wait(), &exit)
	assert.False(t, exit.Exited())
	_, err = io.ReadAll(output)
	assert.NoError(t, err, "the pipe ends only when the grandchild is gone")
}

func TestExecutorReportsOutputAndStatus(t *testing.T) {
	out, err := proc.Executor{}.Command("sh", "-c", "echo out; echo err >&2; exit 3").CombinedOutput()
	var exit utilexec.ExitError
	require.ErrorAs(t, err, &exit)
	assert.Equal(t, 3, exit.ExitStatus())
	assert.Equal(t, "out\nerr\n", string(out))

	_, err = proc.Executor{}.Command(filepath.Join(t.TempDir(), "absent")).Output()
	assert.ErrorIs(t, err, os.ErrNotExist)
}
