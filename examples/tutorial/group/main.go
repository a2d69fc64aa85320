// Group is the second step of docs/tutorial.md: it keeps a key, a certificate and
// a file with that certificate.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/settle/settle"
	"github.com/settle/settle/examples/tutorial/internal/certificate"
)

var (
	host = flag.String("host", "shop.example", "the `name` in the certificate")
	file = flag.String("file", "shop.crt", "the `path` to write the certificate to, or nothing for no file")
)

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

	outcomes, err := store.Converge(ctx, "shop", func(g *settle.Group) error {
		pair, err := certificate.Ensure(ctx, g, *host)
		if err != nil || *file == "" {
			return err
		}
		_, err = g.Ensure(ctx, settle.Resource{
			Key: "file", Type: "local_file", Repeatable: true, Replace: settle.ReplaceDestroyFirst,
			Parameters: map[string]any{"filename": *file, "content": pair.Certificate},
		}, settle.Provider("hashicorp/local", "2.9.0"))
		return err
	})
	for _, outcome := range outcomes {
		fmt.Println(outcome.Action, outcome.Plan.Key)
	}
	return err
}
