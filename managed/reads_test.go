package managed_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
)

// A tap sits between a replica and the API server. It lists the requests for Secrets and
// Widgets, and can hold back what the watches hear.
type tap struct {
	next http.RoundTripper
	lag  *sync.RWMutex
	note func(request string)
}

func (t tap) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if p := request.URL.Path; err == nil && request.URL.Query().Has("watch") {
		response.Body = laggingBody{response.Body, t.lag}
	} else if strings.Contains(p, "/secrets") || strings.Contains(p, "/widgets") {
		t.note(request.Method + " " + path.Base(p))
	}
	return response, err
}

type laggingBody struct {
	io.ReadCloser
	lag *sync.RWMutex
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.lag.RLock()
	defer b.lag.RUnlock()
	return n, err
}

// A tappedReplica is a stepper behind a tap.
type tappedReplica struct {
	stepper
	lag      sync.RWMutex
	mu       sync.Mutex
	requests []string
}

// routineReplica returns a replica whose passes over the world's object have become routine.
// That has a disk, a backup, a token from a Secret, and a connection Secret.
func (w *world) routineReplica(opts ...managed.Option) *tappedReplica {
	r, tapped := &tappedReplica{}, w.about(w.object)
	tapped.cfg = asController(w.t)
	tapped.cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return tap{next, &r.lag, func(request string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.requests = append(r.requests, request)
		}}
	})
	r.stepper = tapped.stepper(opts...)
	w.putSecret(w.ns, "token", "value", "first")
	w.create(WidgetSpec{Size: "1", Backup: true, Token: managed.SecretKeyRef{Name: "token", Key: "value"}})
	r.expect("Reconciled")
	r.awaitRoutine()
	return r
}

// requestsOfAPass makes a pass.
func (r *tappedReplica) requestsOfAPass() []string {
	take := func() (requests []string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		requests, r.requests = r.requests, nil
		return requests
	}
	take()
	r.step()
	return take()
}

func (r *tappedReplica) awaitRoutine() {
	cluster.Eventually(r.w.t, func(ct *assert.CollectT) { assert.Equal(ct, []string{"GET w"}, r.requestsOfAPass()) })
}

// deafen keeps the replica's watches from hearing anything more.
func (r *tappedReplica) deafen() {
	r.lag.Lock()
	r.w.t.Cleanup(r.lag.Unlock)
}

func TestQuietCheckAsksOnlyForTheObject(t *testing.T) {
	w := newWorld(t)
	r := w.routineReplica()

	require.NoError(t, w.cloud.Set("test_disk", w.disks()[0], map[string]any{"size": "2"}))
	requests := strings.Join(r.requestsOfAPass(), "\n")
	assert.Len(t, regexp.MustCompile(`GET settle-.*-w-disk-`).FindAllString(requests, -1), 1, "a change starts from one read of its record:\n%s", requests)
	assert.Regexp(t, `(?s)GET settle-\S*-w-disk-.*PUT settle-\S*-w-disk-`, requests)
	assert.Equal(t, "1", w.disk()["size"], "the provider is asked at every check")
	r.awaitRoutine()

	w.putSecret(w.ns, "token", "value", "second")
	cluster.Eventually(t, func(ct *assert.CollectT) {
		r.step()
		assert.Equal(ct, "second", w.disk()["token"])
	})
	r.awaitRoutine()

	record, err := w.storage.Load(t.Context(), w.key()+"/backup")
	require.NoError(t, err)
	require.NoError(t, w.storage.Delete(t.Context(), w.key()+"/backup", record.Version))
	cluster.Eventually(t, func(ct *assert.CollectT) {
		r.step()
		assert.Equal(ct, "LostRecord", w.condition(managed.ConditionSynced).Reason)
	})
}

func TestCreateTakesFourRequestsForEachMember(t *testing.T) {
	w := newWorld(t)
	r := w.routineReplica()
	// A member's record is asked for after all if the watch is behind, so this takes the least of several.
	least := map[bool]int{false: 100, true: 100}
	for i := range 20 {
		other, backup := w.about(fmt.Sprint("other", i)), i%2 == 0
		other.create(WidgetSpec{Backup: backup})
		r.stepper = r.on(other)
		least[backup] = min(least[backup], len(r.requestsOfAPass()))
		if i > 0 && least[true] <= 19 && least[false] <= 15 {
			break
		}
	}
	assert.LessOrEqual(t, least[false], 11+4)
	assert.LessOrEqual(t, least[true], 11+2*4)
}

