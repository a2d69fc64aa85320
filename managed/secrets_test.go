package managed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed/cluster"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

func TestSensitiveParameterIsWatchedAndNeverShown(t *testing.T) {
	w := newWorld(t)
	w.run(managed.WithResync(time.Hour))
	w.create(WidgetSpec{Token: managed.SecretKeyRef{Name: "token", Key: "value"}})
	w.await("NotFound")
	for _, value := range []string{"first-hush", "second-hush"} {
		w.putSecret(w.ns, "token", "value", value)
		cluster.Eventually(t, func(ct *assert.CollectT) {
			require.Len(ct, w.disks(), 1)
			assert.Equal(ct, value, w.disk()["token"])
		})
	}
	w.cloud.Intercept(func(_ context.Context, call settletest.Call) error {
		if call.Op == settletest.Update {
			return errors.New("the token third-hush is weak")
		}
		return nil
	})
	w.putSecret(w.ns, "token", "value", "third-hush")
	w.awaitEvent("Failed", "is weak")
	out, err := w.Kubectl(t, "get", "widgets,events", "-n", w.ns, "-o", "yaml")
	require.NoError(t, err)
	assert.NotContains(t, out, "-hush")
	assert.NotContains(t, out, w.disk()["password"])
}

func TestObjectCannotReadAnotherNamespaceOrARecord(t *testing.T) {
	w := newWorld(t)
	r := w.stepper()
	w.putSecret(w.home, "token", "value", "the controller's")
	w.create(WidgetSpec{})
	for name, reason := range map[string]string{
		"token": "NotFound", w.home + "/token": "Invalid", "../../" + w.home + "/secrets/token": "Invalid",
	} {
		w.edit(func(obj *Widget) { obj.Spec.Token = managed.SecretKeyRef{Name: name, Key: "value"} })
		r.expect(reason)
	}

	_, err := managed.NewSecretStorage(w.Client, w.ns).Save(t.Context(), "key", settle.Record{Metadata: []byte("{}")})
	require.NoError(t, err)
	w.edit(func(obj *Widget) {
		obj.Spec.Token = managed.SecretKeyRef{Name: w.secrets(w.ns)[0].Name, Key: "metadata"}
	})
	assert.Contains(t, r.expect("Invalid"), "is a record")
	assert.Empty(t, w.disks())
}

func TestConnectionSecretIsKeptAndAnothersIsNotTouched(t *testing.T) {
	w := newWorld(t)
	w.putSecret(w.ns, "w-connection", "password", "someone else's")
	w.run(managed.WithResync(time.Hour))
	w.create(WidgetSpec{})
	w.await("AlreadyExists")
	assert.Equal(t, "someone else's", string(w.secrets(w.ns)[0].Data["password"]))

	published := func(name string) {
		t.Helper()
		cluster.Eventually(t, func(ct *assert.CollectT) {
			secrets := w.secrets(w.ns)
			require.Len(ct, secrets, 1)
			assert.Equal(ct, name, secrets[0].Name)
			assert.Equal(ct, name, w.get().Status.ConnectionSecretName)
			assert.Equal(ct, w.disk()["password"], string(secrets[0].Data["password"]))
			assert.True(ct, metav1.IsControlledBy(&secrets[0], w.get()))
		})
	}
	require.NoError(t, w.Client.Delete(t.Context(), &w.secrets(w.ns)[0]))
	published("w-connection")
	w.putSecret(w.ns, "w-connection", "password", "edited")
	published("w-connection")
	w.edit(func(obj *Widget) { obj.Spec.ConnectionSecretName = "renamed" })
	published("renamed")
}

func TestMaskIsNeverPublishedAsThoughItWereTheSecret(t *testing.T) {
	store, err := settle.NewWorkspaceStore(settle.Dir(t.TempDir()))
	require.NoError(t, err)
	defer store.Close()
	kind := managed.Kind[*Widget]{Ensure: func(_ context.Context, _ *Widget, g *managed.Group) error {
		g.Publish("url", fmt.Sprintf("postgres://app:%s@db", settle.Sensitive("hush")))
		return nil
	}}
	_, err = managed.Sandbox[*Widget]{Kind: kind, Store: store}.Converge(t.Context(), &Widget{})
	assert.ErrorContains(t, err, "settle.Concat")
}

func TestStandbyCanWarmUpItsWatchOfSecrets(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Client.Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.home, Name: "taken"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}))
	var watching atomic.Bool
	w.cfg = cluster.Intercept(w.cfg, func(req *http.Request) error {
		watching.CompareAndSwap(false, strings.HasSuffix(req.URL.Path, "/secrets"))
		return nil
	})
	mgr := w.newManager(func(o *manager.Options) {
		o.LeaderElection, o.LeaderElectionNamespace, o.LeaderElectionID, o.Controller.EnableWarmup = true, w.home, "taken", new(true)
	})
	require.NoError(t, managed.Setup(mgr, w.home, w.kind, w.options(nil)...))
	cluster.Run(t, mgr)
	require.Eventually(t, watching.Load, patience, tick)
}
