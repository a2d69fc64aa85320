package tenant_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle"
	"github.com/settle/settle/examples/operator/internal/tenant"
	"github.com/settle/settle/managed"
	"github.com/settle/settle/settletest"
)

// newSandbox needs no cluster, no database and no provider binary.
func newSandbox(t *testing.T) (managed.Sandbox[*tenant.Tenant], *settletest.Provider) {
	list := strings.Fields
	cloud := settletest.NewProvider(
		settletest.Type{Name: "random_password", Arguments: list("length special"), Computed: list("result"), Sensitive: list("result")},
		settletest.Type{Name: "postgresql_role", Arguments: list("name login password connection_limit"), IDFrom: "name"},
		settletest.Type{Name: "postgresql_database", Arguments: list("name"), IDFrom: "name"},
		settletest.Type{Name: "postgresql_grant", Arguments: list("database role object_type privileges")},
		settletest.Type{Name: "tls_private_key", Arguments: list("algorithm ecdsa_curve"), Computed: list("private_key_pem")},
		settletest.Type{Name: "tls_cert_request", Arguments: list("private_key_pem subject"), Computed: list("cert_request_pem")},
		settletest.Type{
			Name: "tls_locally_signed_cert", Computed: list("cert_pem"),
			Arguments: list("cert_request_pem ca_cert_pem ca_private_key_pem validity_period_hours early_renewal_hours allowed_uses"),
		},
	)
	store, err := settle.NewWorkspaceStore(settle.Dir(t.TempDir()),
		settle.WithProviderOverride("hashicorp/random", cloud.Setup()),
		settle.WithProviderOverride("hashicorp/postgresql", cloud.Setup()),
		settle.WithProviderOverride("hashicorp/tls", cloud.Setup()))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return managed.Sandbox[*tenant.Tenant]{Kind: tenant.Kind, Store: store, SharedSecrets: map[string]map[string]string{
		tenant.ServerSecret: {"host": "db", "port": "5432", "sslmode": "require", "username": "admin", "password": "the admin's"},
		tenant.CASecret:     {"tls.crt": "the CA's certificate", "tls.key": "the CA's key"},
	}}, cloud
}

func TestChosenPasswordTakesThePlaceOfTheGeneratedOne(t *testing.T) {
	sandbox, cloud := newSandbox(t)
	acme := &tenant.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "acme"}}
	connection, err := sandbox.Converge(t.Context(), acme)
	require.NoError(t, err)
	assert.Equal(t, "shop_acme", acme.Status.Database)
	assert.Equal(t, connection["password"], cloud.Object("postgresql_role", "shop_acme")["password"])

	acme.Spec.PasswordSecretRef = &managed.SecretKeyRef{Name: "chosen", Key: "password"}
	_, err = sandbox.Converge(t.Context(), acme)
	require.ErrorIs(t, err, settle.ErrNotFound)
	sandbox.Secrets = map[string]map[string]string{"chosen": {"password": "mine"}}
	connection, err = sandbox.Converge(t.Context(), acme)
	require.NoError(t, err)
	assert.Equal(t, "mine", connection["password"])
	assert.Empty(t, cloud.IDs("random_password"))

	require.NoError(t, sandbox.Destroy(t.Context(), acme))
	assert.Empty(t, cloud.IDs("postgresql_database"))
}

func TestNameThatPostgreSQLWouldCutShortIsRefused(t *testing.T) {
	sandbox, cloud := newSandbox(t)
	_, err := sandbox.Converge(t.Context(), &tenant.Tenant{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: strings.Repeat("x", 59)}})
	require.ErrorIs(t, err, settle.ErrInvalid)
	assert.Empty(t, cloud.Changes())
}