func TestQuietCheckOfEncryptedRecordsAsksOnlyForTheObject(t *testing.T) {
	w := newWorld(t)
	var loads int
	storage, err := settle.Encrypted(hookedStorage{Storage: w.storage, beforeLoad: func(string) { loads++ }}, settle.AESKey("only", bytes.Repeat([]byte("k"), 32)))
	require.NoError(t, err)
	r := w.routineReplica(managed.WithStorage(storage))
	cluster.Eventually(t, func(ct *assert.CollectT) {
		loads = 0
		r.step()
		assert.Zero(ct, loads)
	})
}

func TestWatchThatLagsCausesNoChangeFromAnOldSecret(t *testing.T) {
	w := newWorld(t)
	r := w.routineReplica()
	r.deafen()
	w.putSecret(w.ns, "token", "value", "second")
	require.NoError(t, w.cloud.Set("test_disk", w.disks()[0], map[string]any{"token": "second"}))
	changes := len(w.cloud.Changes())

	for range 2 {
		r.expect("Reconciled")
	}
	assert.Len(t, w.cloud.Changes(), changes)
	assert.Nil(t, w.get().Status.LastDrift)
}

func TestWatchThatLagsOrphansNothingOnTheWordOfAnOldSecret(t *testing.T) {
	w := newWorld(t)
	unwanted := ""
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		value, err := g.Secrets.Value(ctx, obj.Spec.Token)
		if token, _ := value.Text(); err == nil && token != unwanted {
			_, err = g.Ensure(ctx, settle.Resource{Key: "disk", Type: "test_disk", Deletion: settle.DeletionOrphan}, w.cloud.Setup())
		}
		return err
	}
	r := w.routineReplica()
	r.deafen()
	w.putSecret(w.ns, "token", "value", "second")
	unwanted = "first"

	for range 2 {
		r.step()
		assert.Contains(t, w.records(), w.key()+"/disk")
	}
}

func TestWatchThatLagsCausesNoChangeFromAnOldRecord(t *testing.T) {
	w := newWorld(t)
	r := w.routineReplica()
	r.deafen()
	// The disk is replaced behind the replica's back, by a store that leaves the object alone.
	store, err := settle.NewWorkspaceStore(w.storage)
	require.NoError(t, err)
	defer store.Close()
	w.cloud.Remove("test_disk", w.disks()[0])
	_, err = store.Converge(t.Context(), w.key(), func(g *settle.Group) error {
		disk, _ := g.Ensure(t.Context(), settle.Resource{Key: "disk", Type: "test_disk", Parameters: map[string]any{"size": "1", "zone": "", "token": settle.Sensitive("first")}}, w.cloud.Setup())
		_, err := g.Ensure(t.Context(), settle.Resource{Key: "backup", Type: "test_backup", Parameters: map[string]any{"disk": disk.Get("id")}}, w.cloud.Setup())
		return err
	})
	require.NoError(t, err)
	changes := len(w.cloud.Changes())

	for range 2 {
		r.expect("Reconciled")
	}
	assert.Len(t, w.cloud.Changes(), changes)
	assert.Equal(t, w.disks()[0], w.get().Status.Resources[0].ID)
}

func TestWatchThatLagsPublishesNothingFromAnOldSecret(t *testing.T) {
	w := newWorld(t)
	suffix := "a"
	w.kind.Ensure = func(ctx context.Context, obj *Widget, g *managed.Group) error {
		token, err := g.Secrets.Value(ctx, obj.Spec.Token)
		g.Publish("token", settle.Concat(token, suffix))
		if err == nil {
			_, err = g.Ensure(ctx, settle.Resource{Key: "disk", Type: "test_disk"}, w.cloud.Setup())
		}
		return err
	}
	r := w.routineReplica()
	r.deafen()
	w.putSecret(w.ns, "token", "value", "second")
	suffix = "b"

	published := func() string {
		var secret corev1.Secret
		require.NoError(t, w.Client.Get(t.Context(), client.ObjectKey{Namespace: w.ns, Name: "w-connection"}, &secret))
		return string(secret.Data["token"])
	}
	r.step()
	assert.Equal(t, "firsta", published())
	r.step()
	assert.Equal(t, "secondb", published())
}

func TestNewObjectKeepsARecordThatHasOutlivedItsGroup(t *testing.T) {
	w := newWorld(t)
	r := w.routineReplica()
	for _, key := range []string{w.key(), w.key() + "#owner"} {
		record, err := w.storage.Load(t.Context(), key)
		require.NoError(t, err)
		require.NoError(t, w.storage.Delete(t.Context(), key, record.Version))
	}
	obj := w.get()
	obj.Status = managed.Status{}
	require.NoError(t, w.Client.Status().Update(t.Context(), obj))

	r.expect("Reconciled")
	assert.Len(t, w.cloud.Changes(), 2)
}
