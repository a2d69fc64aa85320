package managed

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
)

// Pass is one reconcile of one object, for [Reconciler.ReconcileWith]. Call
// Finalize if the object is being deleted, and otherwise Converge and then
// WriteConnection. Steps of your own may come between them.
type Pass[T Object] struct {
	r       *Reconciler[T]
	secrets *Secrets

	// These are fixed, so that work in the background may read them.
	name       types.NamespacedName
	key        string
	uid        types.UID
	generation int64
	pause      string

	obj    T
	spec   *Spec
	status *Status
	// stored is obj as the API server has it.
	stored T

	outcomes []settle.Outcome
	// changes has the keys of the resources that were changed, by how.
	changes map[settle.Action][]string
	details map[string]settle.Value
	// converged means that every resource is as the spec has it.
	converged bool
	released  bool
}

func (r *Reconciler[T]) newPass(obj T) *Pass[T] {
	name := client.ObjectKeyFromObject(obj)
	p := &Pass[T]{
		r: r, name: name, key: GroupKey(r.gvk.GroupKind(), name),
		uid: obj.GetUID(), generation: obj.GetGeneration(), pause: obj.GetAnnotations()[AnnotationPaused],
		obj: obj, stored: obj.DeepCopyObject().(T), changes: map[settle.Action][]string{},
		secrets: &Secrets{
			own: cmp.Or(name.Namespace, r.namespace), shared: r.namespace,
			// The watch comes first, so that no change falls between it and the read.
			read: func(ctx context.Context, secret types.NamespacedName, into *corev1.Secret) error {
				r.watcher.watch(name, secret)
				return r.client.Get(ctx, secret, into)
			},
		},
	}
	p.spec, p.status = obj.Managed()
	return p
}

// Object returns the object. Whatever is changed in its status is saved when the
// pass ends.
func (p *Pass[T]) Object() T { return p.obj }

// Outcomes returns what Converge or Finalize did to each resource that it
// reached, or under observeOnly, what it would have done.
func (p *Pass[T]) Outcomes() []settle.Outcome { return p.outcomes }
