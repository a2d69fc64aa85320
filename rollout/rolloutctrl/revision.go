package rolloutctrl

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/rollout"
)

// What the driver keeps on a Knative Revision.
const (
	// annotationPinned holds the pods that min-scale and max-scale are both set to.
	annotationPinned = "rollout.settle.dev/pinned"
	// annotationOwnScale holds, as a JSON object, those of scaleKeys that the Revision
	// had, for as long as they are overridden.
	annotationOwnScale = "rollout.settle.dev/own-scale"
)

// scaleKeys are the annotations that a pin replaces. Knative's webhook refuses
// an activation-scale outside min-scale and max-scale, so it is set aside too.
var scaleKeys = []string{rollout.AnnotationMinScale, rollout.AnnotationMaxScale, "autoscaling.knative.dev/activation-scale"}

// knativeRevision is a Revision whose scales may be overridden.
type knativeRevision struct {
	object *unstructured.Unstructured
	failed bool
	pinned int32 // 0 if it is not

	// What it has without our overrides.
	own            rollout.RevisionRecord
	ownAnnotations map[string]string
	ownScale       string // a value for annotationOwnScale
}

// readRevision returns nil if the Revision does not exist.
func readRevision(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, name string) (*knativeRevision, error) {
	var revision rollout.Revision
	object, ready, err := getKnative(ctx, reader, ro, "Revision", name, &revision)
	if object == nil {
		return nil, err
	}
	if ref := routeOf(ro); revision.Labels[knativeServiceLabel] != ref.Name {
		return nil, refuse(rollout.ReasonConflict, "Revision %s does not belong to %s", name, routerName(ref))
	}
	r := &knativeRevision{
		object:         object,
		failed:         ready.Status == metav1.ConditionFalse,
		pinned:         max(0, ptr.Deref(rollout.ReadIntAnnotation(&revision, annotationPinned), 0)),
		ownAnnotations: map[string]string{},
	}
	maps.Copy(r.ownAnnotations, revision.Annotations)

	scales := map[string]string{}
	saved, overridden := revision.Annotations[annotationOwnScale]
	for _, key := range scaleKeys {
		if value, ok := revision.Annotations[key]; ok && !overridden {
			scales[key] = value
		}
		delete(r.ownAnnotations, key)
	}
	if overridden {
		if err := json.Unmarshal([]byte(saved), &scales); err != nil {
			return nil, refuse(rollout.ReasonInvalidConfig, "Revision %s: %s is %q: %v", name, annotationOwnScale, saved, err)
		}
	}
	maps.Copy(r.ownAnnotations, scales)
	delete(r.ownAnnotations, annotationPinned)
	delete(r.ownAnnotations, annotationOwnScale)
	encoded, err := json.Marshal(scales)
	if err != nil {
		return nil, err
	}
	r.ownScale, revision.Annotations = string(encoded), r.ownAnnotations
	r.own, err = rollout.NewRevisionRecord(&revision)
	return r, err
}

// lendScales gives the Revision's own scales to its entries, where none of them
// sets one.
func (r *knativeRevision) lendScales(entries []rollout.TargetRevision) {
	low, high := rollout.ReadIntRevisionRecord(r.own)
	var first *rollout.TargetRevision
	for i := range entries {
		e := &entries[i]
		if e.RevisionName != r.own.Name {
			continue
		}
		if first == nil {
			first = e
		}
		if e.MinScale != nil {
			low = nil
		}
		if e.MaxScale != nil {
			high = nil
		}
	}
	if first != nil && low != nil {
		first.MinScale = low
	}
	if first != nil && high != nil {
		first.MaxScale = high
	}
}

// pin makes the autoscaler keep exactly pods.
func (r *knativeRevision) pin(c client.Client, pods int32) []write {
	want, count := maps.Clone(r.ownAnnotations), strconv.Itoa(int(pods))
	for _, key := range scaleKeys {
		delete(want, key)
	}
	want[rollout.AnnotationMinScale], want[rollout.AnnotationMaxScale], want[annotationPinned], want[annotationOwnScale] = count, count, count, r.ownScale
	return r.annotate(c, fmt.Sprintf("pin Revision %s at %d pods", r.own.Name, pods), want)
}

// release hands the Revision back to the autoscaler, with a floor, and with its
// own max-scale unless ceiling is set.
func (r *knativeRevision) release(c client.Client, floor int32, ceiling *int32) []write {
	want := maps.Clone(r.ownAnnotations)
	if floor != ptr.Deref(r.own.MinScale, 0) {
		want[annotationOwnScale] = r.ownScale
	}
	if _, overridden := r.object.GetAnnotations()[annotationOwnScale]; overridden || want[annotationOwnScale] != "" {
		want[rollout.AnnotationMinScale] = strconv.Itoa(int(floor))
	}
	if ceiling != nil && !ptr.Equal(ceiling, r.own.MaxScale) {
		want[rollout.AnnotationMinScale], want[rollout.AnnotationMaxScale], want[annotationOwnScale] = strconv.Itoa(int(floor)), strconv.Itoa(int(*ceiling)), r.ownScale
	}
	return r.annotate(c, "release Revision "+r.own.Name, want)
}

// annotate returns no write if the Revision has the annotations already.
func (r *knativeRevision) annotate(c client.Client, what string, want map[string]string) []write {
	if maps.Equal(want, r.object.GetAnnotations()) {
		return nil
	}
	return []write{{what, func(ctx context.Context) error {
		changed := r.object.DeepCopy()
		changed.SetAnnotations(want)
		return c.Patch(ctx, changed, client.MergeFrom(r.object))
	}}}
}
