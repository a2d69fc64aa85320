//go:build !linux

package managed_test

import "errors"

func runReplica(string) error { return errors.ErrUnsupported }
