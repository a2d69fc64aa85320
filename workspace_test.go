package settle_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

func TestAPlanSaysWhatDiffersAndWhatForcesAReplacement(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	r := settle.Resource{Key: "k", Type: "cloud_key", Parameters: object{"size": 1, "label": object{"a": "1", "b": settle.Sensitive("one")}}}
	plan, err := workspace(t, store, r, cloud.Setup()).Plan(t.Context())
	require.NoError(t, err)
	assert.False(t, plan.Exists() || plan.UpToDate(), "a pending create is neither")
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)

	r.Parameters = object{"size": 2, "label": object{"a": "1", "b": "two"}}
	plan, err = workspace(t, store, r, cloud.Setup()).Plan(t.Context())
	require.NoError(t, err)
	assert.Equal(t, settle.PlanResult{
		Key: "k", Type: "cloud_key", Action: settle.ActionReplace, ReplacePaths: []string{"size"},
		Changes: []settle.Change{
			{Path: "id", Before: "cloud_key-1", After: "(known after apply)"},
			{Path: "label.b", Before: "(sensitive)", After: "(sensitive)"}, // the mark outlasts its parameter
			{Path: "secret", Before: "(sensitive)", After: "(known after apply)"},
			{Path: "size", Before: json.Number("1"), After: json.Number("2"), ForcesReplacement: true},
		},
	}, plan)

	_, err = store.Reconcile(t.Context(), r, cloud.Setup())
	assert.Equal(t, plan, errorAs[*settle.ReplacementError](t, err).Plan)
	assert.ErrorContains(t, err, "size cannot be changed in place")
	assert.Len(t, cloud.Changes(), 1)
}

func TestARotationReplacesOnceForEachNewValue(t *testing.T) {
	t.Parallel()
	cloud, store, r := newCloud(), newStore(t, memory()), key("k", 1)
	r.Rotation = "spring"
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	r.Rotation = "summer"
	_, err := store.Reconcile(t.Context(), r, cloud.Setup())
	require.ErrorAs(t, err, new(*settle.ReplacementError))
	r.Replace = settle.ReplaceDestroyFirst
	reconcile(t, store, r, cloud.Setup(), settle.ActionReplace)
	for _, r.Rotation = range []string{"summer", "", "summer"} {
		reconcile(t, store, r, cloud.Setup(), settle.ActionNone)
	}
	assert.Equal(t, []string{"create cloud_key-1", "delete cloud_key-1", "create cloud_key-2"}, changes(cloud))
}

func TestAQuietCheckWritesNothingEvenUnderANewerProvider(t *testing.T) {
	t.Parallel()
	cloud, storage, r := newCloud(), &spy{DirStorage: memory()}, user("ada", "reader")
	reconcile(t, newStore(t, storage), r, cloud.Setup(), settle.ActionCreate)
	written := storage.writes.Load()

	newer := settletest.NewProvider(settletest.Type{
		Name: "cloud_user", Arguments: []string{"name", "role", "password", "zone"}, Computed: []string{"arn"}, IDFrom: "name",
	})
	require.NoError(t, newer.Set("cloud_user", "ada", object{"name": "ada", "role": "reader", "arn": "arn:ada"}))
	store := newStore(t, storage)
	for range 2 {
		reconcile(t, store, r, cloud.Setup(), settle.ActionNone)
		for range 2 {
			assert.Equal(t, "arn:ada", text(t, reconcile(t, store, r, newer.Setup(), settle.ActionNone).Attributes.Get("arn")))
		}
	}
	assert.Equal(t, written, storage.writes.Load())
}

func TestEveryCheckReadsSoThatDriftIsNeverMissed(t *testing.T) {
	t.Parallel()
	cloud, store, r := newCloud(), newStore(t, memory()), user("ada", "reader")
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	for range 3 {
		reconcile(t, store, r, cloud.Setup(), settle.ActionNone)
	}
	for range 5 { // real drift, however often, is no failure to converge
		require.NoError(t, cloud.Set("cloud_user", "ada", object{"role": "admin"}))
		reconcile(t, store, r, cloud.Setup(), settle.ActionUpdate)
	}
	cloud.Remove("cloud_user", "ada")
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
}

