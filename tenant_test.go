package settle_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/testbed"
)

// tenant is what a caller writes for seven resources on three providers.
type tenant struct {
	name            string
	postgres        settle.Setup
	caKey, caCert   settle.Value
	rotation        string
	grant           bool
	renewEarlyHours int
	// from finds a resource in an existing state, or is nil.
	from func(resourceType string) *settle.Instance

	password, certificate settle.Value
}

func (tn *tenant) ensure(ctx context.Context, g *settle.Group) (err error) {
	ensure := func(setup settle.Setup, r settle.Resource) (made settle.Attributes) {
		if r.Key = r.Type; tn.from != nil {
			r.From = tn.from(r.Type)
		}
		if err == nil {
			made, err = g.Ensure(ctx, r, setup)
		}
		return made
	}
	tn.password = ensure(realSetup("random"), settle.Resource{
		Type: "random_password", Parameters: object{"length": 24}, Replace: settle.ReplaceCreateFirst, Rotation: tn.rotation,
	}).Get("result")
	role := ensure(tn.postgres, settle.Resource{
		Type: "postgresql_role", ID: tn.name, Parameters: object{"name": tn.name, "login": true, "password": tn.password},
	})
	database := ensure(tn.postgres, settle.Resource{Type: "postgresql_database", ID: tn.name, Parameters: object{"name": tn.name}})
	if tn.grant {
		ensure(tn.postgres, settle.Resource{Type: "postgresql_grant", Parameters: object{
			"role": role.Get("name"), "database": database.Get("name"), "object_type": "database", "privileges": []string{"CREATE"},
		}})
	}
	tls := realSetup("tls")
	key := ensure(tls, settle.Resource{Type: "tls_private_key", Parameters: object{"algorithm": "ED25519"}})
	request := ensure(tls, settle.Resource{Type: "tls_cert_request", Parameters: object{
		"private_key_pem": key.Get("private_key_pem"), "subject": object{"common_name": tn.name},
	}})
	tn.certificate = ensure(tls, settle.Resource{Type: "tls_locally_signed_cert", Replace: settle.ReplaceCreateFirst, Parameters: object{
		"cert_request_pem": request.Get("cert_request_pem"), "ca_private_key_pem": tn.caKey, "ca_cert_pem": tn.caCert,
		"validity_period_hours": 24, "early_renewal_hours": tn.renewEarlyHours, "allowed_uses": []string{"client_auth"},
	}}).Get("cert_pem")
	return err
}

func newTenant(t *testing.T, pg *testbed.Postgres, name string) *tenant {
	store, _ := realStore(t)
	key := settle.Resource{Key: "key", Type: "tls_private_key", Parameters: object{"algorithm": "ED25519"}}
	pem := reconcile(t, store, key, realSetup("tls"), settle.ActionCreate).Attributes.Get("private_key_pem")
	ca := reconcile(t, store, settle.Resource{Key: "ca", Type: "tls_self_signed_cert", Parameters: object{
		"private_key_pem": pem, "is_ca_certificate": true, "subject": object{"common_name": "CA"},
		"validity_period_hours": 100, "allowed_uses": []string{"cert_signing"},
	}}, realSetup("tls"), settle.ActionCreate)
	return &tenant{name: name, postgres: postgresSetup(pg), caKey: pem, caCert: ca.Attributes.Get("cert_pem"), grant: true}
}

// canCreate logs in, and reports whether the role has what the grant gives.
func canCreate(pg *testbed.Postgres, name, password string) (can bool, _ error) {
	db, err := sql.Open("postgres", pg.URL(name, password, name))
	if err != nil {
		return false, err
	}
	defer db.Close()
	err = db.QueryRow("SELECT has_database_privilege(current_database(), 'CREATE')").Scan(&can)
	return can, err
}

