package settle_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
)

// person runs both CLIs in a workspace's own directory.
type person struct {
	t   *testing.T
	dir string
}

// plan returns the exit status and the saved plan of each CLI.
func (p *person) plan(w *settle.Workspace, each func(cli, planFile, output string, status int)) {
	t := p.t
	t.Helper()
	producer, err := settle.NewFileProducer(t.Context(), w)
	require.NoError(t, err)
	private := t.TempDir()
	variables, planFile := filepath.Join(private, "secrets.tfvars.json"), filepath.Join(private, "plan")
	require.NoError(t, producer.WriteVariables(variables))
	for _, name := range []string{"terraform", "tofu"} {
		cli := testbed.Tool(t, name)
		mustRunCLI(t, cli, p.dir, "init", "-input=false")
		out, status := runCLI(t, cli, p.dir, "plan", "-input=false", "-detailed-exitcode", "-var-file="+variables, "-out="+planFile)
		each(cli, planFile, out, status)
	}
}

func (p *person) findsNoChanges(w *settle.Workspace) {
	p.t.Helper()
	p.plan(w, func(cli, _, out string, status int) { require.Zero(p.t, status, "%s:\n%s", cli, out) })
}

// plansAsWeDo compares the action and the attributes that change.
func (p *person) plansAsWeDo(w *settle.Workspace) {
	t := p.t
	t.Helper()
	ours, err := w.Plan(t.Context())
	require.NoError(t, err)
	var changed []string
	for _, c := range ours.Changes {
		changed = append(changed, c.Path[:strings.IndexAny(c.Path+".", ".[")])
	}
	p.plan(w, func(cli, planFile, out string, status int) {
		if ours.UpToDate() {
			require.Zero(t, status, "%s:\n%s", cli, out)
			return
		}
		require.Equal(t, 2, status, "%s:\n%s", cli, out)
		var plan tfjson.Plan
		require.NoError(t, json.Unmarshal([]byte(mustRunCLI(t, cli, p.dir, "show", "-json", planFile)), &plan))
		theirs := plan.ResourceChanges[0].Change
		assert.Equal(t, ours.Action == settle.ActionReplace, theirs.Actions.Replace(), cli)
		assert.Equal(t, ours.Action == settle.ActionUpdate, theirs.Actions.Update(), cli)
		before, after := theirs.Before.(object), theirs.After.(object)
		differing := slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool {
			return assert.ObjectsAreEqual(before[name], after[name]) && theirs.AfterUnknown.(object)[name] != true
		})
		assert.Equal(t, differing, slices.Compact(changed), cli)
	})
}

func requireNoInstance(t *testing.T, dir string) {
	t.Helper()
	var state struct{ Resources []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(files(t, dir)["terraform.tfstate"]), &state))
	require.Empty(t, state.Resources)
}

func with(parameters, more object) object {
	merged := maps.Clone(parameters)
	maps.Copy(merged, more)
	return merged
}

type lifecycle struct {
	parameters, change object
	changes            settle.Action
	// importID makes an import ID of the attributes, if the type has an import.
	importID func(get func(string) string) string
}

