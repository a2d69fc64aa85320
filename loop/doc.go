// Package loop keeps whole Terraform modules applied, from any Go program. It
// runs terraform or tofu, and needs no Kubernetes.
//
// A [Runner] makes one pass over one [Configuration]. It copies the module,
// runs init if it must, saves a plan, checks that against the gates below, and
// applies exactly that plan:
//
//	runner, err := loop.NewRunner(loop.Configuration{Name: "net", Dir: "infra/net"}, "state")
//	...
//	result, err := runner.Reconcile(ctx)
//
// A [Loop] does so for every configuration that a [Source] lists, each on its
// own schedule, until it is stopped:
//
//	l, err := loop.New(loop.Directory("infra"), "state", loop.WithResults(report))
//	...
//	err = l.Run(ctx)
//
// [Static] is the source for a fixed list.
//
// # Gates
//
// By default a plan that deletes or replaces anything is blocked. Allow some
// deletions with [WithMaxDeletes], or pass the plan's digest to Approve.
// [WithMode], [WithApprovalRequired] and [WithPolicy] hold back more. A module
// that never stops changing is reported, and applied less and less often.
//
// # Dependencies
//
// A configuration can take the outputs of others as variables. It waits until they are
// applied, runs again when they change, and is destroyed before them. See [Dependency].
//
// # Providers and credentials
//
// The CLI downloads providers, unless there is a [WithMirror]. It inherits almost
// none of this program's environment: pass credentials through [WithEnv].
//
// # The state directory
//
// Each configuration has its own directory under the state directory. That holds a
// snapshot of the files that were last applied, the state unless the module declares
// a backend, and the working copy in which the CLI runs. These hold secrets, and must
// outlive the process.
//
// The module's own directory is never written to. The working copy has each file that
// the CLI reads in or around the module, with the same names, modes and links.
package loop
