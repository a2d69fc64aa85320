package certificate_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle"
	"github.com/settle/settle/examples/tutorial/internal/certificate"
	"github.com/settle/settle/settletest"
)

func TestTheKeyOutlivesAFailureAndANewHost(t *testing.T) {
	schema, err := settletest.ReadSchema("testdata/tls.json", "hashicorp/tls")
	require.NoError(t, err)
	tls := settletest.FromSchema(schema, settletest.Type{Name: "tls_self_signed_cert", ForceNew: []string{"dns_names"}})
	store, err := settle.NewWorkspaceStore(settle.Dir(t.TempDir()), settle.WithProviderOverride("hashicorp/tls", tls.Setup()))
	require.NoError(t, err)
	defer store.Close()
	converge := func(host string) error {
		_, err := store.Converge(t.Context(), "shop", func(g *settle.Group) error {
			_, err := certificate.Ensure(t.Context(), g, host)
			return err
		})
		return err
	}

	require.NoError(t, converge("shop.example"))
	keys := tls.IDs("tls_private_key")

	tls.FailNext(settletest.Create, errors.New("the signer is down"))
	require.ErrorContains(t, converge("store.example"), "the signer is down")
	require.NoError(t, converge("store.example"))

	assert.Equal(t, keys, tls.IDs("tls_private_key"))
	certs := tls.IDs("tls_self_signed_cert")
	require.Len(t, certs, 1)
	assert.Equal(t, []any{"store.example"}, tls.Object("tls_self_signed_cert", certs[0])["dns_names"])
}