func realLifecycles(t *testing.T, store *settle.WorkspaceStore) map[string]lifecycle {
	tls := func(name, kind string, parameters object) settle.Attributes {
		return reconcile(t, store, settle.Resource{Key: name, Type: kind, Parameters: parameters}, realSetup("tls"), settle.ActionCreate).Attributes
	}
	pem := tls("key", "tls_private_key", object{"algorithm": "ED25519"}).Get("private_key_pem")
	subject := object{"common_name": "example.com"}
	selfSigned := object{"private_key_pem": pem, "subject": subject, "validity_period_hours": 48, "allowed_uses": []string{"cert_signing"}, "is_ca_certificate": true}
	request := object{"private_key_pem": pem, "subject": subject}
	signed := object{
		"cert_request_pem": tls("request", "tls_cert_request", request).Get("cert_request_pem"), "ca_private_key_pem": pem,
		"ca_cert_pem": tls("ca", "tls_self_signed_cert", selfSigned).Get("cert_pem"), "validity_period_hours": 24, "allowed_uses": []string{"server_auth"},
	}

	const update, replace = settle.ActionUpdate, settle.ActionReplace
	keepers, dir := object{"keepers": object{"round": "two"}}, t.TempDir()
	by := func(name, suffix string) func(func(string) string) string {
		return func(get func(string) string) string { return get(name) + suffix }
	}
	return map[string]lifecycle{
		"random_bytes":    {object{"length": 8}, object{"length": 9}, replace, by("base64", "")},
		"random_id":       {object{"byte_length": 4}, keepers, replace, by("b64_url", "")},
		"random_integer":  {object{"min": 1, "max": 100}, object{"max": 200}, replace, by("id", ",1,100")},
		"random_password": {object{"length": 24}, object{"length": 25}, replace, by("result", "")},
		"random_pet":      {object{}, object{"length": 3}, replace, nil},
		"random_shuffle":  {object{"input": []string{"a", "b", "c"}}, object{"result_count": 2}, replace, nil},
		"random_string":   {object{"length": 12}, object{"upper": false}, replace, by("result", "")},
		"random_uuid":     {object{}, keepers, replace, by("id", "")},
		"random_uuid4":    {object{}, keepers, replace, by("id", "")},
		"random_uuid7":    {object{}, keepers, replace, by("id", "")},

		"null_resource": {object{"triggers": object{"a": "1"}}, object{"triggers": object{"a": "2"}}, replace, nil},

		"local_file":           {object{"filename": filepath.Join(dir, "plain"), "content": "one"}, object{"content": settle.Sensitive("two")}, replace, nil},
		"local_sensitive_file": {object{"filename": filepath.Join(dir, "secret"), "content": "one"}, object{"content": "two"}, replace, nil},

		"tls_private_key":         {object{"algorithm": "ED25519"}, object{"algorithm": "ECDSA"}, replace, nil},
		"tls_cert_request":        {request, object{"dns_names": []string{"example.com"}}, replace, nil},
		"tls_self_signed_cert":    {selfSigned, object{"early_renewal_hours": 1}, update, nil},
		"tls_locally_signed_cert": {signed, object{"early_renewal_hours": 1}, update, nil},

		"time_offset":   {object{"offset_days": 1}, object{"offset_days": 2}, update, by("id", ",0,0,1,0,0,0")},
		"time_rotating": {object{"rotation_days": 1}, object{"rotation_days": 2}, update, by("id", ",0,0,1,0,0")},
		"time_sleep":    {object{"create_duration": "1ms"}, object{"create_duration": "2ms"}, update, by("create_duration", ",")},
		"time_static":   {object{}, object{"triggers": object{"a": "1"}}, replace, by("id", "")},
	}
}

func TestEveryTypeOfTheRealProvidersLivesItsWholeLife(t *testing.T) {
	t.Parallel()
	store, dir := realStore(t)
	lifecycles := realLifecycles(t, store)
	for _, provider := range []string{"random", "null", "local", "tls", "time"} {
		setup := realSetup(provider)
		schema, err := store.Schema(t.Context(), setup)
		require.NoError(t, err)
		for kind := range schema.ResourceSchemas {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				require.Contains(t, lifecycles, kind)
				l := lifecycles[kind]
				r := settle.Resource{Key: kind, Type: kind, Parameters: l.parameters, Replace: settle.ReplaceDestroyFirst}
				p := &person{t: t, dir: dir.Path(r.Key)}

				created := reconcile(t, store, r, setup, settle.ActionCreate)
				written := files(t, p.dir)
				reconcile(t, store, r, setup, settle.ActionNone)
				require.Equal(t, written, files(t, p.dir), "a quiet check wrote")
				p.findsNoChanges(workspace(t, store, r, setup))

				imported := r
				if imported.Key += "-imported"; l.importID != nil {
					imported.ID = l.importID(func(name string) string { return text(t, created.Attributes.Get(name)) })
					w := workspace(t, store, imported, setup)
					result, err := w.Import(t.Context())
					require.NoError(t, err)
					require.True(t, result.Exists)
					(&person{t: t, dir: dir.Path(imported.Key)}).plansAsWeDo(w)
				} else {
					imported.ID = "any"
					_, err := workspace(t, store, imported, setup).Import(t.Context())
					require.ErrorContains(t, err, "Import Not Implemented")
				}

				r.Parameters = with(r.Parameters, l.change)
				reconcile(t, store, r, setup, l.changes)
				reconcile(t, store, r, setup, settle.ActionNone)
				w := workspace(t, store, r, setup)
				p.findsNoChanges(w)

				if path, ok := r.Parameters["filename"].(string); ok {
					require.NoError(t, os.WriteFile(path, []byte("damaged"), 0o600))
					reconcile(t, store, r, setup, settle.ActionCreate)
					require.Equal(t, "two", files(t, filepath.Dir(path))[filepath.Base(path)])
					p.findsNoChanges(w)
					defer assert.NoFileExists(t, path)
				}
				outcome, err := w.Destroy(t.Context())
				require.NoError(t, err)
				require.Equal(t, settle.ActionDelete, outcome.Action)
				requireNoInstance(t, p.dir)
			})
		}
	}
}

