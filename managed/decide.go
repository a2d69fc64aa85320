package managed

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/errs"
)

// An action is what a pass does with an object's resources.
type action int

const (
	actionNone    action = iota // The decision is a refusal.
	actionApply                 // Run Ensure, and make the changes.
	actionPreview               // Run Ensure, and only report the changes.
	actionDestroy               // Destroy the resources, and delete their records.
	actionOrphan                // Delete the records, and leave the resources.
	actionLeave                 // Touch nothing, since the records are another object's.
)

// A decision is an action, or the refusal of any.
type decision struct {
	// forget and orphan have the keys in [AnnotationForget] and [AnnotationOrphan], if
	// those are to be carried out. That comes first, even before a refusal.
	forget, orphan []string
	action         action
	refusal        error
}

// decide chooses what a pass does, from the object and from what is stored under
// its name. It reads and changes nothing else. A new policy for a whole object
// goes here.
func decide(obj Object, stored storedRecords) decision {
	spec, status := obj.Managed()
	deleting, recorded := obj.GetDeletionTimestamp() != nil, status.recorded()
	orphans := spec.DeletionPolicy == DeletionOrphan || spec.ObserveOnly

	foreign := stored.owner != obj.GetUID() && (stored.hasGroup || stored.owner != "")
	if foreign && !takesOver(obj) {
		// A status that lists records was restored with the object, whose deletion
		// may then be meant to destroy them.
		if deleting && (orphans || len(recorded) == 0) {
			return decision{action: actionLeave}
		}
		return decision{refusal: &ForeignRecordError{Owner: stored.owner}}
	}

	d := decision{forget: listed(obj, AnnotationForget), orphan: listed(obj, AnnotationOrphan)}
	switch policy := spec.DeletionPolicy; {
	case !deleting && spec.ObserveOnly:
		d = decision{action: actionPreview}
	case !deleting:
		d.action = actionApply
	case orphans:
		return decision{action: actionOrphan}
	case policy == DeletionDelete || policy == "":
		d.action = actionDestroy
	default:
		return decision{refusal: errs.Invalidf("the deletionPolicy is %q, and must be %s or %s", policy, DeletionDelete, DeletionOrphan)}
	}

	// While the group's record is there, the store itself notices the loss of a
	// member. Only the status shows that the whole group has gone.
	lost := slices.DeleteFunc(recorded, func(r ResourceStatus) bool {
		return slices.Contains(d.forget, r.Key) || slices.Contains(d.orphan, r.Key)
	})
	if !stored.hasGroup && len(lost) > 0 {
		d.action, d.refusal = actionNone, &LostRecordError{Resources: lost}
	}
	return d
}

// dropsResources reports whether the status lists a resource that is not among those just
// ensured. It lists them all only after a pass that left nothing to do.
func dropsResources(obj Object, ensured sets.Set[string]) bool {
	_, status := obj.Managed()
	return slices.ContainsFunc(status.Resources, func(r ResourceStatus) bool { return !ensured.Has(r.Key) })
}
