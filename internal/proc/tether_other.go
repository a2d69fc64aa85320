//go:build !linux

package proc

import (
	"os"
	"os/exec"
)

// A tether does nothing here: only Linux signals a child when its parent dies.
type tether struct{}

func newTether(*exec.Cmd) (*tether, error) { return &tether{}, nil }

func (*tether) attach(*os.Process) {}
func (*tether) release()           {}
