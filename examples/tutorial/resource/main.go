// Resource is the first step of docs/tutorial.md: it keeps one private key.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/settle/settle"
)

var curve = flag.String("curve", "P256", "the key's elliptic `curve`")

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	downloads := settle.Downloads{Dir: "plugins", Env: settle.InheritEnv("TF_*", "HTTPS_PROXY", "NO_PROXY")}
	store, err := settle.NewWorkspaceStore(settle.Dir("state"), settle.WithDownloads(downloads))
	if err != nil {
		return err
	}
	defer store.Close()

	outcome, err := store.Reconcile(ctx, settle.Resource{
		Key:        "first-key",
		Type:       "tls_private_key",
		Parameters: map[string]any{"algorithm": "ECDSA", "ecdsa_curve": *curve},
	}, settle.Provider("hashicorp/tls", "4.3.0"))
	if err != nil {
		return err
	}
	fmt.Println(outcome.Action, outcome.Attributes.Get("ecdsa_curve"), outcome.Attributes.Get("private_key_pem"))
	return nil
}