func TestATenantConvergesRotatesAndIsDestroyedFromItsRecords(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine settle.WorkspaceStoreOption) {
		pg := testbed.StartPostgres(t)
		store, dir := realStore(t, engine)
		tn, plans := newTenant(t, pg, "acme"), ""
		pass := func() []string {
			return converge(t, store, func(g *settle.Group) error { return tn.ensure(t.Context(), g) },
				settle.WithGate(func(_ context.Context, p settle.PlanResult) error { plans += fmt.Sprintf("%#v\n", p); return nil }))
		}
		require.Len(t, pass(), 7)
		first, certificate := text(t, tn.password), text(t, tn.certificate)
		can, err := canCreate(pg, "acme", first)
		require.NoError(t, err)
		assert.True(t, can)

		// A certificate is due once it expires within the early renewal period.
		tn.rotation, tn.grant, tn.renewEarlyHours = "2", false, 24
		assert.Equal(t, []string{
			"replace g/random_password", "update g/postgresql_role", "none g/postgresql_database", "none g/tls_private_key",
			"none g/tls_cert_request", "replace g/tls_locally_signed_cert", "delete g/postgresql_grant",
		}, pass())
		assert.NotEqual(t, certificate, text(t, tn.certificate))
		_, err = canCreate(pg, "acme", first)
		assert.ErrorContains(t, err, "password authentication failed")
		can, err = canCreate(pg, "acme", text(t, tn.password))
		require.NoError(t, err)
		assert.False(t, can)

		assert.Contains(t, plans, `Path:"password"`)
		for _, secret := range []string{first, text(t, tn.password), "PRIVATE KEY"} {
			assert.NotContains(t, plans, secret)
		}

		later := newStore(t, dir, engine, settle.WithMirror(testbed.Mirror(t)))
		outcomes, err := later.DestroyGroup(t.Context(), "g", []settle.Setup{postgresSetup(pg)})
		require.NoError(t, err)
		assert.Len(t, outcomes, 6)
		var left int
		require.NoError(t, pg.DB.QueryRow(`SELECT (SELECT count(*) FROM pg_roles WHERE rolname = 'acme') +
			(SELECT count(*) FROM pg_database WHERE datname = 'acme')`).Scan(&left))
		assert.Zero(t, left)
		requireNoRecords(t, dir)
	})
}

func TestATenantThatACLIMadeIsAdoptedWithNoValueChanged(t *testing.T) {
	t.Parallel()
	testbed.EachCLI(t, func(t *testing.T, cli string) {
		t.Parallel()
		pg, module := testbed.StartPostgres(t), t.TempDir()
		tn := newTenant(t, pg, "acme")
		require.NoError(t, os.CopyFS(module, os.DirFS("testdata/tenants")))
		variables, err := json.Marshal(object{"port": pg.Port, "password": pg.Password, "ca_key": text(t, tn.caKey), "ca_cert": text(t, tn.caCert)})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(module, "terraform.tfvars.json"), variables, 0o600))
		mustRunCLI(t, cli, module, "init")
		mustRunCLI(t, cli, module, "apply", "-auto-approve", "-parallelism=1")
		mustRunCLI(t, cli, module, "apply", "-auto-approve", "-refresh-only")
		source := []byte(files(t, module)["terraform.tfstate"])
		state, err := settle.ParseState(source)
		require.NoError(t, err)
		require.Len(t, state.Addresses(), 14)
		tn.from = func(kind string) *settle.Instance {
			instance, err := state.Instance(`module.tenant["acme"].` + kind + ".this")
			require.NoError(t, err)
			return instance
		}

		var original struct {
			Resources []struct {
				Module, Type string
				Instances    []struct{ Attributes json.RawMessage }
			}
		}
		require.NoError(t, json.Unmarshal(source, &original))
		for _, engine := range []settle.WorkspaceStoreOption{settle.WithEngine(settle.EngineNative), cliEngine(cli)} {
			store, _ := realStore(t, engine)
			outcomes, err := store.Converge(t.Context(), "g", func(g *settle.Group) error { return tn.ensure(t.Context(), g) })
			require.NoError(t, err)
			adopted := map[string]json.RawMessage{}
			for _, o := range outcomes {
				assert.Equal(t, settle.ActionImport, o.Action)
				assert.Equal(t, settle.ActionNone, o.Plan.Action)
				var attributes json.RawMessage
				require.NoError(t, o.Attributes.Decode(&attributes))
				adopted[o.Plan.Type] = attributes
			}
			for _, r := range original.Resources {
				if r.Module == `module.tenant["acme"]` {
					assert.JSONEq(t, string(r.Instances[0].Attributes), string(adopted[r.Type]), r.Type)
				}
			}
		}
		can, err := canCreate(pg, "acme", text(t, tn.password))
		require.NoError(t, err)
		assert.True(t, can)
	})
}
