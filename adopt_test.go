package settle_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
)

const userState = `{"version": 4, "serial": 7, "lineage": "l", "resources": [
	{"mode": "data", "type": "cloud_user", "name": "all", "provider": "provider[\"settle.test/settle/memory\"]", "instances": [{"attributes": {}}]},
	{"mode": "managed", "module": "module.team[\"a.b\"].module.users[0]", "type": "cloud_user", "name": "all",
	 "provider": "module.team.provider[\"settle.test/settle/memory\"].eu", "instances": [
		{"index_key": "ada", "attributes": {"id": "ada"}, "sensitive_attributes": [[{"type": "get_attr", "value": "role"}]]},
		{"index_key": "gone", "attributes": {"id": "gone"}},
		{"index_key": "tainted", "status": "tainted", "attributes": {"id": "tainted"}},
		{"index_key": "deposed", "deposed": "00000001", "attributes": {"id": "deposed"}}]}]}`

const userAddress = `module.team["a.b"].module.users[0].cloud_user.all`

func TestAnObjectIsAdoptedFromAStateIfNothingWouldChange(t *testing.T) {
	t.Parallel()
	cloud, storage := newCloud(), memory()
	store := newStore(t, storage)
	require.NoError(t, cloud.Set("cloud_user", "ada", object{"name": "ada", "role": "reader"}))
	state, err := settle.ParseState([]byte(userState))
	require.NoError(t, err)
	adopt := func(index string, r settle.Resource) (_ settle.Outcome, err error) {
		if r.From, err = state.Instance(fmt.Sprintf("%s[%q]", userAddress, index)); err != nil {
			return settle.Outcome{}, err
		}
		return store.Reconcile(t.Context(), r, cloud.Setup())
	}

	for index, want := range map[string]string{
		"adda": `the nearest is "module.team[\"a.b\"].module.users[0].cloud_user.all[\"ada\"]"`,
		"gone": "is not found by the provider", "tainted": "tainted or half replaced", "deposed": "tainted or half replaced",
	} {
		_, err = adopt(index, user("ada", "reader"))
		assert.ErrorContains(t, err, want)
	}
	_, err = adopt("ada", key("ada", 1))
	assert.ErrorContains(t, err, "has the type cloud_user")
	_, err = adopt("ada", user("ada", "writer"))
	assert.ErrorContains(t, errorAs[*settle.AdoptionError](t, err), "it would be changed at role")
	requireNoRecords(t, storage)

	outcome, err := adopt("ada", user("ada", "reader"))
	require.NoError(t, err)
	assert.Equal(t, settle.ActionImport, outcome.Action)
	assert.Empty(t, cloud.Changes())
	for range 2 {
		outcome, err = adopt("ada", user("ada", "writer"))
		require.NoError(t, err, "once it is ours, it changes like any other")
		assert.True(t, outcome.Attributes.Get("role").IsSensitive(), "the state's mark is kept")
	}
}

func TestAnAdoptionThatAllowsAnUpdateMakesItAndReplacesNothing(t *testing.T) {
	t.Parallel()
	cloud, storage := newCloud(), memory()
	store := newStore(t, storage)
	require.NoError(t, cloud.Set("cloud_user", "ada", object{"name": "ada", "role": "reader"}))
	r := user("ada", "writer")
	r.From = instanceOf(t, userState, userAddress+`["ada"]`).AllowUpdate()

	r.Parameters["zone"], r.Replace = "elsewhere", settle.ReplaceDestroyFirst
	_, err := store.Reconcile(t.Context(), r, cloud.Setup())
	assert.ErrorContains(t, errorAs[*settle.AdoptionError](t, err), "would be replaced for zone")
	delete(r.Parameters, "zone")
	_, err = store.Reconcile(t.Context(), r, cloud.Setup(), settle.WithGate(func(context.Context, settle.PlanResult) error { return errors.New("no") }))
	assert.ErrorIs(t, err, settle.ErrRefused)
	requireNoRecords(t, storage)

	assert.Equal(t, settle.ActionUpdate, reconcile(t, store, r, cloud.Setup(), settle.ActionImport).Plan.Action)
	reconcile(t, store, r, cloud.Setup(), settle.ActionNone)
	assert.Equal(t, []string{"update ada"}, changes(cloud))
}

func instanceOf(t *testing.T, saved, address string) *settle.Instance {
	t.Helper()
	state, err := settle.ParseState([]byte(saved))
	require.NoError(t, err)
	instance, err := state.Instance(address)
	require.NoError(t, err)
	return instance
}

// stateOfOne has one object, TYPE.a.
func stateOfOne(resourceType, provider, instance string) string {
	return fmt.Sprintf(`{"version": 4, "resources": [{"mode": "managed", "type": %q, "name": "a", "provider": %q, "instances": [%s]}]}`, resourceType, provider, instance)
}

