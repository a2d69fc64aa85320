package conformance

import (
	"encoding/json"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
)

// everything returns a thing with a value of every shape. Each secret in it
// starts with "hush".
func (f *fixture) everything() settle.Resource {
	if f.family == sdk {
		return f.thing(object{
			"size": "3", "ratio": 0.25, "enabled": true, "region": "EU", "zone": settle.Sensitive(nil), "password": "hush-password", "token_wo": "hush-token",
			"tags": object{"cost centre": "${x}", "marked": settle.Sensitive("hush-tag")}, "ports": list{443, 80}, "members": list{"b", "a", "b"},
			"routes":  list{object{"via": "gateway", "metric": 1}},
			"network": object{"cidr": "10.0.0.0/8"},
			"rule":    list{object{"port": 1, "secret": "hush-rule", "target": list{object{"host": "h"}}}, object{"port": 2}},
			"mount":   list{object{"path": "/a", "key": "hush-mount"}, object{"path": "/b", "options": object{"ro": true}}},
		})
	}
	return f.thing(object{
		"size": "3", "quota": json.Number("9007199254740993.5"), "enabled": true, "password": "hush-password", "token_wo": "hush-token",
		"tags": object{"cost centre": "${x}", "marked": settle.Sensitive("hush-tag")}, "ports": list{443, 80}, "members": list{"b", "a", "b"},
		"shape": object{"label": "l", "width": nil}, "shapes": list{object{"label": "m", "width": 2}},
		"payload":  object{"mixed": list{1, "two", object{"three": true}}, "none": nil},
		"owner":    object{"email": "o@example.com", "key": "hush-owner"},
		"login":    object{"user": "hush-login"},
		"policy":   object{"mode": "strict"},
		"backends": list{object{"host": "h", "token": "hush-backend"}, object{"host": "i", "weight": 5}, settle.Sensitive(object{"host": "hush-host"})},
		"grants":   list{object{"role": "r", "token": "hush-grant"}, object{"role": "w", "scope": "all"}},
		"disks":    object{"${boot}": object{"size": 1, "key_wo": "hush-disk"}},
		"rule":     list{object{"port": 1, "secret": "hush-rule", "target": list{object{"host": "h"}}}, object{"port": 2}},
		"mount":    list{object{"path": "/a", "option": object{"flag": "ro"}}, object{"path": "/b", "mode": "rw"}},
		"network":  object{"cidr": "10.0.0.0/8"},
		"listener": object{"${web}": object{"port": 80, "secret": "hush-listener"}, "idle": object{}},
		"limits":   object{"cpu": 2},
		"extra":    list{object{"value": "text"}, object{"value": list{1, 2}}},
	})
}

func TestEveryShapeOfValueSettlesAndSecretsStayHidden(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.everything()
		created := f.must(settle.ActionCreate, r)
		want := map[string]string{
			"size": "3", `tags["cost centre"]`: "${x}", "members": `["a","b"]`, "ports": "[443,80]",
			"rule[0].target[0].host": "h", "rule[1].port": "2", "rule[0].secret": "(sensitive settle.Value)",
		}
		if f.family == framework {
			want["quota"], want["payload"] = "9007199254740993.5", `{"mixed":[1,"two",{"three":true}],"none":null}`
			want["backends[0].weight"], want["backends[1].weight"], want[`disks["${boot}"].size`] = "1", "5", "1"
			want[`listener["${web}"].port`], want["limits.cpu"], want["extra[1].value"] = "80", "2", "[1,2]"
		}
		for path, text := range want {
			assert.Equal(t, text, created.Attributes.Get(path).String(), path)
		}
		assert.Equal(t, "hush-rule", created.Attributes.Secrets()["rule[0].secret"])
		f.quiet(r)

		r.Parameters["rule"].(list)[0].(object)["secret"] = "hush-rotated"
		updated := f.must(settle.ActionUpdate, r)
		assert.Contains(t, updated.Plan.Changes, settle.Change{Path: "rule[0].secret", Before: "(sensitive)", After: "(sensitive)"})
		assert.NotContains(t, show(list{created, updated, updated.Attributes.Public()}), "hush")
	})
}

