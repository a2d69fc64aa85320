package native

import (
	"errors"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/engine"
	"github.com/settle/settle/internal/plugin"
	"github.com/settle/settle/internal/tfstate"
)

func TestWhatIsStoredAfterAnApply(t *testing.T) {
	const (
		old = `{"id": "i", "name": "old"}`
		now = `{"id": "i", "name": "new"}`
		two = `{"mount": [{"port": 1, "uid": "?"}, {"port": 2, "uid": "?"}]}`
	)
	for name, c := range map[string]struct {
		prior, planned, reply string
		fails, legacy         bool

		want, err            string
		tainted, unconfirmed bool
	}{
		"a create":                   {prior: `null`, planned: `{"id": "?", "name": "new"}`, reply: now, want: now},
		"a create that made nothing": {prior: `null`, planned: now, reply: `null`, fails: true, want: `null`, err: "boom"},
		"a partial create":           {prior: `null`, planned: now, reply: `{"id": "i", "name": "?"}`, fails: true, want: `{"id": "i"}`, err: "boom", tainted: true},
		"a failed update":            {prior: old, planned: now, reply: `null`, fails: true, want: old, err: "boom"},
		"a partial update":           {prior: old, planned: now, reply: now, fails: true, want: now, err: "boom"},
		"a destroy":                  {prior: old, planned: `null`, reply: `null`, want: `null`},
		"a failed destroy":           {prior: old, planned: `null`, reply: `null`, fails: true, want: old, err: "boom"},
		"a destroy that left it":     {prior: old, planned: `null`, reply: now, legacy: true, want: now, err: "remains after its destroy"},
		"success with no object":     {prior: old, planned: now, reply: `null`, want: old, err: "returned no object", unconfirmed: true},
		"an unknown left":            {prior: `null`, planned: `{"id": "?"}`, reply: `{"id": "?"}`, legacy: true, want: `{}`, err: "id: still unknown", tainted: true},
		"another value":              {prior: old, planned: now, reply: old, want: old, err: "name: not the value that was planned"},
		"another value from SDK v2":  {prior: old, planned: now, reply: old, legacy: true, want: old},
		"another key":                {prior: old, planned: `{"tags": {"a": "?"}}`, reply: `{"tags": {"b": "1"}}`, want: `{"tags": {"b": "1"}}`, err: "tags.a: not the value"},
		"a write-only value":         {prior: old, planned: now, reply: `{"id": "i", "name": "new", "token": "t"}`, legacy: true, want: now},
		"a set that shrinks":         {prior: old, planned: `{"mount": [{"port": "?"}, {"port": 1}]}`, reply: `{"mount": [{"port": 1}]}`, want: `{"mount": [{"port": 1}]}`},
		"a set that loses one":       {prior: old, planned: two, reply: `{"mount": [{"port": 1}]}`, want: `{"mount": [{"port": 1}]}`, err: "mount: not the value"},
		"a set that grows":           {prior: old, planned: `{"mount": [{"port": "?"}]}`, reply: `{"mount": [{"port": 1}, {"port": 2}]}`, want: `{"mount": [{"port": 1}, {"port": 2}]}`, err: "mount: not the value"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{apply: tfprotov6.ApplyResourceChangeResponse{NewState: wire(t, c.reply), UnsafeToUseLegacyTypeSystem: c.legacy}}
			if c.fails {
				s.apply.Diagnostics = []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: "boom"}}
			}
			apply, err := s.engine(t).effect(stored(t, c.prior), wire(t, c.prior).MsgPack, value(t, `{}`), value(t, c.planned), plugin.Reply{})
			require.NoError(t, err)

			got, err := apply(t.Context())
			if c.err == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.err)
			}
			assert.Equal(t, c.unconfirmed, errors.Is(err, engine.ErrUnconfirmed))
			want := stored(t, c.want)
			if c.tainted {
				want.Status = tfstate.Tainted
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestPrivateDataIsAlwaysTheLatestReplysEvenIfEmpty(t *testing.T) {
	s := &script{
		plan:  tfprotov6.PlanResourceChangeResponse{PlannedState: wire(t, `{"name": "b"}`), PlannedPrivate: []byte("planned")},
		apply: tfprotov6.ApplyResourceChangeResponse{NewState: wire(t, `{"name": "b"}`)},
	}
	prior := stored(t, `{"name": "a"}`).With(func(o *tfstate.Object) { o.Private = []byte("stored") })
	plan, err := s.engine(t).Plan(t.Context(), prior, desired(t, `{"name": "b"}`), false)
	require.NoError(t, err)
	got, err := plan.Apply(t.Context())
	require.NoError(t, err)

	assert.Equal(t, "stored", string(s.plans[0].PriorPrivate))
	assert.Equal(t, "planned", string(s.applies[0].PlannedPrivate))
	assert.Empty(t, got.Private)
}