func TestAChangeThatNeverSticksBacksOffAndIsNamed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, store, r := newCloud(), newStore(t, memory()), user("ada", "Reader")
		reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
		cloud.Intercept(func(context.Context, settletest.Call) error {
			return cloud.Set("cloud_user", "ada", object{"role": "reader"})
		})
		reconcile(t, store, r, cloud.Setup(), settle.ActionUpdate)
		for _, wait := range []time.Duration{0, time.Minute} {
			time.Sleep(wait)
			applied := len(cloud.Changes())
			for range 10 {
				_, err := store.Reconcile(t.Context(), r, cloud.Setup())
				assert.Equal(t, []string{"role"}, errorAs[*settle.NotConvergingError](t, err).Paths)
			}
			assert.Len(t, cloud.Changes(), applied+1)
		}
		reconcile(t, store, user("ada", "reader"), cloud.Setup(), settle.ActionNone)
	})
}

func TestAdoptionByIDFollowsItsPolicy(t *testing.T) {
	t.Parallel()
	cloud, store := newCloud(), newStore(t, memory())
	require.NoError(t, cloud.Set("cloud_user", "ada", object{"name": "ada", "role": "admin"}))
	ada, lin := user("ada", "reader"), user("lin", "reader")
	_, err := store.Reconcile(t.Context(), ada, cloud.Setup())
	assert.ErrorIs(t, err, settle.ErrExists)
	assert.ErrorContains(t, err, "Resource.FormerKeys", "a changed key looks just like this")
	_, err = workspace(t, store, ada, cloud.Setup()).Destroy(t.Context())
	assert.ErrorIs(t, err, settle.ErrExists, "with no record, it is neither destroyed nor called gone")

	ada.Adopt, lin.Adopt = settle.AdoptRequired, settle.AdoptRequired
	_, err = store.Reconcile(t.Context(), lin, cloud.Setup())
	assert.ErrorIs(t, err, settle.ErrNotFound)
	assert.Equal(t, settle.ActionUpdate, reconcile(t, store, ada, cloud.Setup(), settle.ActionImport).Plan.Action)
	lin.Adopt = settle.AdoptIfPresent
	reconcile(t, store, lin, cloud.Setup(), settle.ActionCreate)
	assert.Equal(t, []string{"update ada", "create lin"}, changes(cloud))
}

func TestAnImportThatFailsOrWouldForgetAnObjectKeepsTheState(t *testing.T) {
	t.Parallel()
	cloud, storage, r := newCloud(), &spy{DirStorage: memory()}, user("ada", "reader")
	store := newStore(t, storage)
	reconcile(t, store, r, cloud.Setup(), settle.ActionCreate)
	require.NoError(t, cloud.Set("cloud_user", "lin", object{"name": "lin"}))
	written := storage.writes.Load()
	importID := func(id string) (settle.RefreshResult, error) {
		r.ID = id
		return workspace(t, store, r, cloud.Setup()).Import(t.Context())
	}
	for id, exists := range map[string]bool{"": false, "nobody": false, "ada": true} {
		result, err := importID(id)
		require.NoError(t, err)
		assert.Equal(t, exists, result.Exists, id)
	}
	_, err := importID("lin")
	assert.ErrorIs(t, err, settle.ErrExists)
	assert.Equal(t, written, storage.writes.Load())
}

type finalizers map[string]bool

func (f finalizers) AddFinalizer(_ context.Context, name string) error {
	f[name] = true
	return nil
}

func (f finalizers) RemoveFinalizer(_ context.Context, name string) error {
	delete(f, name)
	return nil
}

