package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed"
)

var keep = flag.Bool("keep", false, "leave the demo up until it is interrupted")

// TestDemo is "make demo". It is a test so that CI keeps it working.
func TestDemo(t *testing.T) {
	say := func(format string, args ...any) {
		if testing.Verbose() {
			fmt.Printf(format+"\n", args...)
		}
	}
	say("# Starting a control plane, PostgreSQL and the operator.")
	s := newSite(t)
	operator := s.start(s.account, "-leader-elect=false") // a machine that stalls or sleeps would lose the Lease
	show := func(args ...string) {
		t.Helper()
		say("\n$ kubectl %s", strings.Join(args, " "))
		say("%s", strings.TrimSpace(s.kubectl(args...)))
	}

	const kinds = "tenants,spaces,rolloutorchestrators,effectivehorizontalpodautoscalers"
	show("apply", "-f", "samples")
	show("wait", "--for=condition=Ready", kinds, "--all", "-A", timeout)
	show("get", kinds, "-A")
	who, err := login(s.connection("default", "acme"))
	require.NoError(t, err)
	require.Equal(t, "default_acme in default_acme", who)
	say("\n# The Secret acme-connection logs in as %s.", who)

	if *keep {
		interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		say("\n# All of it stays up until you press Ctrl-C. In another terminal:")
		say("export KUBECONFIG=%s PATH=%s:$PATH", s.Kubeconfig, testbed.Path(t, "bin"))
		say("psql '%s'", s.pg.URL("postgres", s.pg.Password, "postgres"))
		say("tail -f %s", operator.log)
		<-interrupted.Done()
		return
	}

	show("delete", "-f", "samples", timeout)
	s.assertNothingIsLeft("default")
	require.NoError(t, operator.Process.Signal(syscall.SIGTERM))
	require.NoError(t, operator.wait())
	assert.NotContains(t, operator.said(), "cannot list", "the operator's roles suffice")
	say("\n# The database and its role are gone, and the operator has stopped.")
}
