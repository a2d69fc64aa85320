// Package proc starts child processes that stop when asked, and that do not
// outlive their parent.
package proc

import (
	"os/exec"
	"runtime"
	"sync"
)

// forker runs functions on one thread that never exits. Linux sends the
// parent-death signal when the thread that forked a child ends, which any
// other thread may do while the process lives on.
var forker = sync.OnceValue(func() chan<- func() {
	calls := make(chan func())
	go func() {
		runtime.LockOSThread()
		for call := range calls {
			call()
		}
	}()
	return calls
})

// Start starts cmd in a process group of its own, out of reach of the
// terminal's interrupt. On Linux it is sent SIGTERM when this process dies,
// often more than once; a child that counts signals needs an [Executor].
func Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = attributes()
	done := make(chan error)
	forker() <- func() { done <- cmd.Start() }
	return <-done
}
