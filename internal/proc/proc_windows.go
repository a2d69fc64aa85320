package proc

import (
	"os"
	"syscall"
)

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// interrupt kills p, since Windows has no signal that asks a process to stop.
func interrupt(p *os.Process) error { return p.Kill() }

func killGroup(*os.Process) {}
