package settle_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

// fleet counts the servers that a linked provider is asked for.
type fleet struct {
	// startup is how long each takes to start.
	startup time.Duration
	// configure and read, if set, see each server's calls, with the server's number.
	configure func(n int64) []*tfprotov6.Diagnostic
	read      func(n int64) error

	started, schemas atomic.Int64
}

type fleetServer struct {
	tfprotov6.ProviderServer
	fleet *fleet
	n     int64
}

func (f *fleet) setup(cloud *settletest.Provider) settle.Setup {
	setup := cloud.Setup()
	link := setup.ProtoV6
	setup.ProtoV6 = func() tfprotov6.ProviderServer {
		time.Sleep(f.startup)
		return fleetServer{link(), f, f.started.Add(1)}
	}
	return setup
}

func (s fleetServer) GetProviderSchema(ctx context.Context, r *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	s.fleet.schemas.Add(1)
	time.Sleep(s.fleet.startup)
	reply, err := s.ProviderServer.GetProviderSchema(ctx, r)
	reply.ServerCapabilities = &tfprotov6.ServerCapabilities{GetProviderSchemaOptional: true}
	return reply, err
}

func (s fleetServer) ConfigureProvider(context.Context, *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	if s.fleet.configure == nil {
		return &tfprotov6.ConfigureProviderResponse{}, nil
	}
	return &tfprotov6.ConfigureProviderResponse{Diagnostics: s.fleet.configure(s.n)}, nil
}

func (s fleetServer) ReadResource(ctx context.Context, r *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	if s.fleet.read != nil {
		if err := s.fleet.read(s.n); err != nil {
			return &tfprotov6.ReadResourceResponse{Diagnostics: []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: err.Error()}}}, nil
		}
	}
	return s.ProviderServer.ReadResource(ctx, r)
}

func inAccount(setup settle.Setup, n int) settle.Setup {
	setup.Env = map[string]string{"ACCOUNT": fmt.Sprint("account-", n)}
	return setup
}

func TestAProviderWhoseOwnLoginLastsTwentyMinutesServesForDays(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var loggedIn sync.Map
		f := &fleet{configure: func(n int64) []*tfprotov6.Diagnostic { loggedIn.Store(n, time.Now()); return nil }}
		f.read = func(n int64) error {
			if at, _ := loggedIn.Load(n); time.Since(at.(time.Time)) > 20*time.Minute {
				return errors.New("403")
			}
			return nil
		}
		registry := prometheus.NewRegistry()
		store, setup := newStore(t, memory(), settle.WithRegisterer(registry)), f.setup(newCloud())
		reconcile(t, store, key("k", 1), setup, settle.ActionCreate)
		for range 2 * 24 * 12 {
			time.Sleep(5 * time.Minute)
			reconcile(t, store, key("k", 1), setup, settle.ActionNone)
		}
		started := f.started.Load()
		time.Sleep(24 * time.Hour)
		assert.Equal(t, started, f.started.Load(), "nothing is started for a handle that is not in use")
		assert.EqualValues(t, started-1, metric(t, registry, "settle_provider_restarts_total", "age"))
		assert.EqualValues(t, started, metric(t, registry, "settle_provider_starts_total", setup.Requirement.Source, setup.Requirement.Version))
	})
}

func TestAFailureBringsAFreshProcessAndAResourceThatAlwaysFailsCausesNoChurn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var stale atomic.Int64 // the servers up to this one have lost their login
		f := &fleet{read: func(n int64) error {
			if n <= stale.Load() {
				return errors.New("403")
			}
			return nil
		}}
		cloud, store := newCloud(), newStore(t, memory())
		setup := f.setup(cloud)
		reconcile(t, store, key("healthy", 1), setup, settle.ActionCreate)
		failsOnlyOnce := func() {
			stale.Store(f.started.Load())
			_, err := store.Reconcile(t.Context(), key("healthy", 1), setup)
			require.ErrorContains(t, err, "403")
			reconcile(t, store, key("healthy", 1), setup, settle.ActionNone)
		}
		failsOnlyOnce()

		cloud.Intercept(func(_ context.Context, call settletest.Call) error {
			if call.Op == settletest.Create {
				return errors.New("no quota")
			}
			return nil
		})
		for range 1800 {
			_, err := store.Reconcile(t.Context(), key("broken", 1), setup)
			require.ErrorContains(t, err, "no quota")
			reconcile(t, store, key("healthy", 1), setup, settle.ActionNone)
			time.Sleep(2 * time.Second)
		}
		assert.Less(t, f.started.Load(), int64(25), "in an hour")
		failsOnlyOnce()
	})
}

func TestALoginIsAskedForEachProcessAndRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var logins atomic.Int64
		var expiries sync.Map
		f := &fleet{read: func(n int64) error {
			if at, _ := expiries.Load(n); !time.Now().Before(at.(time.Time)) {
				return errors.New("the token has expired")
			}
			return nil
		}}
		store, setup := newStore(t, memory()), f.setup(newCloud())
		setup.Login = func(context.Context) (settle.Credentials, error) {
			expires := time.Now().Add(2 * time.Minute)
			expiries.Store(logins.Add(1), expires)
			return settle.Credentials{Env: map[string]string{"TOKEN": rand.Text()}, Expires: expires}, nil
		}
		_, err := store.Reconcile(t.Context(), key("k", 1), setup)
		require.ErrorIs(t, err, settle.ErrInvalid, "it needs an Account")

		setup.Account = "prod"
		_, err = store.Validate(t.Context(), key("k", 1), setup)
		require.NoError(t, err)
		assert.Zero(t, logins.Load())
		f.started.Store(0)
		reconcile(t, store, key("k", 1), setup, settle.ActionCreate)
		for range 360 {
			time.Sleep(10 * time.Second)
			reconcile(t, store, key("k", 1), setup, settle.ActionNone)
		}
		assert.InDelta(t, 45, logins.Load(), 5)
	})
}

func TestALoginsCredentialsReachTheProviderAndNoOutput(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		l, root := newLedger(t), t.TempDir()
		store, setup := newStore(t, settle.Dir(root), engine), l.setup()
		setup.Account, setup.Configuration = "prod", nil
		setup.Login = func(context.Context) (settle.Credentials, error) {
			return settle.Credentials{Configuration: object{"dir": l.Dir, "password": "CANARY-login"}, Env: map[string]string{"LEDGER_KEY": "CANARY-variable"}}, nil
		}
		outcome := reconcile(t, store, entry("a", object{"fault": "warn"}), setup, settle.ActionCreate)
		require.NotEmpty(t, outcome.Warnings)
		assert.Contains(t, outcome.Warnings[0].Detail, "plain [(sensitive) (sensitive)")
		assert.NotContains(t, fmt.Sprint(outcome.Warnings, files(t, root)), "CANARY")

		for says, login := range map[string]func(context.Context) (settle.Credentials, error){
			"denied":      func(context.Context) (settle.Credentials, error) { return settle.Credentials{}, errors.New("denied") },
			"it panicked": func(context.Context) (settle.Credentials, error) { panic("CANARY") },
			"expired at":  func(context.Context) (settle.Credentials, error) { return settle.Credentials{Expires: time.Now()}, nil },
		} {
			setup.Account, setup.Login = says, login
			_, err := store.Reconcile(t.Context(), entry("b", nil), setup)
			assert.ErrorContains(t, err, fmt.Sprintf("log in to the account %q", says))
			assert.Equal(t, 2, strings.Count(err.Error(), says), "%v", err)
		}
	})
}

