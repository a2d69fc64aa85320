package managed

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// setConditions reports whether Synced has changed.
func (p *Pass[T]) setConditions(v verdict) bool {
	synced := v.reason == ReasonReconciled
	ready, keep := synced, false
	switch {
	case v.reason == ReasonPaused:
		keep = meta.FindStatusCondition(p.status.Conditions, ConditionReady) != nil
	case v.reason == ReasonDrifted:
		ready = !slices.ContainsFunc(p.status.Resources, func(r ResourceStatus) bool { return r.State == StateMissing })
	case v.retry && v.warning:
		// Failing to look says nothing against what was last seen.
		keep = p.holds(ConditionReady) && !slices.ContainsFunc(p.outcomes, func(o settle.Outcome) bool { return !o.Plan.UpToDate() })
	}
	if v.reason != ReasonPaused {
		p.status.ObservedGeneration = p.generation
	}
	if !keep {
		kube.SetCondition(&p.status.Conditions, p.obj, ConditionReady, ready, v.reason, v.message)
	}
	return kube.SetCondition(&p.status.Conditions, p.obj, ConditionSynced, synced, v.reason, v.message)
}

// holds reports whether a condition is true of the present spec.
func (p *Pass[T]) holds(conditionType string) bool {
	c := kube.CurrentCondition(p.status.Conditions, p.obj, conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}