func TestTheFinalizerStaysWhileTheWorkspaceIsBusyOrLive(t *testing.T) {
	t.Parallel()
	cloud, dir, held := newCloud(), settle.Dir(t.TempDir()), finalizers{}
	store := newStore(t, dir)
	finalizer := settle.NewWorkspaceFinalizer(store, held, strings.ToLower)
	require.NoError(t, finalizer.AddFinalizer(t.Context(), "K"))
	w := workspace(t, store, key("k", 1), cloud.Setup())
	_, release := block(t, cloud, settletest.Create)
	op, err := w.ApplyAsync(t.Context(), nil)
	require.NoError(t, err)
	assert.ErrorIs(t, finalizer.RemoveFinalizer(t.Context(), "K"), settle.ErrBusy)
	assert.ErrorIs(t, store.Orphan(t.Context(), "k"), settle.ErrBusy)
	release()
	require.NoError(t, op.Wait(t.Context()))
	assert.ErrorIs(t, finalizer.RemoveFinalizer(t.Context(), "K"), settle.ErrExists)
	assert.NotEmpty(t, held)

	_, err = w.Destroy(t.Context())
	require.NoError(t, err)
	finalizer.Store = newStore(t, dir) // which has never seen the key
	require.NoError(t, finalizer.RemoveFinalizer(t.Context(), "K"))
	assert.Empty(t, held)
	assert.NoDirExists(t, dir.Path("k"))
	assert.NoError(t, store.Remove(t.Context(), "unknown"))
}

func TestAFileProducerWritesAConfigurationAndNeverAnInstance(t *testing.T) {
	t.Parallel()
	fs := afero.Afero{Fs: afero.NewMemMapFs()}
	r := settle.Resource{
		Key: "k", Type: "cloud_user", Name: "ada", ID: "ada", IgnoreChanges: []string{"zone"},
		Parameters: object{"name": "${ada}", "password": settle.Sensitive("${kept}")}, CreateParameters: object{"role": "reader"},
	}
	setup := newCloud().Setup()
	p, err := settle.NewFileProducer(t.Context(), workspace(t, newStore(t, memory()), r, setup), settle.WithFileSystem(fs))
	require.NoError(t, err)
	require.NoError(t, errors.Join(p.WriteMainTF("/w"), p.WriteVariables("/w/v.json"), p.EnsureTFState("/w")))
	read := func(name string) string {
		content, err := fs.ReadFile("/w/" + name)
		require.NoError(t, err)
		return string(content)
	}
	assert.JSONEq(t, `{
		"terraform": {"required_providers": {"memory": {"source": "settle.test/settle/memory", "version": "`+setup.Requirement.Version+`"}}},
		"provider": {"memory": {}},
		"variable": {"resource_password": {"sensitive": true}},
		"resource": {"cloud_user": {"ada": {
			"provider": "memory", "name": "$${ada}", "role": "reader", "password": "${var.resource_password}",
			"lifecycle": {"prevent_destroy": true, "ignore_changes": ["role", "zone"]}}}}}`, read("main.tf.json"))
	built, err := json.Marshal(p.BuildMainTF())
	require.NoError(t, err)
	assert.JSONEq(t, read("main.tf.json"), string(built))
	assert.JSONEq(t, `{"resource_password": "${kept}"}`, read("v.json"))

	state := read("terraform.tfstate")
	assert.Contains(t, state, `"resources": []`)
	require.NoError(t, p.EnsureTFState("/w"))
	assert.Equal(t, state, read("terraform.tfstate"))
	require.NoError(t, fs.WriteFile("/w/terraform.tfstate", nil, 0o600))
	assert.ErrorIs(t, p.EnsureTFState("/w"), settle.ErrBadRecord)
}

func TestLimitsHoldForAllWorkspacesOfAHandle(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limits settle.Limits
		peak   int64
		took   time.Duration
	}{
		"none":        {settle.Limits{}, 6, time.Second},
		"concurrency": {settle.Limits{Concurrency: 2}, 2, 3 * time.Second},
		"rate":        {settle.Limits{PerSecond: 0.5, Burst: 3}, 3, 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, store, start := newCloud(), newStore(t, memory()), time.Now()
				var started atomic.Int64
				cloud.Intercept(func(context.Context, settletest.Call) error { started.Add(1); return nil })
				cloud.Delay(settletest.Create, time.Second)
				setup := cloud.Setup()
				setup.Limits = c.limits
				for _, name := range strings.Split("abcdef", "") {
					_, err := workspace(t, store, key(name, 1), setup).ApplyAsync(t.Context(), nil)
					require.NoError(t, err)
				}
				synctest.Wait()
				assert.Equal(t, c.peak, started.Load())
				require.NoError(t, store.Close())
				assert.Equal(t, c.took, time.Since(start)) // on the fake clock
				assert.Len(t, cloud.Changes(), 6)
			})
		})
	}
}
