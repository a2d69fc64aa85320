package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// A tether has the kernel send a child exactly one SIGTERM when this process
// dies.
//
// The parent-death signal cannot promise that. As a killed process's threads
// exit, its children pass from one to the next and are signalled each time, and
// a second signal makes terraform and tofu abandon the calls in flight. So the
// child holds one end of a pipe that signals it when the other end closes.
type tether struct{ child, parent *os.File }

// newTether prepares cmd, which has not started.
func newTether(cmd *exec.Cmd) (*tether, error) {
	child, parent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t := &tether{child: child, parent: parent}
	if err := errors.Join(t.fcntl(syscall.F_SETSIG, int(syscall.SIGTERM)), t.fcntl(syscall.F_SETFL, syscall.O_ASYNC)); err != nil {
		t.release()
		return nil, err
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, child)
	cmd.SysProcAttr.Pdeathsig = 0
	return t, nil
}

// attach aims the signal at p. It fails only if p is already gone.
func (t *tether) attach(p *os.Process) { _ = t.fcntl(syscall.F_SETOWN, p.Pid) }

// release calls the signal off. It may be called again.
func (t *tether) release() {
	_ = t.fcntl(syscall.F_SETFL, 0)
	_, _ = t.child.Close(), t.parent.Close()
}

func (t *tether) fcntl(command, arg int) error {
	conn, err := t.child.SyscallConn()
	if err != nil {
		return err
	}
	var errno syscall.Errno
	err = conn.Control(func(fd uintptr) {
		_, _, errno = syscall.Syscall(syscall.SYS_FCNTL, fd, uintptr(command), uintptr(arg))
	})
	if errno != 0 {
		return os.NewSyscallError("fcntl", errno)
	}
	return err
}
