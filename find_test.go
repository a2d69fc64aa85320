package settle_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testprovider"
	"github.com/settle/settle/settletest"
)

func depotSetup(depot *testprovider.Depot) settle.Setup {
	return settle.Setup{Requirement: settle.ProviderRequirement{Source: testprovider.DepotSource}, ProtoV6: depot.Protocol6}
}

func crate(owner string) settle.Resource {
	return settle.Resource{
		Key: owner, Type: testprovider.CrateType, FindBy: []string{`tags["owner"]`},
		Parameters: object{"name": "box", "region": "north", "tags": object{"owner": owner}},
	}
}

func tagged(owner string) testprovider.Crate {
	return testprovider.Crate{Name: "box", Region: "north", Tags: map[string]string{"owner": owner}}
}

func loseCreate(t *testing.T, depot *testprovider.Depot, store *settle.WorkspaceStore, r settle.Resource) {
	depot.LoseNextCreate()
	_, err := store.Reconcile(t.Context(), r, depotSetup(depot))
	require.ErrorContains(t, err, "504")
	require.True(t, settle.Retryable(err))
}

func TestALostCreateIsFoundAmongStrangersThoughTheListingHasNoTags(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		depot, storage := new(testprovider.Depot), memory()
		depot.ListWithoutTags(true)
		depot.Add(tagged("ada"))
		loseCreate(t, depot, newStore(t, storage, engine), crate("ada"))
		depot.Add(tagged("bob"))
		outcome := reconcile(t, newStore(t, storage, engine), crate("ada"), depotSetup(depot), settle.ActionImport)
		assert.Equal(t, "crate-2", outcome.Attributes.ID())
		assert.Len(t, depot.Crates(), 3)
	})
}

func TestALostReplacementIsNotTakenForItsPredecessorAndADestroyFindsItToo(t *testing.T) {
	t.Parallel()
	depot, store, r := new(testprovider.Depot), newStore(t, memory()), crate("ada")
	r.Replace = settle.ReplaceCreateFirst
	reconcile(t, store, r, depotSetup(depot), settle.ActionCreate)
	r.Parameters["name"] = "chest"
	loseCreate(t, depot, store, r)
	assert.Equal(t, "crate-2", reconcile(t, store, r, depotSetup(depot), settle.ActionReplace).Attributes.ID())
	require.Len(t, depot.Crates(), 1)

	r.Parameters["name"] = "trunk"
	loseCreate(t, depot, store, r)
	_, err := store.Destroy(t.Context(), r.Key, depotSetup(depot))
	require.NoError(t, err)
	assert.Empty(t, depot.Crates())
}

func TestALostCreateIsMadeAgainOnlyOnceTheAPIHasHadTimeToShowIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		made bool
		then settle.Action
	}{"it shows late": {true, settle.ActionImport}, "it never shows": {false, settle.ActionCreate}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				depot, storage := new(testprovider.Depot), memory()
				depot.HideNewFor(25 * time.Second)
				loseCreate(t, depot, newStore(t, storage), crate("ada"))
				if !c.made {
					depot.Remove("crate-1")
				}
				for range 3 {
					_, err := newStore(t, storage).Reconcile(t.Context(), crate("ada"), depotSetup(depot))
					require.ErrorContains(t, err, "none is found")
					require.True(t, settle.Retryable(err))
					time.Sleep(10 * time.Second)
				}
				depot.FailListings(errors.New("throttled"))
				_, err := newStore(t, storage).Reconcile(t.Context(), crate("ada"), depotSetup(depot))
				require.ErrorContains(t, err, "throttled")
				depot.FailListings(nil)
				reconcile(t, newStore(t, storage), crate("ada"), depotSetup(depot), c.then)
				assert.Len(t, depot.Crates(), 1)
			})
		})
	}
}

func TestAProvidersOwnDuplicateIsReportedAndSeveralMatchesAreAnError(t *testing.T) {
	t.Parallel()
	depot, store := new(testprovider.Depot), newStore(t, memory())
	assert.Empty(t, reconcile(t, store, crate("alone"), depotSetup(depot), settle.ActionCreate).Warnings)
	depot.RepeatNextCreate()
	warnings := reconcile(t, store, crate("ada"), depotSetup(depot), settle.ActionCreate).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].Detail, `["crate-2"]`)

	depot.RepeatNextCreate()
	loseCreate(t, depot, store, crate("bob"))
	_, err := store.Reconcile(t.Context(), crate("bob"), depotSetup(depot))
	require.ErrorAs(t, err, new(*settle.UnconfirmedCreateError))
	assert.ErrorContains(t, err, `["crate-4" "crate-5"]`)
	depot.Remove("crate-4")
	assert.Equal(t, "crate-5", reconcile(t, store, crate("bob"), depotSetup(depot), settle.ActionImport).Attributes.ID())
}

