// Aws is an operator that gives each Team a VPC, a bucket, a secret, and a role that may use
// the last two. ensure.go has all that is about AWS.
//
//	settle mirror -dir plugins 'hashicorp/aws@~> 6.39'
//	kubectl create namespace teams
//	kubectl apply -f examples/aws/config
//	go run ./examples/aws -plugins plugins -account 123456789012 -region eu-west-1
//	kubectl apply -f examples/aws/team.yaml
//
// It acts as whoever the variables AWS_* name. In a Pod that has an IAM role, they name that
// role and a token file, for which the provider gets short-lived keys and renews them.
//
// "make test-aws-long" kills, upgrades and deletes it on moto. It has not been run on AWS itself.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle"
	"github.com/settle/settle/managed"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="";events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;list;create;update;delete

var (
	accountID = flag.String("account", "", "the `ID` of the AWS account")
	region    = flag.String("region", "", "the AWS `region`")
	plugins   = flag.String("plugins", "/plugins", "`directory` that mirrors the AWS provider")
	namespace = flag.String("namespace", "teams", "the `namespace` for records and connection Secrets")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "aws:", err)
		os.Exit(1)
	}
}

func run() error {
	if *accountID == "" || *region == "" {
		return errors.New("-account and -region are required")
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:        server.Options{BindAddress: "0"},
		LeaderElection: true, LeaderElectionID: "teams", LeaderElectionNamespace: *namespace, LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	addToScheme(mgr.GetScheme())
	kind := account{id: *accountID, region: *region}.kind()
	if err := managed.Setup(mgr, *namespace, kind, managed.WithStoreOptions(settle.WithMirror(*plugins))); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
