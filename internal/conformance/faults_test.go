package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testprovider"
)

func TestACreateThatFailsHalfwayLeavesATaintedObject(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.thing(nil)
		assert.ErrorContains(t, f.failing(testprovider.FailHalfway, r), string(testprovider.FailHalfway))
		assert.Equal(t, "tainted", f.only()["status"])

		_, err := f.reconcile(r)
		var refusal *settle.ReplacementError
		require.ErrorAs(t, err, &refusal)
		assert.True(t, refusal.Plan.Tainted)

		r.Replace = settle.ReplaceDestroyFirst
		f.must(settle.ActionReplace, r)
		assert.NotContains(t, f.only(), "status")
		assert.Equal(t, []string{"create a-1", "delete a-1", "create a-1"}, f.effects())
	})
}

func TestAFailedCallKeepsWhatIsKnown(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.must(settle.ActionCreate, f.thing(nil))

		before, r := f.record(), f.thing(object{"note": "new"})
		assert.ErrorContains(t, f.failing(testprovider.RefuseRead, r), string(testprovider.RefuseRead))
		assert.Equal(t, before, f.record())

		assert.ErrorContains(t, f.failing(testprovider.FailHalfway, r), string(testprovider.FailHalfway))
		assert.Equal(t, "new", f.only()["attributes"].(object)["note"])
		assert.NotContains(t, f.only(), "status")

		require.NoError(t, f.cloud.SetFault(testprovider.RefuseDelete))
		_, err := f.store.Destroy(t.Context(), key, f.setup)
		assert.ErrorContains(t, err, string(testprovider.RefuseDelete))
		assert.Len(t, f.instances(), 1)
	})
}

func TestAnInconsistentResultIsKeptAndOnlySDKv2IsForgiven(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		require.NoError(t, f.cloud.SetFault(testprovider.Inconsistent))
		_, err := f.reconcile(f.thing(nil))

		assert.Equal(t, string(testprovider.Inconsistent), f.only()["attributes"].(object)["note"])
		if f.family == sdk {
			assert.NoError(t, err)
			assert.NotContains(t, f.only(), "status")
			return
		}
		assert.ErrorContains(t, err, "inconsistent")
		assert.ErrorContains(t, err, "note")
		assert.Equal(t, "tainted", f.only()["status"])
	})
}

func TestWrongParametersAreNamedAndChangeNothing(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		for want, parameters := range map[string]object{
			`sise: no such attribute or block; the nearest is "size"`: {"sise": 1},
			`rule[0].prot: no such attribute or block`:                {"rule": object{"port": 1, "prot": 2}},
			"rule[1].port: a value is required":                       {"rule": list{object{"port": 1}, object{}}},
			"size: wrong type":                                        {"size": "big"},
			"expected size to be at least (0)":                        {"size": -1},
			"etag":                                                    {"etag": "computed"},
		} {
			_, err := f.reconcile(f.thing(parameters))
			assert.ErrorIs(t, err, settle.ErrInvalid, want)
			assert.ErrorContains(t, err, want)

			_, err = f.store.Validate(t.Context(), f.thing(parameters), f.setup)
			assert.ErrorIs(t, err, settle.ErrInvalid, want)
		}
		assert.Zero(t, f.record())
		assert.Empty(t, f.calls())
	})
}

func TestAWarningIsReportedOnceAndFailsNothing(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		warnings := f.must(settle.ActionCreate, f.thing(object{"legacy": "x"})).Warnings
		require.Len(t, warnings, 1)
		assert.Equal(t, "legacy is going away", warnings[0].Detail)
	})
}
