package loop

import "os"

// A child inherits no lock on Windows, so there is never one to wait for.

func tryLock(*os.File) (bool, error) { return true, nil }
func unlock(*os.File)                {}
func alive(int) bool                 { return false }
