package managed

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kube"
)

// A fence stops a replica that goes on for a moment after another has taken its
// place, because it was frozen or cut off. Compare-and-swap stops it wherever the
// other has written. Where that is not enough, the fence reads the object again and
// returns errOutdated if it is no longer the one that the pass read.
//
// A fence never changes, so work in the background may use it.
type fence struct {
	client     client.Reader
	gvk        schema.GroupVersionKind
	name       types.NamespacedName
	uid        types.UID
	generation int64
	paused     string
}

func newFence(c client.Reader, gvk schema.GroupVersionKind, obj client.Object) fence {
	return fence{
		client: c, gvk: gvk, name: client.ObjectKeyFromObject(obj),
		uid: obj.GetUID(), generation: obj.GetGeneration(), paused: obj.GetAnnotations()[AnnotationPaused],
	}
}

// reread returns the object as it is now, or errOutdated if it has gone.
func (f fence) reread(ctx context.Context) (metav1.Object, error) {
	now := kube.Metadata(f.gvk)
	err := f.client.Get(ctx, f.name, now)
	if apierrors.IsNotFound(err) || err == nil && now.UID != f.uid {
		return nil, errOutdated
	}
	return now, err
}

// checkUnchanged comes before each change. It stops one that was planned from an
// older spec, against a record that is up to date. A deletion changes the generation
// too, so for a create it also does the work of checkWanted.
func (f fence) checkUnchanged(ctx context.Context) error {
	now, err := f.reread(ctx)
	if err != nil {
		return uncheckedError{err}
	}
	if now.GetGeneration() != f.generation || now.GetAnnotations()[AnnotationPaused] != f.paused {
		return errOutdated
	}
	return nil
}

// uncheckedError is the gate's own failure, which the store takes for a refusal.
type uncheckedError struct{ cause error }

func (e uncheckedError) Error() string { return "read the object before a change: " + e.cause.Error() }
func (e uncheckedError) Unwrap() error { return e.cause }

// checkWanted follows the first save of a record, which may stand only if the object
// is not being deleted. To compare-and-swap, a record that another replica has made
// and deleted again looks as if it had never been, and a create would follow that
// nobody destroys.
func (f fence) checkWanted(ctx context.Context) error {
	now, err := f.reread(ctx)
	if err == nil && now.GetDeletionTimestamp() != nil {
		return errOutdated
	}
	return err
}

// checkPresent comes before a record is orphaned. If the object has gone, the record
// may be that of a successor with the same name.
func (f fence) checkPresent(ctx context.Context) error {
	_, err := f.reread(ctx)
	return err
}

// A check returns an error if a write must not be made, as a [fence]'s methods do.
type check func(context.Context) error

// orConflict makes the check, and words its failure as a storage would.
func (c check) orConflict(ctx context.Context) error {
	if cause := c(ctx); cause != nil {
		return fmt.Errorf("%w: %w", settle.ErrConflict, cause)
	}
	return nil
}