// The release 3.4.2 of the provider stored "" for an override_special that was not set.
func TestAnUpdateThatChangesNothingRealDoesNotStopAnAdoption(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		store, _ := realStore(t, engine)
		r := settle.Resource{Key: "a", Type: "random_string", Parameters: object{"length": 4, "special": false}}
		r.From = instanceOf(t, stateOfOne(r.Type, "provider.random", `{"schema_version": 2, "attributes": {
			"id": "wxyz", "result": "wxyz", "length": 4, "special": false, "override_special": "", "keepers": null,
			"lower": true, "upper": true, "number": true, "numeric": true, "min_lower": 0, "min_upper": 0, "min_numeric": 0, "min_special": 0}}`), "random_string.a")
		adopted := reconcile(t, store, r, realSetup("random"), settle.ActionImport)
		assert.Equal(t, []settle.Change{{Path: "override_special", Before: ""}}, adopted.Plan.Changes)
		assert.Equal(t, "wxyz", text(t, reconcile(t, store, r, realSetup("random"), settle.ActionNone).Attributes.Get("result")))
	})
}

func TestAnObjectOfAnotherProviderIsNotAdopted(t *testing.T) {
	t.Parallel()
	cloud := newCloud()
	for _, provider := range []string{"provider.other", `provider["settle.test/other/memory"]`} {
		r := user("ada", "reader")
		r.From = instanceOf(t, stateOfOne(r.Type, provider, `{"attributes": {"id": "ada"}}`), "cloud_user.a")
		_, err := newStore(t, memory()).Reconcile(t.Context(), r, cloud.Setup())
		assert.ErrorIs(t, err, settle.ErrInvalid)
		assert.ErrorContains(t, err, "state replace-provider")
	}
}

func TestAStateIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(userState)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + userState, strings.ReplaceAll(userState, "\n", "\r\n"), utf16} {
		state, err := settle.ParseState([]byte(saved))
		require.NoError(t, err)
		assert.Len(t, state.Addresses(), 4)
	}
	for saved, want := range map[string]string{
		"": "empty", userState[:200]: "truncated", `{"version": 3}`: "older than 4", `{"version": "4"}`: "a whole number", `{"encrypted_data": "x"}`: "encrypted",
		`{"format_version": "1.0", "values": {}}`: "`show -json`, not a state file", `{"values": {}}`: "not a state file",
		`{"version": 3, "backend": {"type": "s3"}}`: "the state is in that backend: use the output of `terraform state pull`",
	} {
		_, err := settle.ParseState([]byte(saved))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseState(f *testing.F) {
	f.Add([]byte(userState))
	f.Add([]byte(stateOfOne("cloud_user", "provider.memory", `{"index_key": "${", "attributes_flat": {"a.#": "1", "a.0.b.%": "1", "a.0.b.c": "d"}}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := settle.ParseState(data)
		if err != nil {
			require.ErrorIs(t, err, settle.ErrInvalid)
			return
		}
		for _, address := range state.Addresses() {
			if instance, err := state.Instance(address); err == nil {
				require.Equal(t, strings.TrimSpace(address), instance.String())
			}
		}
	})
}

// FuzzStoredRecords hands a store whatever a disk may hold. It may refuse, but
// must not panic, and must not create an object over a record that it refuses.
func FuzzStoredRecords(f *testing.F) {
	for _, name := range []string{"ada", "half-replaced"} {
		stored := files(f, filepath.Join("testdata/format-1", name))
		f.Add([]byte(stored["terraform.tfstate"]), []byte(stored["settle.json"]))
	}
	f.Fuzz(func(t *testing.T, state, metadata []byte) {
		cloud, storage := newCloud(), memory()
		_, err := storage.Save(t.Context(), "ada", settle.Record{State: state, Metadata: metadata})
		require.NoError(t, err)
		if _, err := newStore(t, storage).Reconcile(t.Context(), user("ada", "reader"), cloud.Setup()); err != nil {
			require.NotContains(t, err.Error(), "panic: runtime error")
			if errors.Is(err, settle.ErrBadRecord) {
				require.Empty(t, cloud.Changes())
			}
		}
	})
}

// BenchmarkAdopt500 takes every instance out of one state that terraform wrote.
func BenchmarkAdopt500(b *testing.B) {
	cli, module := testbed.Tool(b, "terraform"), b.TempDir()
	main := "resource \"random_string\" \"all\" {\n  count  = 500\n  length = 12\n}\n"
	require.NoError(b, os.WriteFile(filepath.Join(module, "main.tf"), []byte(main), 0o600))
	mustRunCLI(b, cli, module, "init")
	mustRunCLI(b, cli, module, "apply", "-auto-approve")
	source := []byte(files(b, module)["terraform.tfstate"])
	for b.Loop() {
		store, _ := realStore(b)
		state, err := settle.ParseState(source)
		require.NoError(b, err)
		require.Len(b, state.Addresses(), 500)
		for _, address := range state.Addresses() {
			r := settle.Resource{Key: address, Type: "random_string", Parameters: object{"length": 12}}
			r.From, err = state.Instance(address)
			require.NoError(b, err)
			reconcile(b, store, r, realSetup("random"), settle.ActionImport)
		}
		require.NoError(b, store.Close())
	}
}
