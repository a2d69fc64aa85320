package rolloutctrl

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/rollout"
)

func routerName(ref rollout.RouteRef) string {
	if ref.Kind == rollout.KindKnativeService {
		return "Knative Service " + ref.Name
	}
	return ref.Kind + " " + ref.Name
}

// checkNames refuses names that no object can have. They go into URLs and label
// selectors, where they would fail with errors that no retry clears.
func checkNames(ro *rollout.RolloutOrchestrator) error {
	if name := routeOf(ro).Name; len(validation.IsDNS1123Subdomain(name)) > 0 {
		return refuse(rollout.ReasonInvalidSpec, "routeRef.name %q is not a valid object name", name)
	}
	for _, name := range ro.RevisionNames() {
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			return refuse(rollout.ReasonInvalidSpec, "revisionName %q is not valid: %s", name, faults[0])
		}
	}
	return nil
}

// checkRivals refuses all but the oldest of the orchestrators that name one
// router, which would otherwise undo each other's work for ever.
func (r *reconciler) checkRivals(ctx context.Context, ro *rollout.RolloutOrchestrator) error {
	ref := routeOf(ro)
	var list rollout.RolloutOrchestratorList
	if err := r.cache.List(ctx, &list, client.InNamespace(ro.Namespace), client.MatchingFields{readsIndex: routeKey(ref.Kind, ref.Name)}); err != nil {
		return err
	}
	oldest := ro
	for i := range list.Items {
		other := &list.Items[i]
		section := routeOf(other).SectionName
		overlaps := ref.Kind != rollout.KindHTTPRoute || section == ref.SectionName || section == "" || ref.SectionName == ""
		if overlaps && cmp.Or(other.CreationTimestamp.Compare(oldest.CreationTimestamp.Time), cmp.Compare(other.Name, oldest.Name)) < 0 {
			oldest = other
		}
	}
	if oldest.Name != ro.Name {
		return refuse(rollout.ReasonConflict, "the orchestrator %s already drives %s", oldest.Name, routerName(ref))
	}
	return nil
}
