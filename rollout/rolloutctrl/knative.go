package rolloutctrl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

const (
	knativeServiceLabel  = "serving.knative.dev/service"
	knativeRevisionLabel = "serving.knative.dev/revision"
)

var knativeServiceKind = schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: rollout.KindKnativeService}

func knativeObject(kind string) *unstructured.Unstructured {
	return kube.Unstructured(knativeServiceKind.GroupVersion().WithKind(kind))
}

// knativeStatus is what the status of every Knative object has.
type knativeStatus struct {
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// decodeKnative reads a Knative object into into, and returns its Ready
// condition at its present generation.
func decodeKnative[T any](u *unstructured.Unstructured, into *T) (metav1.Condition, error) {
	ready := metav1.Condition{Status: metav1.ConditionUnknown}
	var s knativeStatus
	decode := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := cmp.Or(decode(u.Object, into), decode(u.Object, &s)); err != nil {
		return ready, fmt.Errorf("read Knative %s %s: %w", u.GetKind(), u.GetName(), err)
	}
	if s.Status.ObservedGeneration == u.GetGeneration() {
		ready = ptr.Deref(meta.FindStatusCondition(s.Status.Conditions, "Ready"), ready)
	}
	return ready, nil
}

// getKnative is decodeKnative for an object that it reads first, and that is nil
// if it does not exist.
func getKnative[T any](ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, kind, name string, into *T) (*unstructured.Unstructured, metav1.Condition, error) {
	if !isObjectName(name) {
		return nil, metav1.Condition{}, refuse(rollout.ReasonInvalidSpec, "routeRef.name %q is not a valid object name", name)
	}
	u := knativeObject(kind)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: ro.Namespace, Name: name}, u); err != nil {
		return nil, metav1.Condition{}, client.IgnoreNotFound(err)
	}
	ready, err := decodeKnative(u, into)
	return u, ready, err
}

// knativeDriver drives a stock Knative Service: traffic through its spec, and
// pods through its Revisions' scale annotations.
type knativeDriver struct {
	client client.Client
	cache  client.Reader
}

func (knativeDriver) watches() []client.Object {
	return []client.Object{knativeObject("Service"), knativeObject("Route"), knativeObject("Revision")}
}

func (d knativeDriver) observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*observation, error) {
	ref, v := routeOf(ro), newObservation()
	v.service = &rollout.Service{}
	service, _, err := getKnative(ctx, reader, ro, "Service", ref.Name, v.service)
	if service == nil {
		return nil, cmp.Or(err, refuse(rollout.ReasonRouteMissing, "%s does not exist", routerName(ref)))
	}
	v.refusal = resolveTarget(ro.Spec.TargetRevisions, v.service)
	served, err := observeKnativeRoute(ctx, reader, ro, v)
	if err != nil {
		return nil, err
	}
	revisions, err := readRevisions(ctx, reader, ro.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}

	names, goal := ro.RevisionNames(), ro.Spec.TargetRevisions
	if ro.Status.AbortReason != "" {
		goal = ro.Status.Goal()
	}
	for _, e := range v.Traffic {
		names = append(names, e.RevisionName)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		revision := revisions[name]
		if revision == nil {
			v.missing[name], v.Revisions[name] = "Revision "+name, rollout.Pods{Missing: true}
			if other, _, _ := getKnative(ctx, reader, ro, "Revision", name, &rollout.Revision{}); other != nil {
				v.refuse(rollout.ReasonConflict, "Revision %s does not belong to %s", name, routerName(ref))
			}
			continue
		}
		v.refusal = cmp.Or(v.refusal, revision.fault)
		for _, entries := range [][]rollout.TargetRevision{ro.Spec.TargetRevisions, ro.Spec.InitialRevisions, v.Traffic} {
			revision.defaultScales(entries)
		}
		if v.Revisions[name], err = d.countPods(ctx, reader, revision, v.Traffic, goal); err != nil {
			return nil, err
		}
	}

	v.selector = func([]string) string { return knativeServiceLabel + "=" + ref.Name }
	v.writes = func(step rollout.Step) ([]write, error) {
		return d.writes(step, service, v.service, served, revisions), nil
	}
	return v, nil
}

// resolveTarget names the newest Revision in each entry that follows it.
func resolveTarget(target []rollout.TargetRevision, service *rollout.Service) error {
	for i := range target {
		e := &target[i]
		if faults := validation.IsDNS1035Label(e.Tag); e.Tag != "" && len(faults) > 0 {
			return refuse(rollout.ReasonInvalidSpec, "the tag %q is not valid: %s", e.Tag, faults[0])
		}
		if ptr.Deref(e.LatestRevision, e.RevisionName == "") {
			if e.RevisionName = service.Status.LatestCreatedRevisionName; e.RevisionName == "" {
				return refuse(rollout.ReasonRevisionMissing, "Knative Service %s has created no Revision yet", service.Name)
			}
		}
	}
	return nil
}

// observeKnativeRoute sets the traffic in v, and returns what the Route serves.
func observeKnativeRoute(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, v *observation) ([]rollout.TargetRevision, error) {
	var route rollout.Route
	_, ready, err := getKnative(ctx, reader, ro, "Route", v.service.Name, &route)
	// Where the Service still floats on its latest ready Revision, only the
	// Route knows which that is.
	traffic := v.service.Spec.Traffic
	if len(traffic) == 0 || slices.ContainsFunc(traffic, func(e rollout.TargetRevision) bool { return e.RevisionName == "" }) {
		traffic = route.Status.Traffic
	}
	v.Traffic = slices.Clone(traffic)
	switch served := rollout.SplitOf(route.Status.Traffic); {
	case ready.Status != metav1.ConditionTrue:
		v.Cause = cmp.Or(ready.Message, "the Route is not ready")
	case !maps.Equal(served, rollout.SplitOf(traffic)):
		v.Cause = "the Route serves " + served.String()
	default:
		v.Confirmed = true
	}
	return route.Status.Traffic, err
}

