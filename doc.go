// Package settle keeps real infrastructure at its desired state from inside your
// own controller, through any Terraform or OpenTofu provider.
//
//	store, err := settle.NewWorkspaceStore(settle.Dir("state"), settle.WithMirror("plugins"))
//	if err != nil {
//		return err
//	}
//	defer store.Close()
//
//	random := settle.Provider("hashicorp/random", "3.9.0")
//	password := settle.Resource{Key: "db", Type: "random_password", Parameters: map[string]any{"length": 24}}
//
//	outcome, err := store.Reconcile(ctx, password, random)
//
// The tutorial, docs/tutorial.md in the repository, grows that into a controller.
//
// # One resource
//
// A [Resource] says what should exist, and a [Setup] says which provider makes it
// and with what credentials. [WorkspaceStore.Reconcile] reads the object, plans,
// and changes it if need be. Call it as often as you like: a check that finds
// nothing to do is two calls to a provider that is already running, and writes
// nothing. [WorkspaceStore.Workspace] offers the same steps one by one, and
// [WorkspaceStore.Preview] only reads and plans. Parameters are maps, or with [Typed],
// structs that the compiler checks.
//
// # Several resources
//
// [WorkspaceStore.Converge] runs a function that ensures resources in order, and
// feeds the [Attributes] of one to the next. A [Value] remembers whether it is
// sensitive. Whatever the function no longer ensures is destroyed. A [GroupGate]
// approves the plan of the whole group before any of that, and
// [WorkspaceStore.ValidateGroup] checks it with no credentials.
//
// # What is stored
//
// Each key has one record in a [Storage]: an ordinary state file, and a little
// metadata. In a [Dir], a person can run terraform or tofu on it. The values of an
// [EphemeralResource] are never stored.
//
// Before every create, update and delete, settle saves an intent: a note in the record
// that the change may be under way. After a crash, the next reconcile finds that and
// finishes the work. If a create was cut off, it looks for the object by the resource's
// ID or FindBy, and with neither returns an [*UnconfirmedCreateError]. It never creates
// an object twice unless the resource is Repeatable, and never replaces one unless its
// [ReplacePolicy] allows it.
//
// # Engines and processes
//
// The native [Engine] speaks the plugin protocol itself. The CLI engine does the
// same work through terraform or tofu, on the same records. On both, a
// [ProviderScheduler] shares provider processes and recycles them.
//
// # Errors
//
// An operation fails with an [*Error] that names the resource and wraps the
// cause. [Retryable] says whether to try again, and its example is a whole loop.
//
// # Testing
//
// Package settletest has a provider in memory, which [WithProviderOverride] puts
// in the place of a real one. [DirFs] on afero.NewMemMapFs is a storage in memory.
//
// # Names from upjet
//
// [FileProducer], [WorkspaceFinalizer], [ProviderRunner], [SetupFn] and what
// belongs to them are there for those who come from upjet's pkg/terraform. A new
// program needs none of them.
//
// # Other packages
//
// Package managed wires all of this into controller-runtime, and package loop
// keeps whole modules applied.
package settle
