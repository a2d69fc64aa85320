package settle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/spf13/afero"

	"github.com/settle/settle"
	"github.com/settle/settle/settletest"
)

// This needs the random provider in a mirror under ./plugins, such as the one
// that "terraform init" leaves in .terraform/providers.
func Example() {
	store, err := settle.NewWorkspaceStore(settle.Dir("state"), settle.WithMirror("plugins"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	random := settle.Provider("hashicorp/random", "3.9.0")
	password := settle.Resource{Key: "db", Type: "random_password", Parameters: map[string]any{"length": 24}}

	outcome, err := store.Reconcile(context.Background(), password, random)
	fmt.Println(outcome.Action, outcome.Attributes.Get("result"), err) // create (sensitive settle.Value) <nil>
}

func ExampleWorkspaceStore_Converge() {
	ctx := context.Background()
	cloud := settletest.NewProvider(
		settletest.Type{Name: "cloud_password", Computed: []string{"result"}, Sensitive: []string{"result"}},
		settletest.Type{Name: "cloud_user", Arguments: []string{"name", "password"}, IDFrom: "name"},
	).Setup()
	store, err := settle.NewWorkspaceStore(settle.DirFs(afero.NewMemMapFs(), "state"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	for _, names := range [][]string{{"ada", "lin"}, {"ada"}} {
		outcomes, err := store.Converge(ctx, "acme", func(g *settle.Group) error {
			password, err := g.Ensure(ctx, settle.Resource{Key: "password", Type: "cloud_password"}, cloud)
			if err != nil {
				return err
			}
			for _, name := range names {
				parameters := map[string]any{"name": name, "password": password.Get("result")}
				if _, err := g.Ensure(ctx, settle.Resource{Key: name, Type: "cloud_user", Parameters: parameters}, cloud); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
		for _, o := range outcomes {
			fmt.Println(o.Action, o.Plan.Key, o.Attributes)
		}
	}
	// Output:
	// create acme/password {"id":"cloud_password-1","result":"(sensitive)"}
	// create acme/ada {"id":"ada","name":"ada","password":"(sensitive)"}
	// create acme/lin {"id":"lin","name":"lin","password":"(sensitive)"}
	// none acme/password {"id":"cloud_password-1","result":"(sensitive)"}
	// none acme/ada {"id":"ada","name":"ada","password":"(sensitive)"}
	// delete acme/lin {"id":"lin","name":"lin","password":"(sensitive)"}
}

// A controller of your own is a loop around one call.
func ExampleRetryable() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	cloud := settletest.NewProvider(settletest.Type{Name: "cloud_disk"})
	cloud.FailNext(settletest.Create, errors.New("quota exceeded"))
	store, err := settle.NewWorkspaceStore(settle.DirFs(afero.NewMemMapFs(), "state"),
		settle.WithProviderOverride("example/cloud", cloud.Setup()))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	const soon, resync = time.Millisecond, 10 * time.Millisecond // in earnest, a second and ten minutes
	for backoff := soon; ctx.Err() == nil; {
		outcome, err := store.Reconcile(ctx, settle.Resource{Key: "data", Type: "cloud_disk"}, settle.Provider("example/cloud", "1.0.0"))
		fmt.Println(outcome)
		wait := resync // also after an error that only a person can clear
		if settle.Retryable(err) {
			wait, backoff = backoff, min(2*backoff, resync)
		} else {
			backoff = soon
		}
		if err == nil && outcome.Action == settle.ActionNone {
			stop() // the example has to end
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	// Output:
	// reconcile cloud_disk "data": quota exceeded
	// create cloud_disk "data"
	// none cloud_disk "data"
}

func ExampleResolution() {
	ctx := context.Background()
	cloud := settletest.NewProvider(settletest.Type{Name: "cloud_disk"})
	store, err := settle.NewWorkspaceStore(settle.DirFs(afero.NewMemMapFs(), "state"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	disk := settle.Resource{Key: "data", Type: "cloud_disk"}

	cloud.FailNext(settletest.Create, settletest.ErrLostReply)
	_, err = store.Reconcile(ctx, disk, cloud.Setup())

	if unconfirmed, ok := errors.AsType[*settle.UnconfirmedCreateError](err); ok {
		// A person looks in the cloud's console, and finds the disk.
		found := settle.Resolution{Intent: unconfirmed.Intent, Created: true, ID: cloud.IDs("cloud_disk")[0]}
		outcome, err := store.Reconcile(ctx, disk, cloud.Setup(), settle.WithResolution(found))
		fmt.Println(outcome.Action, outcome.Attributes.ID(), err)
	}
	// Output: import cloud_disk-1 <nil>
}