func TestARotationRetiresTheOldProcessOnceItHasDrainedAndKeepsItsLimits(t *testing.T) {
	t.Parallel()
	needsProc(t)
	l, store := newLedger(t), newStore(t, memory())
	rotated := func(password, region string) settle.Setup {
		setup := l.setup()
		setup.Account, setup.Limits.Concurrency = "prod", 2
		setup.Configuration["password"], setup.Env = password, map[string]string{"REGION": region}
		return setup
	}
	start := func(name string, setup settle.Setup) *settle.Operation {
		op, err := workspace(t, store, entry(name, object{"fault": "slow"}), setup).ApplyAsync(t.Context(), nil)
		require.NoError(t, err)
		return op
	}
	reconcile(t, store, entry("elsewhere", nil), rotated("first", "south"), settle.ActionCreate)
	ops := []*settle.Operation{start("a", rotated("first", "north"))}
	eventually(t, "the first create is under way", func() bool { return len(l.lines("reply")) == 2 })
	ops = append(ops, start("b", rotated("second", "north")))
	eventually(t, "the second is too", func() bool { return len(l.lines("reply")) == 3 })
	_, err := store.Reconcile(t.Context(), entry("c", nil), rotated("third", "north"), settle.WithAsync(0, nil))
	assert.ErrorIs(t, err, settle.ErrBusy)

	l.proceed(t)
	for _, op := range ops {
		require.NoError(t, op.Wait(t.Context()))
	}
	pids := l.pids()
	eventually(t, "only the old one stops", func() bool { return slices.Equal(l.alive(), []int{pids[0], pids[2]}) })
}

func TestAGroupTakesCredentialsThatDifferAtEveryCall(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	converge := func(group, account string, members ...string) error {
		issue := func() settle.Setup {
			setup := cloud.Setup()
			setup.Account, setup.Env = account, map[string]string{"TOKEN": rand.Text()}
			return setup
		}
		_, err := store.Converge(t.Context(), group, func(g *settle.Group) error {
			for _, name := range members {
				_, _ = g.Ensure(t.Context(), key(name, 1), issue())
			}
			return g.Provide(t.Context(), issue())
		})
		return err
	}
	require.NoError(t, converge("named", "prod", "a", "b"))
	require.NoError(t, converge("named", "prod", "a"))
	assert.Len(t, cloud.IDs("cloud_key"), 1)

	require.NoError(t, converge("unnamed", "", "a"))
	assert.ErrorContains(t, converge("unnamed", "", "a", "b"), "two different setups")
	assert.ErrorContains(t, converge("unnamed", "", "b"), "two different setups", "the prune would have to choose")
	assert.Len(t, cloud.IDs("cloud_key"), 3)
}

func TestAResourceThatCrashesItsProviderHasItsOwnUntilItBehaves(t *testing.T) {
	t.Parallel()
	needsProc(t)
	l, store := newLedger(t), newStore(t, memory())
	poison := entry("poison", object{"fault": "panic"})
	poison.Repeatable = true
	beside := func(name string) (crashes, neighbours error) {
		op, err := workspace(t, store, entry(name, object{"fault": "slow"}), l.setup()).ApplyAsync(t.Context(), nil)
		require.NoError(t, err)
		eventually(t, "the neighbour's create is under way", func() bool { return len(l.lines("reply "+name)) == 1 })
		_, crashes = store.Reconcile(t.Context(), poison, l.setup())
		l.proceed(t)
		neighbours = op.Wait(t.Context())
		require.NoError(t, os.Remove(filepath.Join(l.Dir, "go")))
		return crashes, neighbours
	}
	_, neighbours := beside("known-first")
	require.ErrorContains(t, neighbours, "while it served several operations")
	assert.NotContains(t, neighbours.Error(), "panic: plain", "the stack trace is another resource's")

	crashes, neighbours := beside("second")
	assert.ErrorContains(t, crashes, "panic: plain")
	assert.NoError(t, neighbours)
	for i := range 5 {
		_, _ = store.Preview(t.Context(), poison, l.setup()) // which does not reach the call that crashes
		_, err := store.Reconcile(t.Context(), poison, l.setup())
		require.Error(t, err)
		reconcile(t, store, entry(fmt.Sprint("healthy", i), nil), l.setup(), settle.ActionCreate)
	}
	shared := l.pids()[1:2]

	delete(poison.Parameters, "fault")
	eventually(t, "its back-off ends", func() bool {
		_, err := store.Reconcile(t.Context(), poison, l.setup())
		return err == nil
	})
	started := len(l.pids())
	reconcile(t, store, poison, l.setup(), settle.ActionNone)
	assert.Len(t, l.pids(), started)
	eventually(t, "its own process stops", func() bool { return slices.Equal(l.alive(), shared) })
}

