package conformance

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testprovider"
)

func TestAnObjectIsCreatedChangedRepairedAndDestroyed(t *testing.T) {
	everyHost := func(cli, host, family int) bool { return family == (cli+host)%len(families) }
	conformsWhere(t, func(t *testing.T, f *fixture) {
		r := f.thing(object{"size": 1, "tags": object{"${k}": "%{v}"}})
		created := f.must(settle.ActionCreate, r)
		assert.Equal(t, "a-1", created.Attributes.ID())
		assert.Contains(t, created.Plan.Changes, settle.Change{Path: "id", After: "(known after apply)"})
		assert.Equal(t, object{"${k}": "%{v}"}, f.object("a-1")["tags"])
		f.quiet(r)

		// One step both repairs a change from outside and makes ours.
		f.damage("a-1", "note", "scribbled")
		r.Parameters["size"] = 2
		changes := f.must(settle.ActionUpdate, r).Plan.Changes
		assert.Equal(t, []settle.Change{
			{Path: "note", Before: "scribbled", After: "none"},
			{Path: "size", Before: json.Number("1"), After: json.Number("2")},
		}, slices.DeleteFunc(changes, func(c settle.Change) bool { return c.After == "(known after apply)" }))
		assert.Equal(t, "none", f.object("a-1")["note"])

		f.destroy()
		assert.Empty(t, f.ids())
		assert.Equal(t, []string{"create a-1", "update a-1", "delete a-1"}, f.effects())
	}, everyHost)
}

func TestAnObjectThatVanishedIsCreatedAgain(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.thing(nil)
		f.must(settle.ActionCreate, r)
		require.NoError(t, f.cloud.Delete("a-1"))

		refreshed, err := f.workspace(r).Refresh(t.Context())
		require.NoError(t, err)
		assert.False(t, refreshed.Exists)
		assert.Empty(t, f.instances())
		f.must(settle.ActionCreate, r)
		assert.Equal(t, []string{"a-1"}, f.ids())
	})
}

func TestPlanUsesTheLastReadAndChangesNothing(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.must(settle.ActionCreate, f.thing(object{"note": "ours"}))
		f.damage("a-1", "note", "theirs")
		w := f.workspace(f.thing(object{"note": "ours"}))

		plan, err := w.Plan(t.Context())
		require.NoError(t, err)
		assert.True(t, plan.UpToDate())

		refreshed, err := w.Refresh(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "theirs", refreshed.Attributes.Get("note").String())
		plan, err = w.Plan(t.Context())
		require.NoError(t, err)
		assert.Contains(t, plan.Changes, settle.Change{Path: "note", Before: "theirs", After: "ours"})
		assert.Equal(t, []string{"create a-1"}, f.effects())
	})
}

func TestAReplacementFollowsItsPolicy(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.must(settle.ActionCreate, f.thing(object{"zone": "x"}))

		r := f.thing(object{"zone": "y"})
		_, err := f.reconcile(r)
		var refusal *settle.ReplacementError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, []string{"zone"}, refusal.Plan.ReplacePaths)

		r.Replace = settle.ReplaceDestroyFirst
		plan := f.must(settle.ActionReplace, r).Plan
		assert.Contains(t, plan.Changes, settle.Change{Path: "zone", Before: "x", After: "y", ForcesReplacement: true})

		r.Replace, r.Rotation = settle.ReplaceCreateFirst, "1"
		assert.Equal(t, "a-2", f.must(settle.ActionReplace, r).Attributes.ID())
		assert.NotContains(t, f.only(), "deposed")
		assert.Equal(t, []string{"create a-1", "delete a-1", "create a-1", "create a-2", "delete a-1"}, f.effects())
	})
}

func TestTheOldObjectOfACreateFirstReplacementIsNeverForgotten(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.must(settle.ActionCreate, f.thing(nil))
		r := f.thing(object{"zone": "y"})
		r.Replace = settle.ReplaceCreateFirst

		assert.ErrorContains(t, f.failing(testprovider.RefuseCreate, r), string(testprovider.RefuseCreate))
		assert.NotContains(t, f.only(), "deposed")

		assert.ErrorContains(t, f.failing(testprovider.RefuseDelete, r), string(testprovider.RefuseDelete))
		require.Len(t, f.instances(), 2)
		assert.Regexp(t, `^[0-9a-f]{8}$`, f.instances()[1]["deposed"])

		assert.Equal(t, 1, f.must(settle.ActionReplace, r).Plan.Leftovers)
		assert.Equal(t, []string{"a-2"}, f.ids())
		assert.NotContains(t, f.only(), "deposed")
	})
}

