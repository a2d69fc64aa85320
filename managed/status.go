package managed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/kube"
)

const (
	// ConditionReady holds once the resources exist as the present spec has
	// them. A check that fails for a passing cause leaves it as it was.
	ConditionReady = "Ready"
	// ConditionSynced holds if the last pass left nothing to do. Otherwise its
	// reason and message say why not.
	ConditionSynced = "Synced"
)

// The reasons of both conditions, and of the events that announce them. A later
// release may add others.
const (
	ReasonReconciled = "Reconciled" // nothing is left to do
	ReasonPending    = "Pending"    // a change is running, or Ensure is waiting
	ReasonDeleting   = "Deleting"   // the resources are being destroyed
	ReasonPaused     = "Paused"     // see AnnotationPaused
	ReasonDrifted    = "Drifted"    // under observeOnly, a resource differs from the spec

	ReasonAwaitingApproval = "AwaitingApproval" // see PendingPlan
	ReasonInUse            = "InUse"            // a deletion waits for the objects that refer to this one
	ReasonReferenceCycle   = "ReferenceCycle"   // objects refer to one another

	ReasonPanicked      = "Panicked"      // a function of the Kind has panicked
	ReasonFailed        = "Failed"        // an error that has no reason of its own
	ReasonBusy          = "Busy"          // settle.ErrBusy
	ReasonUnsaved       = "Unsaved"       // settle.ErrUnsaved
	ReasonNotConverging = "NotConverging" // settle.NotConvergingError

	ReasonInvalid            = "Invalid"            // settle.ErrInvalid
	ReasonNotFound           = "NotFound"           // settle.ErrNotFound
	ReasonProviderNotFound   = "ProviderNotFound"   // settle.ErrProviderNotFound
	ReasonAlreadyExists      = "AlreadyExists"      // settle.ErrExists
	ReasonRefused            = "Refused"            // settle.ErrRefused
	ReasonReplacementRefused = "ReplacementRefused" // settle.ReplacementError
	ReasonAdoptionRefused    = "AdoptionRefused"    // settle.AdoptionError
	ReasonUnconfirmedCreate  = "UnconfirmedCreate"  // settle.UnconfirmedCreateError
	ReasonForeignRecord      = "ForeignRecord"      // ForeignRecordError
	ReasonLostRecord         = "LostRecord"         // LostRecordError
	ReasonBadRecord          = "BadRecord"          // any other settle.ErrBadRecord
)

// setConditions puts a verdict in obj's status, and reports whether Synced has changed.
func setConditions(obj Object, v verdict) (changed bool) {
	_, status := obj.Managed()
	if v.reason != ReasonPaused {
		status.ObservedGeneration = obj.GetGeneration()
	}
	if !v.keepReady {
		kube.SetCondition(&status.Conditions, obj, ConditionReady, v.ready, v.reason, v.message)
	}
	changed = kube.SetCondition(&status.Conditions, obj, ConditionSynced, v.reason == ReasonReconciled, v.reason, v.message)
	// Under a CRD that drops the plan, setting it at every check would be a write each time.
	if changed || status.PendingPlan != nil {
		status.PendingPlan = v.plan
	}
	return changed
}