func TestTheExportedDirectoryPlansCleanOnBothCLIs(t *testing.T) {
	t.Parallel()
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, native, "shared", family)
			r := f.everything()
			r.CreateParameters = object{"note": "at first", "tags": object{"born": "${then}"}}
			f.must(settle.ActionCreate, r)
			for _, name := range clis {
				f.plansClean(name, r)
			}

			f.damage("a-1", "note", "later")
			for _, name := range []string{"password", "members", "limits", "listener", "grants"} {
				delete(r.Parameters, name)
			}
			r.Replace = settle.ReplaceCreateFirst
			f.must(settle.ActionUpdate, r)
			for _, name := range clis {
				f.plansClean(name, r)
			}
			main, err := fs.ReadFile(os.DirFS(f.storage.Path(key)), "main.tf.json")
			require.NoError(t, err)
			assert.NotContains(t, string(main), "hush")
		})
	}
}

func TestAWriteOnlyValueReachesTheProviderAndNoFile(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		f.must(settle.ActionCreate, f.thing(object{"token_wo": "hush-first"}))
		f.must(settle.ActionNone, f.thing(object{"token_wo": "hush-second"}))
		f.must(settle.ActionUpdate, f.thing(object{"token_wo": "hush-third", "size": 1}))

		// SDK v2 overlooks a change of timeouts alone, unless it is proposed a write-only value.
		f.must(settle.ActionUpdate, f.thing(object{"token_wo": "hush-fourth", "size": 1, "timeouts": object{"delete": "1h"}}))

		var tokens []string
		for _, call := range f.calls() {
			tokens = append(tokens, call.Token)
		}
		assert.Equal(t, []string{"hush-first", "hush-third", "hush-fourth"}, tokens)
		dir := os.DirFS(f.storage.Path(key))
		names, err := fs.Glob(dir, "*")
		require.NoError(t, err)
		require.Contains(t, names, "terraform.tfstate")
		for _, name := range names {
			content, err := fs.ReadFile(dir, name)
			require.NoError(t, err)
			assert.NotContains(t, string(content), "hush", name)
		}
	})
}

func TestIgnoredAndCreateOnlyValuesAreLeftAloneUntilAReplacement(t *testing.T) {
	conforms(t, func(t *testing.T, f *fixture) {
		r := f.thing(object{"tags": object{"team": "ours", "env": "test"}, "rule": object{"port": 1}})
		r.CreateParameters = object{"note": "at first"}
		r.IgnoreChanges = []string{`tags["team"]`, `tags["theirs"]`, "rule[0].port"}
		f.must(settle.ActionCreate, r)
		assert.Equal(t, "at first", f.object("a-1")["note"])

		f.damage("a-1", "note", "later")
		f.damage("a-1", "tags", object{"team": "other", "theirs": "kept", "env": "broken"})
		r.Parameters["rule"] = object{"port": 2}
		repaired := f.must(settle.ActionUpdate, r).Attributes
		assert.Equal(t, `{"env":"test","team":"other","theirs":"kept"}`, repaired.Get("tags").String())
		assert.Equal(t, "later", repaired.Get("note").String())
		assert.Equal(t, "1", repaired.Get("rule[0].port").String())

		r.Parameters["zone"], r.Replace = "elsewhere", settle.ReplaceDestroyFirst
		all := r
		all.IgnoreChanges = []string{"*"}
		f.must(settle.ActionNone, all)

		replaced := f.must(settle.ActionReplace, r).Attributes
		assert.Equal(t, `{"env":"test","team":"ours"}`, replaced.Get("tags").String())
		assert.Equal(t, "at first", replaced.Get("note").String())
		assert.Equal(t, "2", replaced.Get("rule[0].port").String())
	})
}

func TestANullUnderANewKeyIsAChangeThatThePlanShows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, native, "linked", framework)
	f.must(settle.ActionCreate, f.thing(object{"tags": object{}}))
	plan := f.must(settle.ActionUpdate, f.thing(object{"tags": object{"a": nil}})).Plan
	assert.Contains(t, plan.Changes, settle.Change{Path: "tags", Before: object{}, After: object{"a": nil}})
}

func TestWhatTheCLIsCannotIgnoreAloneIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, native, "linked", framework)
	for path, whole := range map[string]string{"mount[0].mode": "mount", `payload.labels["example.com/team"]`: "payload.labels"} {
		r := f.thing(nil)
		r.IgnoreChanges = []string{path}
		_, err := f.reconcile(r)
		assert.ErrorIs(t, err, settle.ErrInvalid)
		assert.ErrorContains(t, err, whole+": it can be ignored only as a whole")
	}
}
