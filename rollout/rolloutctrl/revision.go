package rolloutctrl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/rollout"
)

// What the driver keeps on a Knative Revision. Knative copies a Revision's
// annotations to its pod template, where a change restarts the pods, unless they
// have its autoscaler's prefix.
const (
	// annotationPinned holds the pods that min-scale and max-scale are both set to.
	annotationPinned = "autoscaling.knative.dev/settle-pinned"
	// annotationOwnScale holds, as a JSON object, those of scaleKeys that the Revision
	// had, for as long as they are overridden.
	annotationOwnScale = "autoscaling.knative.dev/settle-own-scale"

	annotationActivationScale = "autoscaling.knative.dev/activation-scale"
	annotationRoutes          = "serving.knative.dev/routes"
)

// formerKeys are the names under which the first release stored the same. They
// are read, and replaced at the next write. That restarts no pod, since Knative
// never takes an annotation that is not its own off a pod template.
var formerKeys = map[string]string{annotationPinned: "rollout.settle.dev/pinned", annotationOwnScale: "rollout.settle.dev/own-scale"}

// scaleKeys are the annotations that a pin replaces. Knative's webhook refuses
// an activation-scale outside min-scale and max-scale, so it is set aside too.
var scaleKeys = []string{rollout.AnnotationMinScale, rollout.AnnotationMaxScale, annotationActivationScale}

// knativeRevision is a Revision whose scales may be overridden.
type knativeRevision struct {
	object *unstructured.Unstructured
	failed bool
	pinned int32 // the pods that it is pinned at, or 0
	fault  error // why its scales cannot be read, which leaves them untouched

	// What the Revision has without the driver's overrides.
	own            rollout.RevisionRecord
	ownAnnotations map[string]string
	ownScale       string // a value for annotationOwnScale
}

// readRevisions returns all Revisions of a Service, since one that has left the
// rollout may still have to be given its scales back.
func readRevisions(ctx context.Context, reader client.Reader, namespace, service string) (map[string]*knativeRevision, error) {
	list := &unstructured.UnstructuredList{Object: knativeObject("RevisionList").Object}
	if err := reader.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{knativeServiceLabel: service}); err != nil {
		return nil, err
	}
	revisions := map[string]*knativeRevision{}
	for i := range list.Items {
		r, err := newRevision(&list.Items[i])
		if err != nil {
			return nil, err
		}
		revisions[r.object.GetName()] = r
	}
	return revisions, nil
}

func newRevision(object *unstructured.Unstructured) (*knativeRevision, error) {
	var revision rollout.Revision
	ready, err := decodeKnative(object, &revision)
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	maps.Copy(own, revision.Annotations)
	revision.Annotations = own
	for key, former := range formerKeys {
		if value, ok := own[former]; ok {
			own[key] = cmp.Or(own[key], value)
			delete(own, former)
		}
	}
	r := &knativeRevision{
		object:         object,
		failed:         ready.Status == metav1.ConditionFalse,
		pinned:         max(0, ptr.Deref(rollout.ReadIntAnnotation(&revision, annotationPinned), 0)),
		ownAnnotations: own,
	}

	scales := map[string]string{}
	saved, overridden := own[annotationOwnScale]
	for _, key := range scaleKeys {
		if value, ok := own[key]; ok && !overridden {
			scales[key] = value
		}
		delete(own, key)
	}
	if overridden {
		if err := json.Unmarshal([]byte(saved), &scales); err != nil {
			r.fault = refuse(rollout.ReasonInvalidConfig, "Revision %s: %s is %q: %v", revision.Name, annotationOwnScale, saved, err)
		}
	}
	maps.Copy(own, scales)
	delete(own, annotationPinned)
	delete(own, annotationOwnScale)
	encoded, err := json.Marshal(scales)
	if err != nil {
		return nil, err
	}
	r.ownScale = string(encoded)
	r.own, err = rollout.NewRevisionRecord(&revision)
	r.fault = cmp.Or(r.fault, err)
	return r, nil
}

// hasOtherRoute reports whether a Route besides its Service's own lists the Revision.
func (r *knativeRevision) hasOtherRoute() bool {
	return slices.ContainsFunc(strings.Split(r.ownAnnotations[annotationRoutes], ","), func(route string) bool {
		return route != "" && route != r.object.GetLabels()[knativeServiceLabel]
	})
}

// defaultScales gives the Revision's own scales to its entries, where none of them
// sets one.
func (r *knativeRevision) defaultScales(entries []rollout.TargetRevision) {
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

// restore gives the Revision exactly the scales that it had.
func (r *knativeRevision) restore(c client.Client) []write {
	return r.annotate(c, "restore the scales of Revision "+r.own.Name, r.ownAnnotations)
}

// release hands a Revision that stays listed back to the autoscaler, with a floor,
// and with its own max-scale unless ceiling is set. It overrides only what differs,
// since even a min-scale of 0 would hide the default in Knative's configuration.
func (r *knativeRevision) release(c client.Client, floor int32, ceiling *int32) []write {
	want := maps.Clone(r.ownAnnotations)
	if floor != ptr.Deref(r.own.MinScale, 0) {
		want[rollout.AnnotationMinScale], want[annotationOwnScale] = strconv.Itoa(int(floor)), r.ownScale
	}
	if ceiling != nil && !ptr.Equal(ceiling, r.own.MaxScale) {
		want[rollout.AnnotationMaxScale], want[annotationOwnScale] = strconv.Itoa(int(*ceiling)), r.ownScale
	}
	activation, err := strconv.Atoi(want[annotationActivationScale])
	if outside := activation < int(floor) || ceiling != nil && activation > int(*ceiling); err == nil && outside {
		delete(want, annotationActivationScale)
		want[annotationOwnScale] = r.ownScale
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
