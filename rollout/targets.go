package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GetFinalTargetRevision returns the split that a Service's spec asks for, with
// its order and tags. No traffic means all of it to the latest revision.
//
// The latest is the Configuration's latestCreatedRevisionName, or else the name
// that Knative will give it. A revision's scales come from its record, or from
// the Service's template if it has none. Config may be nil.
func GetFinalTargetRevision(service *Service, config *Configuration, records map[string]RevisionRecord) []TargetRevision {
	traffic := service.Spec.Traffic
	if len(traffic) == 0 {
		traffic = []TargetRevision{{}}
	}
	return resolve(traffic, service, config, records)
}

// GetInitialTargetRevision is like [GetFinalTargetRevision] for the split that
// route serves now, sorted by revision, with each revision's untagged entries
// summed. It returns nil if route is nil or serves nothing.
func GetInitialTargetRevision(service *Service, config *Configuration, records map[string]RevisionRecord, route *Route) []TargetRevision {
	if route == nil {
		return nil
	}
	return consolidate(resolve(route.Status.Traffic, service, config, records))
}

func resolve(traffic []TargetRevision, service *Service, config *Configuration, records map[string]RevisionRecord) []TargetRevision {
	if config == nil {
		config = &Configuration{Status: service.Status}
	}
	latest := cmp.Or(config.Status.LatestCreatedRevisionName, fmt.Sprintf("%s-%05d", service.Name, max(1, config.Generation)))
	template, _ := readRecord("", &service.Spec.Template) // ReadSettings refuses a bad scale

	entries := normalize(traffic)
	for i := range entries {
		e := &entries[i]
		e.RevisionName = cmp.Or(e.RevisionName, latest)
		e.LatestRevision = new(e.RevisionName == latest)
		record, ok := records[e.RevisionName]
		if !ok {
			record = template
		}
		e.MinScale, e.MaxScale = ReadIntRevisionRecord(record)
	}
	return entries
}

// consolidate sorts normalized entries, and sums each revision's untagged ones.
func consolidate(entries []TargetRevision) []TargetRevision {
	slices.SortStableFunc(entries, func(a, b TargetRevision) int {
		return cmp.Or(cmp.Compare(a.RevisionName, b.RevisionName), cmp.Compare(a.Tag, b.Tag))
	})
	var out []TargetRevision
	for _, e := range entries {
		if last := len(out) - 1; last >= 0 && e.Tag == "" && out[last].RevisionName == e.RevisionName {
			*out[last].Percent += *e.Percent
			continue
		}
		out = append(out, e)
	}
	return out
}

// NewInitialFinalTargetRev returns an orchestrator that leads a Service from
// initial to target. It has the Service's name, and the Service controls it.
func NewInitialFinalTargetRev(initial, target []TargetRevision, service *Service) *RolloutOrchestrator {
	owner := metav1.NewControllerRef(service, schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: KindKnativeService})
	return &RolloutOrchestrator{
		TypeMeta: metav1.TypeMeta{APIVersion: GroupVersion.String(), Kind: "RolloutOrchestrator"},
		ObjectMeta: metav1.ObjectMeta{
			Name:            service.Name,
			Namespace:       service.Namespace,
			Labels:          map[string]string{"serving.knative.dev/service": service.Name},
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: RolloutOrchestratorSpec{InitialRevisions: cloneEntries(initial), TargetRevisions: cloneEntries(target)},
	}
}

// UpdateInitialFinalTargetRev gives ro a new target, and reports whether that
// starts a new rollout: a change of order, tags or scales does not.
//
// A new rollout has no stage or deadline yet. It starts from the split that
// route serves, else from observed's if that is confirmed, else from the last
// one that ro saw confirmed. Route may be nil.
func UpdateInitialFinalTargetRev(target []TargetRevision, ro *RolloutOrchestrator, route *Route, observed Observed) bool {
	previous := ro.Spec.TargetRevisions
	ro.Spec.TargetRevisions = cloneEntries(target)
	if maps.Equal(SplitOf(previous), SplitOf(target)) {
		return false
	}
	live := ro.Status.StageRevisionStatus
	switch {
	case route != nil && len(route.Status.Traffic) > 0:
		live = route.Status.Traffic
	case observed.Confirmed && len(observed.Traffic) > 0:
		live = observed.Traffic
	}
	ro.Spec.InitialRevisions = withScales(consolidate(normalize(live)), previous, ro.Status.StageRevisionStatus, ro.Spec.InitialRevisions)
	ro.Status.StageTargetRevisions, ro.Status.TargetFinishTime = nil, nil
	return true
}
