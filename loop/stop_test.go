package loop_test

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/loop"
)

// stall starts a pass over the module stalls, and returns once it is stuck.
func (s *site) stall(ctx context.Context) (cli *os.Process, result <-chan loop.Result) {
	done, runner := make(chan loop.Result, 1), s.app()
	go func() { r, _ := runner.Reconcile(ctx); done <- r }()
	s.await("stalled")
	pid, err := strconv.Atoi(strings.TrimSpace(s.read("stalled")))
	require.NoError(s, err)
	cli, err = os.FindProcess(pid)
	require.NoError(s, err)
	return cli, done
}

func TestCancelledApplyIsFinishedByTheNextPass(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", stalls)
		ctx, cancel := context.WithCancel(t.Context())
		_, done := s.stall(ctx)
		assert.ErrorIs(t, s.expect(loop.OutcomeFailed, s.app().Reconcile).Err, loop.ErrBusy)

		cancel()
		stopped := <-done
		assert.ErrorIs(t, stopped.Err, context.Canceled)
		assert.Empty(t, stopped.Unconfirmed)

		s.write("proceed", "")
		finished := s.expect(loop.OutcomeApplied, s.app().Reconcile)
		assert.Equal(t, []loop.Change{{Address: "terraform_data.slow", Action: loop.ActionReplace}}, finished.Changes)
		assert.Equal(t, "created\n", s.read("log"))
	})
}

func TestResourceTaintedInAnyOtherWayIsStillGuarded(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.write("src/app/main.tf", `
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "exit 1" }
}`)
		s.expect(loop.OutcomeFailed, s.app().Reconcile)
		s.expectBlocked(loop.GateDeletion, s.app().Reconcile)
	})
}

func TestKilledApplyIsUnconfirmedAndTheLastGoodStateIsKept(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", withID)
		id := s.expect(loop.OutcomeApplied, s.app().Reconcile).Outputs["id"]
		s.write("src/app/main.tf", withID+stalls)
		cli, done := s.stall(t.Context())

		require.NoError(t, cli.Kill())
		killed := <-done
		assert.ErrorContains(t, killed.Err, "was killed")
		assert.Equal(t, []string{"terraform_data.done", "terraform_data.slow"}, killed.Unconfirmed)

		s.write("state/app/terraform.tfstate", "") // as if it had been saving
		s.write("proceed", "")
		next := s.expect(loop.OutcomeApplied, s.app().Reconcile)
		assert.Equal(t, id, next.Outputs["id"])
		assert.Contains(t, next.Unconfirmed, "terraform_data.slow")
		assert.Empty(t, s.expect(loop.OutcomeUnchanged, s.app().Reconcile).Unconfirmed)
	})
}
