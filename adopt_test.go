package settle_test

import (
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

func TestAnObjectIsAdoptedFromAStateOnlyIfNothingWouldChange(t *testing.T) {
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
	assert.ErrorContains(t, err, "is a cloud_user")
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
		"": "empty", userState[:200]: "truncated", `{"version": 3}`: "older than 4", `{"encrypted_data": "x"}`: "encrypted",
		`{"format_version": "1.0", "values": {}}`: "not a state file",
	} {
		_, err := settle.ParseState([]byte(saved))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseState(f *testing.F) {
	f.Add([]byte(userState))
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
