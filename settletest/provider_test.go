package settletest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
	"github.com/settle/settle/settletest"
)

func TestMisspellingsPanic(t *testing.T) {
	size := []string{"size"}
	for says, types := range map[string][]settletest.Type{
		`"": it has no Name`:                                              {{}},
		`"a_b" is declared twice`:                                         {{Name: "a_b"}, {Name: "a_b"}},
		`"a_b": it already has the attribute "id"`:                        {{Name: "a_b", Computed: []string{"id"}}},
		`"a_b": "size" is in Sensitive, but not in Arguments or Computed`: {{Name: "a_b", Sensitive: size}},
		`"a_b": "size" is in ForceNew or IDFrom, but not in Arguments`:    {{Name: "a_b", Computed: size, ForceNew: size}},
		`"a_b": "name" is in ForceNew or IDFrom, but not in Arguments`:    {{Name: "a_b", IDFrom: "name"}},
	} {
		assert.PanicsWithValue(t, "settletest: type "+says, func() { settletest.NewProvider(types...) })
	}

	p := settletest.NewProvider(settletest.Type{Name: "a_b"})
	for _, call := range []func(){
		func() { p.IDs("a_c") },
		func() { p.Object("a_c", "x") },
		func() { p.Remove("a_c", "x") },
		func() { _ = p.Set("a_c", "x", nil) },
	} {
		assert.PanicsWithValue(t, `settletest: there is no type "a_c", only ["a_b"]`, call)
	}
}

// The CLIs check a provider's replies against the protocol's rules, and would
// find a call that the server lacks.
func TestBothCLIsAcceptTheProvider(t *testing.T) {
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		t.Parallel()
		p := settletest.NewProvider(settletest.Type{Name: "cloud_disk", Arguments: []string{"size"}, Computed: []string{"serial"}})
		store, err := settle.NewWorkspaceStore(settle.Dir(t.TempDir()), settle.WithEngine(settle.EngineCLI), settle.WithCLIPath(cli))
		require.NoError(t, err)
		defer store.Close()

		for _, size := range []int{1, 2} {
			_, err := store.Reconcile(t.Context(), settle.Resource{Key: "k", Type: "cloud_disk", Parameters: map[string]any{"size": size}}, p.Setup())
			require.NoError(t, err)
		}
		_, err = store.Destroy(t.Context(), "k", p.Setup())
		require.NoError(t, err)

		var ops []settletest.Op
		for _, call := range p.Changes() {
			ops = append(ops, call.Op)
		}
		assert.Equal(t, []settletest.Op{settletest.Create, settletest.Update, settletest.Delete}, ops)
	})
}
