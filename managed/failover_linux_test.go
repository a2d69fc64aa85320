package managed_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/proc"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

var fleet = flag.Int("fleet", 40, "how many objects the shards share")

type replicaSettings struct {
	Shard           managed.Shard
	Namespace, Home string
	Mirror          string
	Postgres        map[string]any
	Resync          time.Duration
	// Stalls has the replica stop at stallingStorage's two places.
	Stalls bool
}

// runReplica gives each Widget a PostgreSQL role. Like a cloud's IDs, its name is
// chosen at the create, so a second create would leave a second role.
func runReplica(encoded string) error {
	var s replicaSettings
	if err := errors.Join(json.Unmarshal([]byte(encoded), &s), addToScheme(clientscheme.Scheme)); err != nil {
		return err
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	cfg := ctrl.GetConfigOrDie()
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Metrics:        server.Options{BindAddress: "0"},
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{s.Namespace: {}}},
		LeaderElection: true, LeaderElectionID: s.Shard.LeaseName("widgets"), LeaderElectionNamespace: s.Home,
		LeaseDuration: new(15 * time.Second), RenewDeadline: new(12 * time.Second), RetryPeriod: new(time.Second),
	})
	if err != nil {
		return err
	}
	uncached, err := client.New(cfg, client.Options{})
	if err != nil {
		return err
	}
	var storage settle.Storage = managed.NewSecretStorage(uncached, s.Home)
	if s.Stalls {
		storage = stallingStorage{storage}
	}
	postgres := settle.Setup{Requirement: settle.ProviderRequirement{Source: "hashicorp/postgresql"}, Configuration: s.Postgres}
	// The Read timeout bounds a save, and so must outlast the stall.
	timeouts := settle.Timeouts{Create: 15 * time.Second, Read: time.Hour}
	err = managed.Setup(mgr, s.Home, managed.Kind[*Widget]{Ensure: func(ctx context.Context, obj *Widget, g *managed.Group) error {
		_, err := g.Ensure(ctx, settle.Resource{
			Key: "role", Type: "postgresql_role", CreateParameters: map[string]any{"name": obj.Name + "_" + strings.ToLower(rand.Text())},
		}, postgres)
		return err
	}}, managed.WithShard(s.Shard), managed.WithNamespaces(s.Namespace), managed.WithStorage(storage), managed.WithResync(s.Resync),
		managed.WithStoreOptions(settle.WithMirror(s.Mirror), settle.WithTimeouts(timeouts), settle.WithGracePeriod(time.Second)))
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

// stallingStorage waits for SIGCONT before it saves the intent of a Widget named
// before-*, and before it saves the result of one named after-*.
type stallingStorage struct{ settle.Storage }

func (s stallingStorage) Save(ctx context.Context, key string, record settle.Record) (string, error) {
	place := map[bool]string{true: "before", false: "after"}[record.Version == ""]
	if !strings.Contains(key, "/"+place+"-") || !strings.HasSuffix(key, "/role") {
		return s.Storage.Save(ctx, key, record)
	}
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	fmt.Println("stalled", place)
	<-resumed
	version, err := s.Storage.Save(ctx, key, record)
	fmt.Printf("resumed %s: saved %t, conflict %t\n", place, err == nil, errors.Is(err, settle.ErrConflict))
	return version, err
}

type replica struct {
	*exec.Cmd
	log string
}

func (w *world) startReplica(s replicaSettings) replica {
	t := w.t
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	r := replica{exec.Command(os.Args[0]), filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(r.log)
	require.NoError(t, err)
	defer log.Close()
	scratch, err := os.MkdirTemp("", "replica") // short, for the sake of sockets
	require.NoError(t, err)
	r.Stdout, r.Stderr = log, log
	r.Env = proc.Environ(map[string]string{replicaVariable: string(encoded), "KUBECONFIG": cluster.Kubeconfig(t, w.cfg), "TMPDIR": scratch})
	require.NoError(t, proc.Start(r.Cmd))
	t.Cleanup(func() {
		_ = r.Process.Kill()
		_ = r.Wait()
		_ = os.RemoveAll(scratch)
		if said := r.said(); t.Failed() {
			t.Logf("a replica of shard %s:\n%s", s.Shard, said[max(0, len(said)-3000):])
		}
	})
	return r
}

func (r replica) said() string {
	data, _ := os.ReadFile(r.log)
	return string(data)
}

func (r replica) await(t *testing.T, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(r.said(), text) }, patience, tick, text)
}