func hasRevision(traffic []rollout.TargetRevision, name string) bool {
	return slices.ContainsFunc(traffic, func(e rollout.TargetRevision) bool { return e.RevisionName == name })
}

// countPods leaves out the pods that are the autoscaler's business: those of a
// Revision that only a tag or another Route reaches, and the last one of a
// Revision that nothing reaches, which stays for good where nothing scales to zero.
func (d knativeDriver) countPods(ctx context.Context, reader client.Reader, revision *knativeRevision, traffic, goal []rollout.TargetRevision) (pods rollout.Pods, err error) {
	name := revision.own.Name
	listed := hasRevision(traffic, name)
	tagged := slices.ContainsFunc(traffic, func(e rollout.TargetRevision) bool { return e.RevisionName == name && e.Tag != "" })
	idle := revision.pinned == 0 && rollout.SplitOf(traffic)[name] == 0 && rollout.SplitOf(goal)[name] == 0
	if idle && (tagged || revision.hasOtherRoute()) {
		return rollout.Pods{}, nil
	}

	var list appsv1.DeploymentList
	err = reader.List(ctx, &list, client.InNamespace(revision.object.GetNamespace()), client.MatchingLabels{knativeRevisionLabel: name})
	if err == nil && len(list.Items) > 0 {
		pods, err = countPods(ctx, d.cache, &list.Items[0])
	}
	switch {
	case listed:
		pods.Requested = cmp.Or(revision.pinned, pods.Requested)
	case revision.pinned == 0 && pods.Requested == 1:
		pods = rollout.Pods{Live: max(0, pods.Live-1), Terminating: pods.Terminating}
	}
	pods.OnDemand = !revision.failed
	return pods, err
}

// writes pins Revisions before it lists them, and releases them only once the
// Route has let go of them. Otherwise one would start pods for its own min-scale.
func (d knativeDriver) writes(step rollout.Step, object *unstructured.Unstructured, service *rollout.Service, served []rollout.TargetRevision, revisions map[string]*knativeRevision) []write {
	if step.Traffic == nil && step.Replicas == nil {
		return nil
	}
	// Knative ignores min-scale on a Revision that is not listed, and max-scale
	// cannot be 0, so to be listed is to be allowed pods.
	var traffic []rollout.TargetRevision
	list := func(name, tag string, percent int64) {
		traffic = append(traffic, rollout.TargetRevision{RevisionName: name, Tag: tag, Percent: &percent, LatestRevision: new(false)})
	}
	for _, e := range step.Traffic {
		if *e.Percent > 0 || e.Tag != "" {
			list(e.RevisionName, e.Tag, *e.Percent)
		}
	}

	var pins, releases []write
	goal := rollout.SplitOf(step.Status.Goal())
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		revision := revisions[name]
		var scales rollout.TargetRevision
		if i := slices.IndexFunc(step.Traffic, func(e rollout.TargetRevision) bool { return e.RevisionName == name }); i >= 0 {
			scales = step.Traffic[i]
		}
		pods, planned := step.Replicas[name]
		wasListed := hasRevision(service.Spec.Traffic, name)
		if !planned && !step.Status.Finished && wasListed {
			pods = revision.pinned
		}
		switch {
		case revision.fault != nil:
		case pods > 0:
			pins = append(pins, revision.pin(d.client, pods)...)
		case !hasRevision(traffic, name):
			if !wasListed && !hasRevision(served, name) {
				releases = append(releases, revision.restore(d.client)...)
			}
		case planned:
			releases = append(releases, revision.release(d.client, 0, scales.MaxScale)...)
		case step.Status.Finished:
			releases = append(releases, revision.release(d.client, rollout.PodsFor(ptr.Deref(scales.MinScale, 0), goal[name]), scales.MaxScale)...)
		}
		// A failed Revision keeps the whole Route from changing, so one that is
		// on its way out is unlisted as soon as it has no traffic.
		if pods > 0 && !hasRevision(traffic, name) && (!revision.failed || goal[name] > 0) {
			list(name, "", 0)
		}
	}
	if step.Traffic == nil || equality.Semantic.DeepEqual(traffic, service.Spec.Traffic) {
		return slices.Concat(pins, releases)
	}
	route := write{fmt.Sprintf("set the traffic of Knative Service %s to %s", service.Name, rollout.SplitOf(traffic)), func(ctx context.Context) error {
		return patchUnchanged(ctx, d.client, object, patchOperation{"add", "/spec/traffic", traffic})
	}}
	return slices.Concat(pins, []write{route}, releases)
}

// warnOfBypass reports a template whose pods start before any stage can hold
// them back.
func warnOfBypass(step *rollout.Step, ro *rollout.RolloutOrchestrator, service *rollout.Service) {
	for _, name := range []string{"min-scale", "minScale", "initial-scale", "initialScale"} {
		key := "autoscaling.knative.dev/" + name
		if pods := rollout.ReadIntServiceAnnotation(service, key); pods != nil && *pods > step.Surge {
			kube.SetCondition(&step.Status.Conditions, ro, rollout.ConditionBudgetBypassed, true, rollout.ConditionBudgetBypassed, fmt.Sprintf(
				"the template's %s starts each new Revision with %d pods, and a stage may add %d: put minScale in targetRevisions instead", key, *pods, step.Surge))
			return
		}
	}
	meta.RemoveStatusCondition(&step.Status.Conditions, rollout.ConditionBudgetBypassed)
}