// conditionHolds reports whether a condition is true of obj's present spec.
func conditionHolds(obj Object, conditionType string) bool {
	_, status := obj.Managed()
	c := kube.CurrentCondition(status.Conditions, obj, conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}

// A groupResult is how the store's pass over a group ended.
type groupResult struct {
	outcomes []settle.Outcome
	// ensured has the keys of the resources that were asked for.
	ensured sets.Set[string]
	err     error
}

// failure returns err, unless that would let one resource's slow change hide
// another's failure. A failure in the background is not reported a second time.
func (g groupResult) failure() error {
	if errors.Is(g.err, settle.ErrPending) {
		for _, o := range slices.SortedFunc(slices.Values(g.outcomes), func(a, b settle.Outcome) int { return strings.Compare(a.Plan.Key, b.Plan.Key) }) {
			if other := o.Err; other != nil && !errors.Is(other, settle.ErrPending) && !errors.Is(other, context.Canceled) {
				return other
			}
		}
	}
	return g.err
}

// members pairs each outcome with its resource's key.
func (g groupResult) members(group groupKey) (results []memberResult) {
	for _, outcome := range g.outcomes {
		if key := group.memberOf(outcome.Plan.Key); key != "" {
			results = append(results, memberResult{key: key, outcome: outcome, wanted: g.ensured.Has(key)})
		}
	}
	return results
}

// A memberResult is how a pass ended for one resource that it reached.
type memberResult struct {
	key     string
	outcome settle.Outcome
	// wanted means that the resource was ensured. Otherwise it was being destroyed.
	wanted bool
}

// isHeldUp reports whether the resource's plan was stopped by an error that is not its own:
// another resource's, Ensure's, or a refusal of the whole plan.
func (r memberResult) isHeldUp() bool {
	failure, ok := errors.AsType[*settle.Error](r.outcome.Err)
	return r.outcome.Err != nil && (!ok || failure.Key != r.outcome.Plan.Key)
}

// state returns the resource's state. wasReady means that it was, with no change running.
func (r memberResult) state(wasReady, observeOnly bool) ResourceState {
	pending := errors.Is(r.outcome.Err, settle.ErrPending)
	waiting := pending || errors.Is(r.outcome.Err, settle.ErrBusy)
	switch {
	case pending && r.wanted && r.outcome.Plan.UpToDate() && wasReady:
		return StateReady // its check is slow, and has found nothing so far
	case waiting && r.wanted, r.isHeldUp():
		return StatePending
	case waiting:
		return StateDeleting
	case r.outcome.Err != nil:
		return StateFailed
	case !observeOnly || r.outcome.Plan.UpToDate():
		return StateReady
	case r.outcome.Plan.Action == settle.ActionCreate:
		return StateMissing
	}
	return StateDrifted
}

// noteResults brings Resources up to date. A pass that is complete has reached every
// resource, so the entries of any others are dropped.
func (s *Status) noteResults(results []memberResult, complete, wasInSync, observeOnly bool) {
	reached := map[string]bool{}
	for _, r := range results {
		reached[r.key] = true
		resource := s.resource(r.key)
		resource.Type = cmp.Or(r.outcome.Plan.Type, resource.Type)
		resource.ID = cmp.Or(r.outcome.Attributes.ID(), resource.ID)
		resource.State = r.state(wasInSync && resource.State == StateReady, observeOnly)
		switch {
		case r.outcome.Err != nil || observeOnly:
		case r.wanted:
			resource.Recorded = true
		default:
			s.drop(r.key)
		}
	}
	if complete {
		s.Resources = slices.DeleteFunc(s.Resources, func(r ResourceStatus) bool { return !reached[r.Key] })
	}
}

// markDeleting notes that every resource and its record are about to go.
func (s *Status) markDeleting() {
	for i := range s.Resources {
		s.Resources[i].State, s.Resources[i].Recorded = StateDeleting, false
	}
}

// resource returns the entry for key, which it adds if need be.
func (s *Status) resource(key string) *ResourceStatus {
	i := slices.IndexFunc(s.Resources, func(r ResourceStatus) bool { return r.Key == key })
	if i < 0 {
		i, s.Resources = len(s.Resources), append(s.Resources, ResourceStatus{Key: key})
	}
	return &s.Resources[i]
}

func (s *Status) drop(key string) {
	s.Resources = slices.DeleteFunc(s.Resources, func(r ResourceStatus) bool { return r.Key == key })
}

// recorded returns the resources that are known to have a record.
func (s *Status) recorded() []ResourceStatus {
	return slices.DeleteFunc(slices.Clone(s.Resources), func(r ResourceStatus) bool { return !r.Recorded })
}

// A changeLog has the keys of the resources that a pass has changed, by action.
type changeLog map[settle.Action][]string

// actionMove stands for a record's move to another key or type, which changes no object.
const actionMove settle.Action = "move"

func (c changeLog) add(results []memberResult) {
	for _, r := range results {
		if r.outcome.Err != nil {
			continue
		}
		if plan := r.outcome.Plan; plan.FormerKey != "" || plan.FormerType != "" {
			c[actionMove] = append(c[actionMove], r.key)
		}
		if action := r.outcome.Action; action != settle.ActionNone {
			c[action] = append(c[action], r.key)
		}
	}
}

// String returns the text of an event, such as "delete: backup; update: disk".
func (c changeLog) String() string {
	var parts []string
	for _, action := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, fmt.Sprintf("%s: %s", action, strings.Join(c[action], ", ")))
	}
	return strings.Join(parts, "; ")
}