func TestUnderAsyncAHungAPIHoldsUpNoCallAndASlowOneIsWaitedFor(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var latency atomic.Int64
		cloud, store, woken := newCloud(), newStore(t, memory()), make(chan error, 100)
		cloud.Intercept(func(ctx context.Context, call settletest.Call) error {
			if call.Op != settletest.Read {
				return nil
			}
			select {
			case <-time.After(time.Duration(latency.Load())):
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		inPass := false
		options := []settle.WorkspaceOption{
			settle.WithAsync(time.Second, func(_ context.Context, err error) error { woken <- err; return nil }),
			settle.WithGate(func(context.Context, settle.PlanResult) error { assert.True(t, inPass); return nil }),
		}
		pass := func(role string) (took time.Duration, err error) {
			ctx, cancel := context.WithCancel(t.Context())
			began := time.Now()
			inPass = true
			_, err = store.Converge(ctx, "g", func(g *settle.Group) error {
				for _, name := range []string{"ada", "bob"} {
					if _, err := g.Ensure(ctx, user(name, role), cloud.Setup()); err != nil {
						return err
					}
				}
				_, err := g.Read(ctx, settle.DataSource{Type: "cloud_user", Parameters: object{"id": "ada"}}, cloud.Setup())
				return err
			}, options...)
			inPass = false
			cancel()
			return time.Since(began), err
		}
		_, err := pass("reader")
		require.NoError(t, err)

		latency.Store(int64(time.Hour))
		for _, atMost := range []time.Duration{3 * time.Second, 0} {
			took, err := pass("reader")
			require.ErrorIs(t, err, settle.ErrPending)
			assert.Equal(t, atMost, took)
		}
		require.ErrorContains(t, <-woken, "the read timeout")
		_, err = pass("reader")
		require.ErrorContains(t, err, "the read timeout")

		latency.Store(int64(20 * time.Second))
		for range 3 { // one for each member, and one for the data source
			_, err := pass("writer")
			require.ErrorIs(t, err, settle.ErrPending)
			<-woken
		}
		for range 2 {
			_, err = pass("writer")
			require.NoError(t, err)
		}
		assert.Equal(t, "writer", cloud.Object("cloud_user", "bob")["role"])
	})
}

func TestUnderAsyncASlowDataSourceIsWaitedForBesideOthersOfItsType(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, store, woken := newCloud(), newStore(t, memory()), make(chan error, 100)
		names, latencies := []string{"quick", "slow", "slower"}, map[string]time.Duration{"slow": 5 * time.Second, "slower": time.Minute}
		for _, name := range names {
			reconcile(t, store, user(name, "reader"), cloud.Setup(), settle.ActionCreate)
		}
		cloud.Intercept(func(_ context.Context, call settletest.Call) error {
			time.Sleep(latencies[call.ID])
			return nil
		})
		pass := func() error {
			_, err := store.Converge(t.Context(), "g", func(g *settle.Group) error {
				for _, name := range names {
					if _, err := g.Read(t.Context(), settle.DataSource{Type: "cloud_user", Parameters: object{"id": name}}, cloud.Setup()); err != nil {
						return err
					}
				}
				return nil
			}, settle.WithAsync(time.Second, func(_ context.Context, err error) error { woken <- err; return nil }))
			return err
		}
		for range latencies {
			require.ErrorIs(t, pass(), settle.ErrPending)
			require.NoError(t, <-woken)
		}
		for range 2 {
			require.NoError(t, pass())
		}
	})
}

func TestUnderAsyncTheWaitForAProcessIsBounded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, store := newCloud(), newStore(t, memory(), settle.WithSchedulerOptions(settle.WithMaxProcesses(1)))
		cloud.Delay(settletest.Create, time.Minute)
		for i, atMost := range []time.Duration{time.Second, 3 * time.Second} {
			began := time.Now()
			_, err := store.Reconcile(t.Context(), key(fmt.Sprint(i), 1), inAccount(cloud.Setup(), i), settle.WithAsync(time.Second, nil))
			assert.ErrorIs(t, err, settle.ErrPending)
			assert.Equal(t, atMost, time.Since(began))
		}
		require.NoError(t, store.Close())
	})
}

