package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"time"

	utilexec "k8s.io/utils/exec"
)

// Executor is the default [utilexec.Interface]. That package's own cannot
// signal a child, and panics if one is slow to stop.
//
// When a command's context ends, the process is sent one SIGTERM, and is killed
// after Grace. Whatever remains of its process group is killed once it exits.
// On Linux it is also sent SIGTERM when this process dies, but never a second.
type Executor struct {
	// Grace is the time between SIGTERM and SIGKILL. Zero means a second.
	Grace time.Duration
	// Kill sends SIGKILL at once, for a process that must not get to clean up.
	Kill bool
	// Inherit are open files that the child holds for as long as it lives, so
	// that a lock on one outlasts this process if the child does. Windows
	// cannot pass them on.
	Inherit []*os.File
	// Started, if set, is told the ID of each process as it starts.
	Started func(pid int)
}

// Command returns a command that only Stop can end.
func (e Executor) Command(name string, args ...string) utilexec.Cmd {
	return e.CommandContext(context.Background(), name, args...)
}

// CommandContext returns a command that is interrupted when ctx ends.
func (e Executor) CommandContext(ctx context.Context, name string, args ...string) utilexec.Cmd {
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = e.Grace
	if e.Grace <= 0 {
		cmd.WaitDelay = time.Second
	}
	if runtime.GOOS != "windows" {
		cmd.ExtraFiles = slices.Clone(e.Inherit)
	}
	cmd.SysProcAttr = attributes()
	return &command{cmd: cmd, stop: stop, started: e.Started, kill: e.Kill}
}

// LookPath searches PATH for file.
func (Executor) LookPath(file string) (string, error) { return exec.LookPath(file) }

type command struct {
	cmd     *exec.Cmd
	stop    context.CancelFunc
	kill    bool
	started func(pid int)
	tether  *tether
}

func (c *command) SetDir(dir string)                  { c.cmd.Dir = dir }
func (c *command) SetEnv(env []string)                { c.cmd.Env = env }
func (c *command) SetStdin(in io.Reader)              { c.cmd.Stdin = in }
func (c *command) SetStdout(out io.Writer)            { c.cmd.Stdout = out }
func (c *command) SetStderr(out io.Writer)            { c.cmd.Stderr = out }
func (c *command) StdoutPipe() (io.ReadCloser, error) { return c.cmd.StdoutPipe() }
func (c *command) StderrPipe() (io.ReadCloser, error) { return c.cmd.StderrPipe() }
func (c *command) Stop()                              { c.stop() }

func (c *command) Start() error {
	if c.tether != nil {
		return errors.New("exec: already started")
	}
	tether, err := newTether(c.cmd)
	if err != nil {
		c.stop()
		return err
	}
	c.tether = tether
	c.cmd.Cancel = func() error {
		tether.release()
		if c.kill {
			return c.cmd.Process.Kill()
		}
		return interrupt(c.cmd.Process)
	}
	if err := c.cmd.Start(); err != nil {
		tether.release()
		c.stop()
		return err
	}
	tether.attach(c.cmd.Process)
	if c.started != nil {
		c.started(c.cmd.Process.Pid)
	}
	return nil
}

func (c *command) Wait() error {
	defer c.stop()
	err := c.cmd.Wait()
	if c.cmd.Process != nil {
		c.tether.release()
		killGroup(c.cmd.Process)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &utilexec.ExitErrorWrapper{ExitError: exit}
	}
	return err
}

func (c *command) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

func (c *command) Output() ([]byte, error) {
	var out bytes.Buffer
	c.cmd.Stdout = &out
	err := c.Run()
	return out.Bytes(), err
}

func (c *command) CombinedOutput() ([]byte, error) {
	var out bytes.Buffer
	c.cmd.Stdout, c.cmd.Stderr = &out, &out
	err := c.Run()
	return out.Bytes(), err
}