func TestAFinderServesATypeThatCannotBeListed(t *testing.T) {
	t.Parallel()
	cloud, storage, r := newCloud(), memory(), key("k", 1)
	r.Parameters["label"], r.FindBy = "mine", []string{"label"}
	setup := cloud.Setup()
	setup.Limits.Concurrency = 1
	_, err := newStore(t, storage).Preview(t.Context(), r, setup)
	require.ErrorIs(t, err, settle.ErrInvalid)
	require.Regexp(t, `\S+/\S+( \d\S+)? cannot list cloud_key, so the store needs WithFinder .* or a later release`, err.Error())

	finder := settle.WithFinder("cloud_key", func(ctx context.Context, request settle.FindRequest) (ids []string, _ error) {
		for _, id := range cloud.IDs("cloud_key") {
			found, err := request.Store.Read(ctx, settle.DataSource{Type: request.Type, Parameters: object{"id": id}}, request.Setup)
			if err != nil {
				return nil, err
			} else if found.Get("label").String() == request.By["label"].String() {
				ids = append(ids, id)
			}
		}
		return ids, nil
	})
	require.NoError(t, cloud.Set("cloud_key", "orphan", object{"label": "mine"}))
	cloud.FailNext(settletest.Create, settletest.ErrLostReply)
	_, err = newStore(t, storage, finder).Reconcile(t.Context(), r, setup)
	require.True(t, settle.Retryable(err), "%v", err)

	_, err = newStore(t, storage).Destroy(t.Context(), "k", setup)
	require.ErrorAs(t, err, new(*settle.UnconfirmedCreateError), "a store with no finder cannot look")
	_, err = newStore(t, storage, finder).Destroy(t.Context(), "k", setup)
	require.NoError(t, err)
	assert.Equal(t, []string{"orphan"}, cloud.IDs("cloud_key"))
}

func TestAFindByThatCannotWorkIsRefusedBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	depot, store := new(testprovider.Depot), newStore(t, memory())
	for path, says := range map[string]string{
		`tags["secret"]`: "it is sensitive", `tags["other"]`: "must set it", "tags": "must set it",
		"id": "must set it", "naem": `the nearest is "name"`, `tags[`: "FindBy",
	} {
		r := crate("ada")
		r.FindBy, r.Parameters["tags"] = []string{path}, object{"secret": settle.Sensitive("hunter2")}
		_, reconcileErr := store.Reconcile(t.Context(), r, depotSetup(depot))
		_, validateErr := store.Validate(t.Context(), r, depotSetup(depot))
		for _, err := range []error{reconcileErr, validateErr} {
			assert.ErrorIs(t, err, settle.ErrInvalid, path)
			assert.ErrorContains(t, err, says, path)
		}
	}
	assert.Empty(t, depot.Crates())
}

func TestListDiscoversObjectsThatCanThenBeAdopted(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		depot, store := new(testprovider.Depot), newStore(t, memory(), engine)
		depot.Add(tagged("ada"))
		depot.Add(testprovider.Crate{Name: "elsewhere"})
		listed, err := store.List(t.Context(), settle.Query{Type: testprovider.CrateType, Parameters: object{"region": "north"}}, depotSetup(depot))
		require.NoError(t, err)
		require.Len(t, listed, 1)
		r := crate(text(t, listed[0].Attributes.Get(`tags["owner"]`)))
		r.Identity, r.Adopt = listed[0].Identity, settle.AdoptRequired
		assert.True(t, reconcile(t, store, r, depotSetup(depot), settle.ActionImport).Plan.UpToDate())

		_, err = store.List(t.Context(), settle.Query{Type: testprovider.CrateType, Parameters: object{"regoin": "north"}}, depotSetup(depot))
		assert.ErrorIs(t, err, settle.ErrInvalid)
		_, err = store.List(t.Context(), settle.Query{Type: "cloud_key"}, newCloud().Setup())
		assert.ErrorIs(t, err, settle.ErrInvalid)
	})
}

func TestALostCreateWhoseResourceHasChangedMeanwhileIsFoundAndThenReplaced(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cloud, r := newCloud(), key("k", 1)
		r.Parameters["label"], r.FindBy, r.Replace = "mine", []string{"label"}, settle.ReplaceDestroyFirst
		shownFrom := time.Now().Add(10 * time.Second)
		store := newStore(t, memory(), settle.WithFinder("cloud_key", func(context.Context, settle.FindRequest) ([]string, error) {
			if time.Now().Before(shownFrom) {
				return nil, nil
			}
			return cloud.IDs("cloud_key"), nil
		}))
		cloud.FailNext(settletest.Create, settletest.ErrLostReply)
		for _, size := range []int{1, 2} {
			r.Parameters["size"] = size
			_, err := store.Reconcile(t.Context(), r, cloud.Setup())
			require.True(t, settle.Retryable(err), "%v", err)
		}
		time.Sleep(time.Minute)
		reconcile(t, store, r, cloud.Setup(), settle.ActionReplace)
		assert.Equal(t, []string{"create cloud_key-1", "delete cloud_key-1", "create cloud_key-2"}, changes(cloud))
	})
}

func TestALostObjectThatShowsOnlyAfterItsSuccessorIsBegunIsReported(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		depot, store := new(testprovider.Depot), newStore(t, memory())
		depot.HideNewFor(time.Hour)
		loseCreate(t, depot, store, crate("ada"))
		time.Sleep(time.Minute)
		show := settle.WithGate(func(context.Context, settle.PlanResult) error { depot.HideNewFor(0); return nil })
		warnings := reconcile(t, store, crate("ada"), depotSetup(depot), settle.ActionCreate, show).Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0].Detail, `["crate-1"]`)
	})
}