func TestAnObjectIsImportedByIDOrIdentity(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.thing(object{"size": 3})
		f.must(settle.ActionCreate, r)
		require.NoError(t, f.store.Orphan(t.Context(), key))

		for _, by := range []settle.Resource{{ID: "a-9"}, {Identity: object{"id": "a-9"}}, {Identity: object{"id": "a-1"}}} {
			by.Type = r.Type
			result, err := f.workspace(by).Import(t.Context())
			require.NoError(t, err)
			assert.Equal(t, by.Identity["id"] == "a-1", result.Exists)
		}
		assert.Equal(t, object{"id": "a-1"}, f.only()["identity"])
		require.NoError(t, f.store.Orphan(t.Context(), key))

		r.ID, r.Adopt = "a-1", settle.AdoptRequired
		adopted := f.must(settle.ActionImport, r)
		assert.Equal(t, settle.ActionNone, adopted.Plan.Action, "%s", adopted.Plan)
		assert.Equal(t, "3", adopted.Attributes.Get("size").String())
		assert.Equal(t, []string{"create a-1"}, f.effects())
	})
}

func TestTimeoutsAndPrivateDataReachTheProvider(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.thing(nil)
		r.Timeouts = settle.Timeouts{Create: 11 * time.Minute, Update: 12 * time.Minute, Delete: 13 * time.Minute, Read: 14 * time.Minute}
		f.must(settle.ActionCreate, r)
		r.Parameters["size"] = 1
		f.must(settle.ActionUpdate, r)
		f.site = f.on(f.engine) // the rest must come from the record
		f.destroy()

		want := []testprovider.Call{
			{Verb: "create", ID: "a-1", Timeout: 11 * time.Minute},
			{Verb: "update", ID: "a-1", Timeout: 12 * time.Minute},
			{Verb: "delete", ID: "a-1", Timeout: 13 * time.Minute},
		}
		if f.family == framework {
			want[1].Private, want[2].Private = "1", "2"
		}
		assert.Equal(t, want, f.calls())
	})
}

func TestAnOlderStateAndIdentityAreUpgraded(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.release(testprovider.Old)
		old := settle.Resource{Type: f.family + "_volume", Parameters: object{"name": "v", "size": "10GB"}}
		f.must(settle.ActionCreate, old)
		if f.engine != tofu {
			assert.Equal(t, object{"key": "v-1"}, f.only()["identity"])
		}
		state := f.record().State

		f.release(testprovider.Current)
		r := settle.Resource{Type: old.Type, Parameters: object{"name": "v", "gigabytes": 10}}
		assert.Equal(t, "10", f.must(settle.ActionNone, r).Attributes.Get("gigabytes").String())
		assert.Equal(t, string(state), string(f.record().State), "the old release can no longer read the state")

		r.Parameters["gigabytes"] = 20
		assert.Equal(t, []string{"gigabytes"}, changedPaths(f.must(settle.ActionUpdate, r).Plan))
		assert.Equal(t, json.Number("1"), f.only()["schema_version"])
		if f.engine != tofu {
			assert.Equal(t, object{"id": "v-1"}, f.only()["identity"])
			assert.Equal(t, json.Number("1"), f.only()["identity_schema_version"])
		}

		f.release(testprovider.Old)
		_, err := f.reconcile(old)
		assert.ErrorIs(t, err, settle.ErrBadRecord)
		assert.Equal(t, []string{"create v-1", "update v-1"}, f.effects())
	})
}

func TestADataSourceIsRead(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.cloud.Put("a-1", testprovider.Object{"name": "a", "password": "hunter22"}))
		source := settle.DataSource{Type: f.family + "_lookup", Parameters: object{"thing": "a-1"}}

		found, err := f.store.Read(t.Context(), source, f.setup)
		require.NoError(t, err)
		assert.Equal(t, "a", found.Public()["name"])
		assert.Equal(t, map[string]string{"password": "hunter22"}, found.Secrets())

		source.Parameters["thing"] = "a-2"
		_, err = f.store.Read(t.Context(), source, f.setup)
		assert.ErrorContains(t, err, `there is no thing "a-2"`)
		assert.True(t, settle.Retryable(err))
	})
}
