// Controller is the last step of docs/tutorial.md: it keeps a certificate for each
// Site in the cluster of the current kubeconfig.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle"
	"github.com/settle/settle/examples/tutorial/internal/certificate"
	"github.com/settle/settle/managed"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ensure(ctx context.Context, site *Site, g *managed.Group) error {
	pair, err := certificate.Ensure(ctx, g, site.Spec.Host)
	if err != nil {
		return err
	}
	g.Publish("tls.crt", pair.Certificate)
	g.Publish("tls.key", pair.Key)
	return nil
}

func run(ctx context.Context) error {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	addToScheme(mgr.GetScheme())

	kind := managed.Kind[*Site]{Ensure: ensure, ApprovalPolicy: managed.ApprovalDestructive}
	downloads := settle.Downloads{Dir: "plugins", Env: settle.InheritEnv("TF_*", "HTTPS_PROXY", "NO_PROXY")}
	if err := managed.Setup(mgr, "site-system", kind, managed.WithStoreOptions(settle.WithDownloads(downloads))); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