// The times are those of the AWS provider: 0.7 s for a start, and 40 ms for a check.
func TestAHundredAccountsOnEightProcessesAreEachServedInTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const accounts, objects, busyAccounts = 100, 3, 8
		f, cloud := &fleet{startup: 700 * time.Millisecond}, newCloud()
		cloud.Delay(settletest.Create, 40*time.Millisecond)
		cloud.Delay(settletest.Read, time.Second)
		store, setup := newStore(t, memory(), settle.WithSchedulerOptions(settle.WithMaxProcesses(8))), f.setup(cloud)

		// Half of the 32 callers keep as many accounts busy as there are processes.
		var busy, sweepers sync.WaitGroup
		var over atomic.Bool
		for i := range 2 * busyAccounts {
			busy.Go(func() {
				time.Sleep(time.Duration(i) * 100 * time.Millisecond)
				for !over.Load() {
					_, err := store.Reconcile(t.Context(), key(fmt.Sprint("busy", i), 1), inAccount(setup, i%busyAccounts))
					assert.NoError(t, err)
				}
			})
		}
		time.Sleep(5 * time.Second)
		var next, longest atomic.Int64
		for range 16 {
			sweepers.Go(func() {
				for i := int(next.Add(1) - 1); i < accounts*objects; i = int(next.Add(1) - 1) {
					began := time.Now()
					_, err := store.Reconcile(t.Context(), key(fmt.Sprint(i), 1), inAccount(setup, i/objects))
					assert.NoError(t, err)
					for took, was := int64(time.Since(began)), longest.Load(); took > was && !longest.CompareAndSwap(was, took); {
						was = longest.Load()
					}
				}
			})
		}
		sweepers.Wait()
		over.Store(true)
		busy.Wait()
		t.Logf("the longest call took %s, with %d starts", time.Duration(longest.Load()), f.started.Load())
		assert.Less(t, time.Duration(longest.Load()), 30*time.Second)
		assert.EqualValues(t, 1, f.schemas.Load(), "accounts that start together fetch one schema")
	})
}

func TestPollingFortyAccountsInTurnOnThirtyTwoProcessesSeldomStartsOne(t *testing.T) {
	t.Parallel()
	for _, startup := range []time.Duration{0, 700 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			const accounts, sweeps = 40, 20
			f := &fleet{startup: startup}
			store, setup := newStore(t, memory()), f.setup(newCloud())
			for i := range accounts {
				reconcile(t, store, key(fmt.Sprint(i), 1), inAccount(setup, i), settle.ActionCreate)
			}
			f.started.Store(0)
			for i := range accounts * sweeps {
				reconcile(t, store, key(fmt.Sprint(i%accounts), 1), inAccount(setup, i%accounts), settle.ActionNone)
				time.Sleep(5 * time.Millisecond)
			}
			t.Logf("%d starts in %d checks", f.started.Load(), accounts*sweeps)
			assert.LessOrEqual(t, f.started.Load(), int64(accounts*sweeps/4))
		})
	}
}

func TestOnlySetupsThatSetTheSameVariablesShareASchema(t *testing.T) {
	t.Parallel()
	f, store := new(fleet), newStore(t, memory())
	setup := f.setup(newCloud())
	for i, c := range []struct {
		env     map[string]string
		fetches int
	}{{nil, 1}, {map[string]string{"TOKEN": "a"}, 2}, {map[string]string{"TOKEN": "b"}, 2}, {map[string]string{"TOKEN": "b", "OTHER": ""}, 3}} {
		setup.Env = c.env
		reconcile(t, store, key(fmt.Sprint(i), 1), setup, settle.ActionCreate)
		assert.EqualValues(t, c.fetches, f.schemas.Load())
	}
}

func TestAWarningFromConfiguringAProviderIsReported(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		f := &fleet{configure: func(int64) []*tfprotov6.Diagnostic {
			return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityWarning, Summary: "this token expires tomorrow"}}
		}}
		outcome := reconcile(t, newStore(t, memory(), engine), key("k", 1), f.setup(newCloud()), settle.ActionCreate)
		assert.Equal(t, []settle.Diagnostic{{Summary: "this token expires tomorrow"}}, outcome.Warnings)
	})
}

