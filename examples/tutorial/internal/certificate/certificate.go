// Package certificate is the group of docs/tutorial.md: a private key, and a
// self-signed certificate for one host.
package certificate

import (
	"context"

	"github.com/settle/settle"
)

// Group is a [*settle.Group], or in a controller, a *managed.Group.
type Group interface {
	Ensure(context.Context, settle.Resource, settle.Setup) (settle.Attributes, error)
}

// Pair is a certificate and its private key, in PEM.
type Pair struct{ Certificate, Key settle.Value }

// Ensure makes a certificate for host. A new host gets a new certificate, with the same key.
func Ensure(ctx context.Context, g Group, host string) (Pair, error) {
	tls := settle.Provider("hashicorp/tls", "4.3.0")
	key, err := g.Ensure(ctx, settle.Resource{
		Key: "key", Type: "tls_private_key", Repeatable: true,
		Parameters: map[string]any{"algorithm": "ECDSA", "ecdsa_curve": "P256"},
	}, tls)
	if err != nil {
		return Pair{}, err
	}
	cert, err := g.Ensure(ctx, settle.Resource{
		Key: "cert", Type: "tls_self_signed_cert", Repeatable: true, Replace: settle.ReplaceDestroyFirst,
		Parameters: map[string]any{
			"private_key_pem":       key.Get("private_key_pem"),
			"dns_names":             []string{host},
			"allowed_uses":          []string{"server_auth"},
			"validity_period_hours": 90 * 24,
		},
	}, tls)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Certificate: cert.Get("cert_pem"), Key: key.Get("private_key_pem")}, nil
}
