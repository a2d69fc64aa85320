package managed_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle"
	"github.com/settle/settle/managed"
)

// Widget is a custom resource that embeds [managed.Spec] and [managed.Status].
func ExampleSetup() {
	random := settle.Setup{Requirement: settle.ProviderRequirement{Source: "hashicorp/random"}}
	ensure := func(ctx context.Context, _ *Widget, g *managed.Group) error {
		password, err := g.Ensure(ctx, settle.Resource{
			Key: "password", Type: "random_password", Parameters: map[string]any{"length": 24},
		}, random)
		if err != nil {
			return err
		}
		g.Publish("password", password.Get("result"))
		return nil
	}

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err == nil {
		err = addToScheme(mgr.GetScheme())
	}
	if err == nil {
		err = managed.Setup(mgr, "widget-system", managed.Kind[*Widget]{Ensure: ensure},
			managed.WithStoreOptions(settle.WithMirror("/plugins")))
	}
	if err == nil {
		err = mgr.Start(ctrl.SetupSignalHandler())
	}
	log.Print(err)
}

// A Reconcile of your own can take steps between those of a pass.
func ExamplePass() {
	var (
		mgr     ctrl.Manager
		kind    managed.Kind[*Widget]
		migrate func(context.Context, *Widget) error
	)
	r, err := managed.NewReconciler(mgr, "widget-system", kind)
	if err != nil {
		log.Fatal(err)
	}
	own := func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		pass, err := r.Begin(ctx, req)
		if pass == nil {
			return reconcile.Result{}, err
		}
		if pass.Object().DeletionTimestamp != nil {
			return pass.Finish(ctx, pass.Finalize(ctx))
		}
		if err := pass.Converge(ctx); err != nil {
			return pass.Finish(ctx, err)
		}
		// No client gets the password before the schema is in place.
		if err := migrate(ctx, pass.Object()); err != nil {
			return pass.Finish(ctx, err)
		}
		return pass.Finish(ctx, pass.Publish(ctx))
	}
	log.Print(builder.ControllerManagedBy(mgr).
		For(&Widget{}, builder.WithPredicates(r.Predicate())).
		WatchesRawSource(r.Source()).
		Complete(reconcile.Func(own)))
}

// Swap the two storages to copy the records back.
func ExampleCopyRecords() {
	c, err := client.New(ctrl.GetConfigOrDie(), client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(managed.CopyRecords(context.Background(), settle.Dir("state"), managed.NewSecretStorage(c, "widget-system"), ""))
}

func ExampleShard() {
	var shard managed.Shard // flag.Var(&shard, "shard", "INDEX/COUNT")
	if err := shard.Set("1/2"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(shard.LeaseName("widgets"))
	for _, name := range []string{"a", "b", "c"} {
		fmt.Println(name, shard.Owns(types.NamespacedName{Namespace: "shop", Name: name}))
	}
	// Output:
	// widgets-1
	// a false
	// b false
	// c false
}