func TestTheCallersContextValuesReachALinkedProviderForTheLengthOfACall(t *testing.T) {
	t.Parallel()
	type requestKey struct{}
	cloud, store := newCloud(), newStore(t, memory())
	var kept []context.Context
	cloud.Intercept(func(ctx context.Context, _ settletest.Call) error {
		assert.Equal(t, "request-7", ctx.Value(requestKey{}))
		kept = append(kept, ctx)
		return nil
	})
	for range 2 {
		_, err := store.Reconcile(context.WithValue(t.Context(), requestKey{}, "request-7"), key("k", 1), cloud.Setup())
		require.NoError(t, err)
	}
	require.Len(t, kept, 2)
	for _, ctx := range kept {
		assert.Nil(t, ctx.Value(requestKey{}))
	}
}

func TestAProvidersLogIsPassedOnWithoutASecretThatOnlyItsReplyReveals(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		var shown transcript
		log := funcr.New(func(prefix, args string) { shown.add(prefix, args) }, funcr.Options{Verbosity: 3})
		l, store := newLedger(t), newStore(t, memory(), engine, settle.WithLogger(log), settle.WithProviderLogs())
		op, err := workspace(t, store, settle.Resource{Key: "k", Type: "ledger_key"}, l.setup()).ApplyAsync(t.Context(), nil)
		require.NoError(t, err)
		eventually(t, "the create is under way", func() bool { return len(l.lines("reply")) == 1 })
		time.Sleep(time.Second) // time enough for a line to be passed on too early
		l.proceed(t)
		require.NoError(t, errors.Join(op.Wait(t.Context()), store.Close()))
		assert.Contains(t, shown.String(), "the API issued (sensitive)")
		assert.Contains(t, shown.String(), "ApplyResourceChange", "the SDK's own trace")
		assert.NotContains(t, shown.String(), "CANARY")
	})
}

func TestAnErrorShowsHostsAndRegionsAndNoPartOfAJoinedSecret(t *testing.T) {
	t.Parallel()
	cloud, r := newCloud(), key("k", 1)
	setup := cloud.Setup()
	setup.Env = map[string]string{"CLOUD_REGION": "eu-west-1", "CLOUD_ADDR": "https://api.example.com", "CLOUD_KEY": "the-access-key"}
	r.Parameters["label"] = settle.Concat("host=db ", settle.Concat("password=", settle.Sensitive("hunter-two")), " sslmode=require")
	cloud.FailNext(settletest.Create, errors.New("GET https://api.example.com/v1 in eu-west-1: the-access-key may not use hunter-two"))
	_, err := newStore(t, memory()).Reconcile(t.Context(), r, setup)
	assert.ErrorContains(t, err, "GET https://api.example.com/v1 in eu-west-1: (sensitive) may not use (sensitive)")
}

func TestASocketFitsUnderATemporaryDirectoryAsLongAsThatOfMacOS(t *testing.T) {
	t.Parallel()
	const tempDirLength, longestSocket = 48, 103
	base := shortTempDir(t)
	if len(base) >= tempDirLength-1 {
		t.Skip("the temporary directory is that long already, so every other test shows this")
	}
	dir := filepath.Join(base, strings.Repeat("t", tempDirLength-len(base)-1))
	require.NoError(t, os.Mkdir(dir, 0o700))
	reconcile(t, newStore(t, memory(), settle.WithTempDir(dir)), entry("a", nil), newLedger(t).setup(), settle.ActionCreate)
	sockets, err := filepath.Glob(filepath.Join(dir, "*", "plugin[0-9]*"))
	require.NoError(t, err)
	require.Len(t, sockets, 1)
	const longestRandomParts = 2 * 10
	fixed := regexp.MustCompile(`[0-9]+`).ReplaceAllString(strings.TrimPrefix(sockets[0], dir), "")
	assert.LessOrEqual(t, tempDirLength+len(fixed)+longestRandomParts, longestSocket)
}
