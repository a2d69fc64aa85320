package loop_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/loop"
)

func TestLoopFollowsADirectoryAcrossARestart(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		for _, name := range []string{"kept", "orphaned", "gone"} {
			s.write("src/"+name+"/main.tf", one)
		}
		l := s.start(loop.Directory(s.path("src")))
		for _, name := range []string{"kept", "orphaned", "gone"} {
			l.next(name, loop.OutcomeApplied)
		}
		assert.Equal(t, map[string]float64{"applied": 3}, s.metric("configurations"))

		s.remove("src/orphaned")
		l.next("orphaned", loop.OutcomeOrphaned)
		require.NoError(t, l.Stop(t.Context()))
		assert.Zero(t, s.metric("configurations")["applied"])

		s.remove("src/gone")
		ran := s.commands(func() {
			l = s.start(loop.Directory(s.path("src")), loop.WithWithdrawal(loop.WithdrawalDestroy))
			l.next("kept", loop.OutcomeUnchanged)
			assert.Equal(t, 1, l.next("gone", loop.OutcomeDestroyed).Destroy)
		})
		assert.NotContains(t, ran, "init")

		// Neither an emptied module nor an emptied source withdraws anything.
		s.remove("src/kept/main.tf")
		require.NoError(t, l.Trigger("kept"))
		l.next("kept", loop.OutcomeFailed)
		require.NoError(t, l.Stop(t.Context()))
		s.remove("src/kept")
		l = s.start(loop.Directory(s.path("src")), loop.WithWithdrawal(loop.WithdrawalDestroy))
		for range 3 {
			assert.ErrorContains(t, l.next("", loop.OutcomeFailed).Err, "is empty")
		}
		assert.GreaterOrEqual(t, s.metric("list_errors_total")[""], 3.0)

		held, err := loop.LastResults(s.path("state"))
		require.NoError(t, err)
		require.Len(t, held, 2)
		assert.ErrorContains(t, held[0].Err, "has no .tf")
		assert.Equal(t, loop.OutcomeOrphaned, held[1].Outcome)
		assert.Contains(t, s.read("state/orphaned/terraform.tfstate"), "terraform_data")
	})
}

func TestOnlyTwoListingsInARowWithdraw(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", "variable \"v\" {}\n"+`resource "terraform_data" "a" { input = var.v }`)
		type listing struct {
			configurations []loop.Configuration
			err            error
		}
		app := func(v int) listing {
			return listing{configurations: []loop.Configuration{{Name: "app", Dir: s.path("src/app"), Variables: map[string]any{"v": v}}}}
		}
		listings := make(chan listing)
		l := s.start(loop.SourceFunc(func(ctx context.Context) ([]loop.Configuration, error) {
			select {
			case next := <-listings:
				return next.configurations, next.err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}), loop.WithWithdrawal(loop.WithdrawalDestroy))

		listings <- app(1)
		l.next("app", loop.OutcomeApplied)
		listings <- app(2)
		assert.Equal(t, 1, l.next("app", loop.OutcomeApplied).Change, "new inputs do not wait for the interval")

		errDown := errors.New("the database is down")
		for range 3 {
			listings <- listing{err: errDown}
			assert.ErrorIs(t, l.next("", loop.OutcomeFailed).Err, errDown)
		}
		listings <- listing{configurations: []loop.Configuration{{Name: "x"}, {Name: "x"}}}
		assert.ErrorContains(t, l.next("", loop.OutcomeFailed).Err, `two configurations are named "x"`)
		listings <- listing{}
		listings <- app(2)
		l.next("app", loop.OutcomeUnchanged)

		listings <- listing{}
		listings <- listing{}
		l.next("app", loop.OutcomeDestroyed)
	})
}