func TestShardsSurviveAKilledAndAFrozenLeader(t *testing.T) {
	w := newWorld(t)
	pg, n := testbed.StartPostgres(t), *fleet
	roles := func(widget string) (names []string) {
		rows, err := pg.DB.Query(`SELECT rolname FROM pg_roles WHERE rolname LIKE $1 AND rolname NOT LIKE 'pg\_%'`, widget+`\_%`)
		require.NoError(t, err)
		defer rows.Close()
		for rows.Next() {
			var name string
			require.NoError(t, rows.Scan(&name))
			names = append(names, name)
		}
		return names
	}
	start := func(index int, stalls bool) replica {
		return w.startReplica(replicaSettings{
			Shard: managed.Shard{Index: index, Count: 2}, Namespace: w.ns, Home: w.home, Stalls: stalls,
			Mirror: testbed.Mirror(t), Postgres: pg.ProviderConfiguration(), Resync: max(10*time.Second, time.Duration(n)*time.Second/5),
		})
	}
	killed, frozen := start(0, false), start(1, true)
	killed.await(t, "Starting workers")
	frozen.await(t, "Starting workers")
	standbys := []replica{start(0, false), start(1, false)}
	// On a starved machine they too may lose a Lease, and a kubelet would restart them.
	revive := func() {
		for index, standby := range standbys {
			if strings.Contains(standby.said(), "leader election lost") {
				standbys[index] = start(index, false)
			}
		}
	}

	stalled := map[string]*Widget{}
	for _, place := range []string{"before", "after"} {
		obj := &Widget{}
		for i := 0; obj.Name == "" || !(managed.Shard{Index: 1, Count: 2}).Owns(client.ObjectKeyFromObject(obj)); i++ {
			obj.Namespace, obj.Name = w.ns, fmt.Sprint(place, "-", i)
		}
		require.NoError(t, w.Client.Create(t.Context(), obj))
		frozen.await(t, "stalled "+place)
		stalled[place] = obj
	}
	awaitReason := func(obj *Widget, reason string) {
		t.Helper()
		require.EventuallyWithT(t, func(ct *assert.CollectT) {
			revive()
			require.NoError(ct, w.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
			assert.Equal(ct, reason, conditionOf(obj, managed.ConditionSynced).Reason)
		}, patience+time.Duration(n)*time.Second, tick)
	}

	// Both leaders are struck in the middle of their work.
	createWidgets(t, w.Client, w.ns, 0, n/2)
	require.Eventually(t, func() bool { return len(roles("%")) > n/8 }, patience, 20*time.Millisecond)
	for _, standby := range standbys {
		require.NotContains(t, standby.said(), "Starting workers")
	}
	require.NoError(t, killed.Process.Kill())
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	createWidgets(t, w.Client, w.ns, n/2, n)

	awaitReason(stalled["before"], "Reconciled")
	awaitReason(stalled["after"], "UnconfirmedCreate")
	require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
	frozen.await(t, "resumed before: saved false, conflict true")
	frozen.await(t, "resumed after: saved true")
	frozen.await(t, "leader election lost")

	// A person looks in the database for each create that is still unconfirmed.
	// The result that was saved late needs nobody.
	intent, resolved := regexp.MustCompile(`resolve intent (\w+)`), map[string]bool{}
	var all []Widget
	require.EventuallyWithT(t, func(ct *assert.CollectT) {
		revive()
		all = w.list()
		for _, obj := range all {
			synced := conditionOf(&obj, managed.ConditionSynced)
			if found := intent.FindStringSubmatch(synced.Message); found != nil && !resolved[found[1]] && obj.Name != stalled["after"].Name {
				answer := "absent"
				if names := roles(obj.Name); len(names) > 0 {
					answer = "created:" + names[0]
				}
				resolved[found[1]] = true
				w.obey(fmt.Sprintf("kubectl annotate --overwrite -n %s widget/%s %s=%s=%s", w.ns, obj.Name, managed.AnnotationResolve, found[1], answer))
			}
			assert.Equal(ct, "Reconciled", synced.Reason, "%s: %s", obj.Name, synced.Message)
		}
	}, patience+time.Duration(n)*time.Second, time.Second)
	t.Logf("%d objects converged, and %d creates were resolved with kubectl", len(all), len(resolved))

	var ids []string
	for _, obj := range all {
		ids = append(ids, obj.Status.Resources[0].ID)
	}
	require.Len(t, ids, n+2)
	assert.ElementsMatch(t, ids, roles("%"))
}