func postgresSetup(pg *testbed.Postgres) settle.Setup {
	setup := realSetup("postgresql")
	setup.Configuration = pg.ProviderConfiguration()
	return setup
}

func TestPostgreSQLObjectsAreRepairedImportedAndDestroyed(t *testing.T) {
	t.Parallel()
	pg := testbed.StartPostgres(t)
	store, dir := realStore(t)
	setup := postgresSetup(pg)
	for _, c := range []struct{ kind, alter, query string }{
		{"postgresql_role", "ALTER ROLE app CONNECTION LIMIT 99", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'app'"},
		{"postgresql_database", "ALTER DATABASE app CONNECTION LIMIT 99", "SELECT datconnlimit FROM pg_database WHERE datname = 'app'"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			limit := func() (limit int) {
				require.NoError(t, pg.DB.QueryRow("SELECT coalesce(("+c.query+"), -404)").Scan(&limit))
				return limit
			}
			alter := func() {
				_, err := pg.DB.Exec(c.alter)
				require.NoError(t, err)
			}
			r := settle.Resource{Key: c.kind, Type: c.kind, ID: "app", Parameters: object{"name": "app", "connection_limit": 5}}
			w, p := workspace(t, store, r, setup), &person{t: t, dir: dir.Path(r.Key)}
			result, err := w.Import(t.Context())
			require.NoError(t, err)
			require.False(t, result.Exists)

			reconcile(t, store, r, setup, settle.ActionCreate)
			require.Equal(t, 5, limit())
			reconcile(t, store, r, setup, settle.ActionNone)
			p.findsNoChanges(w)

			alter()
			repair := reconcile(t, store, r, setup, settle.ActionUpdate)
			assert.Equal(t, []settle.Change{{Path: "connection_limit", Before: json.Number("99"), After: json.Number("5")}}, repair.Plan.Changes)
			require.Equal(t, 5, limit())
			p.findsNoChanges(w)

			require.NoError(t, store.Orphan(t.Context(), r.Key))
			alter()
			_, err = store.Reconcile(t.Context(), r, setup)
			require.ErrorIs(t, err, settle.ErrExists, "it was adopted unasked")
			result, err = w.Import(t.Context())
			require.NoError(t, err)
			require.True(t, result.Exists)
			p.plansAsWeDo(w)
			reconcile(t, store, r, setup, settle.ActionUpdate)

			_, err = store.Destroy(t.Context(), r.Key, settle.Setup{Configuration: setup.Configuration})
			require.NoError(t, err)
			require.Equal(t, -404, limit())
			requireNoInstance(t, p.dir)
			for name, content := range files(t, p.dir) {
				assert.NotContains(t, content, pg.Password, name)
			}
		})
	}
}

func TestWhatAPersonDoesWithTheCLIIsPickedUp(t *testing.T) {
	t.Parallel()
	store, dir := realStore(t)
	r := settle.Resource{Key: "pet", Type: "random_pet", Replace: settle.ReplaceDestroyFirst}
	id := reconcile(t, store, r, realSetup("random"), settle.ActionCreate).Attributes.ID()
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		mustRunCLI(t, cli, dir.Path("pet"), "init")
		mustRunCLI(t, cli, dir.Path("pet"), "apply", "-auto-approve", "-replace=random_pet.this")
		now := reconcile(t, store, r, realSetup("random"), settle.ActionNone).Attributes.ID()
		assert.NotEqual(t, id, now)
		assert.Contains(t, files(t, dir.Path("pet"))["terraform.tfstate"], now)
		id = now
	})
}

func TestIntegersPastTwoToThe53Survive(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		const big = 1<<53 + 1
		store, dir := realStore(t, engine)
		r := settle.Resource{Key: "n", Type: "random_integer", Parameters: object{"min": int64(big), "max": json.Number("9007199254740993")}}
		var got struct{ Result int64 }
		require.NoError(t, reconcile(t, store, r, realSetup("random"), settle.ActionCreate).Attributes.Decode(&got))
		assert.EqualValues(t, big, got.Result)
		reconcile(t, newStore(t, dir, engine, settle.WithMirror(testbed.Mirror(t))), r, realSetup("random"), settle.ActionNone)
		assert.Contains(t, files(t, dir.Path("n"))["main.tf.json"], "9007199254740993")
	})
}