func TestOptionsAndApprovalsReachARunningLoop(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", two)
		l := s.start(loop.Directory(s.path("src")), loop.WithMode(loop.ModeObserve))
		l.next("app", loop.OutcomePlanned)

		require.Error(t, l.UpdateOptions(t.Context(), loop.WithMode(loop.ModeApply), loop.WithWorkers(0)))
		require.NoError(t, l.Trigger("app"))
		l.next("app", loop.OutcomePlanned)
		require.NoError(t, l.UpdateOptions(t.Context(), loop.WithMode(loop.ModeApply)))
		l.next("app", loop.OutcomeApplied)

		s.write("src/app/main.tf", one)
		require.NoError(t, l.Trigger("app"))
		digest := l.next("app", loop.OutcomeBlocked).Digest
		assert.ErrorIs(t, l.Approve("app", "another"), loop.ErrConflict)
		require.NoError(t, l.Approve("app", digest))
		assert.Equal(t, 1, l.next("app", loop.OutcomeApplied).Destroy)
		assert.ErrorIs(t, l.Approve("app", digest), loop.ErrConflict, "it has been applied")
		assert.ErrorIs(t, l.Trigger("other"), loop.ErrNotFound)
		assert.ErrorContains(t, l.Run(t.Context()), "already running")

		// A switch to ModeObserve stops a pass that is still planning.
		var switched atomic.Bool
		require.NoError(t, l.UpdateOptions(t.Context(), loop.WithProgress(func(loop.Progress) {
			if !switched.Swap(true) {
				assert.NoError(t, l.UpdateOptions(t.Context(), loop.WithMode(loop.ModeObserve)))
			}
		})))
		s.write("src/app/main.tf", two)
		require.NoError(t, l.UpdateOptions(t.Context(), loop.WithResync(time.Millisecond)))
		l.next("app", loop.OutcomePlanned)

		require.NoError(t, l.Stop(t.Context()))
		require.NoError(t, l.Stop(t.Context()))
		assert.ErrorIs(t, l.UpdateOptions(t.Context()), loop.ErrStopped)
		assert.ErrorIs(t, l.Trigger("app"), loop.ErrStopped)
		assert.ErrorIs(t, l.Run(t.Context()), loop.ErrStopped)
	})
}

func TestHungOrFailingConfigurationStarvesNoOther(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/hung/main.tf", stalls)
		s.write("src/broken/main.tf", "resource {")
		l := s.start(loop.Directory(s.path("src")), loop.WithWorkers(2), loop.WithResync(10*time.Millisecond),
			loop.WithProgress(func(loop.Progress) { assert.LessOrEqual(t, s.metric("running_clis")[""], 2.0) }))
		s.await("stalled")
		for i := range 3 {
			s.write(fmt.Sprintf("new%d/main.tf", i), one)
			require.NoError(t, os.Rename(s.path(fmt.Sprint("new", i)), s.path(fmt.Sprint("src/m", i))))
		}

		for _, want := range []loop.Outcome{loop.OutcomeApplied, loop.OutcomeUnchanged} {
			for i := range 3 {
				l.next(fmt.Sprint("m", i), want)
			}
			l.next("broken", loop.OutcomeFailed)
		}
		assert.Zero(t, l.waiting("hung"))

		require.NoError(t, l.Stop(t.Context()))
		assert.ErrorIs(t, l.next("hung", loop.OutcomeFailed).Err, context.Canceled)
		assert.Contains(t, s.read("state/hung/terraform.tfstate"), `"done"`, "a stop waits for the state")
	})
}

func TestPassThatHangsTimesOut(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("src/app/main.tf", stalls)
		// The module never ends, so it does not matter which step the timeout finds.
		err := s.expect(loop.OutcomeFailed, s.app(loop.WithTimeout(time.Second)).Reconcile).Err
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "took longer than 1s")
	})
}

func TestInitsOnOnePluginCacheTakeTurns(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.write("cache/.keep", "")
		s.write("src/app/main.tf", `resource "null_resource" "n" {}`)
		other := flock.New(s.path("cache/.settle.lock"))
		require.NoError(t, other.Lock())
		var released atomic.Bool
		runner := s.app(loop.WithMode(loop.ModeObserve),
			loop.WithEnv(map[string]string{"TF_PLUGIN_CACHE_DIR": s.path("cache"), "TF_CLI_CONFIG_FILE": testbed.CLIConfig(t)}),
			loop.WithProgress(func(p loop.Progress) {
				if p.Step != loop.StepInitializing {
					assert.True(t, released.Load())
					return
				}
				time.AfterFunc(time.Second, func() { released.Store(true); _ = other.Unlock() })
			}))
		s.expect(loop.OutcomePlanned, runner.Reconcile)
	})
}

func TestDirectoryListsWhatMayBeAModule(t *testing.T) {
	s := newSite(t, "")
	for _, name := range []string{"net/main.tf", "emptied/README", "modules/m/main.tf", "_old/main.tf", ".git/HEAD", "README"} {
		s.write("src/"+name, "")
	}
	require.NoError(t, os.Symlink("net", s.path("src/link")))
	require.NoError(t, os.Symlink("unmounted", s.path("src/broken")))

	configurations, err := loop.Directory(s.path("src")).List(t.Context())

	require.NoError(t, err)
	var names []string
	for _, c := range configurations {
		names = append(names, c.Name)
	}
	assert.Equal(t, []string{"broken", "emptied", "link", "net"}, names)
	_, err = loop.Directory(s.path("absent")).List(t.Context())
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = loop.Directory(s.path("src/net")).List(t.Context())
	assert.ErrorContains(t, err, "is a module")
}
