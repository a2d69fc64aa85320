package spacectrl

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/space"
)

const (
	// annotationOrigin names the object from which this one was made, and the
	// owner at the time, as NAMESPACE/NAME/OWNER. A set's origin is its Space,
	// and an applied object's is its set.
	annotationOrigin = "space.settle.dev/origin"
	// originRetained replaces the origin of what a Space has left behind by its
	// deletionPolicy, so that the next Space of that name does not inherit it.
	originRetained = "retained"
)

// An ownership tells what belongs to a Space, from the annotations of objects that
// tenants cannot write: sets, Namespaces and other cluster-scoped objects.
//
// A Space has a new UID after a reinstall or a restore, so the owner alone would
// not do. What was made from an object of the same namespace and name is the
// Space's too, unless an administrator has changed its owner since.
type ownership struct {
	source string // the NAMESPACE/NAME of the Space or set
	owner  string
}

func ownershipOf(source metav1.Object, owner string) ownership {
	return ownership{source.GetNamespace() + "/" + source.GetName(), owner}
}

func (o ownership) covers(obj metav1.Object) bool {
	owner := obj.GetAnnotations()[space.AnnotationOwner]
	return o.owner != "" && owner != "" && (owner == o.owner || obj.GetAnnotations()[annotationOrigin] == o.source+"/"+owner)
}

// annotations returns those that mark an object as the Space's.
func (o ownership) annotations() map[string]string {
	return map[string]string{space.AnnotationOwner: o.owner, annotationOrigin: o.source + "/" + o.owner}
}

func (o ownership) conflict(what string) string {
	return fmt.Sprintf("%s is not this Space's and is left alone (to adopt it, annotate it %s=%s)", what, space.AnnotationOwner, o.owner)
}

// annotate sets annotations on obj, in memory, and keeps its others.
func annotate(obj metav1.Object, annotations map[string]string) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), annotations))
}
