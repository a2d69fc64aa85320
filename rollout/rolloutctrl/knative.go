package rolloutctrl

import (
	"cmp"
	"context"
	"encoding/json"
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
	"k8s.io/apimachinery/pkg/types"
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
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(knativeServiceKind.GroupVersion().WithKind(kind))
	return u
}

// knativeStatus is what the status of every Knative object has.
type knativeStatus struct {
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// getKnative reads a Knative object into into, and returns its Ready condition
// at its present generation. The object is nil if it does not exist.
func getKnative[T any](ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, kind, name string, into *T) (*unstructured.Unstructured, metav1.Condition, error) {
	u, ready := knativeObject(kind), metav1.Condition{Status: metav1.ConditionUnknown}
	if found, err := get(ctx, reader, ro, name, u); !found {
		return nil, ready, err
	}
	var s knativeStatus
	decode := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := cmp.Or(decode(u.Object, into), decode(u.Object, &s)); err != nil {
		return nil, ready, fmt.Errorf("read Knative %s %s: %w", kind, name, err)
	}
	if s.Status.ObservedGeneration == u.GetGeneration() {
		ready = ptr.Deref(meta.FindStatusCondition(s.Status.Conditions, "Ready"), ready)
	}
	return u, ready, nil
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

func (d knativeDriver) observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*view, error) {
	ref, v := routeOf(ro), newView()
	v.service = &rollout.Service{}
	service, _, err := getKnative(ctx, reader, ro, "Service", ref.Name, v.service)
	if service == nil {
		return nil, cmp.Or(err, refuse(rollout.ReasonRouteMissing, "%s does not exist", routerName(ref)))
	}
	if err := resolveTarget(ro.Spec.TargetRevisions, v.service); err != nil {
		return nil, err
	}
	if err := v.observeRoute(ctx, reader, ro); err != nil {
		return nil, err
	}

	names := ro.RevisionNames()
	for _, e := range v.Traffic {
		names = append(names, e.RevisionName)
	}
	revisions := map[string]*knativeRevision{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		revision, err := readRevision(ctx, reader, ro, name)
		if err != nil {
			return nil, err
		}
		if revision == nil {
			v.missing[name] = "Revision"
			continue
		}
		revisions[name] = revision
		for _, entries := range [][]rollout.TargetRevision{ro.Spec.TargetRevisions, ro.Spec.InitialRevisions, v.Traffic} {
			revision.lendScales(entries)
		}
		if revision.pinned == 0 && isPreview(name, v.Traffic, ro.Spec.TargetRevisions) {
			continue
		}
		if v.Revisions[name], err = d.countPods(ctx, reader, revision); err != nil {
			return nil, err
		}
	}

	v.writes = func(step rollout.Step) ([]write, error) { return d.writes(step, service, v.service, revisions) }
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

func (v *view) observeRoute(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) error {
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
	return err
}

// isPreview reports whether a revision is reached by its tag alone, and is to
// stay so. Its pods are then the autoscaler's business, and not in the budget.
func isPreview(name string, traffic, target []rollout.TargetRevision) bool {
	return rollout.SplitOf(traffic)[name] == 0 && rollout.SplitOf(target)[name] == 0 &&
		slices.ContainsFunc(traffic, func(e rollout.TargetRevision) bool { return e.RevisionName == name && e.Tag != "" })
}

func (d knativeDriver) countPods(ctx context.Context, reader client.Reader, revision *knativeRevision) (pods rollout.Pods, err error) {
	var list appsv1.DeploymentList
	err = reader.List(ctx, &list, client.InNamespace(revision.object.GetNamespace()), client.MatchingLabels{knativeRevisionLabel: revision.own.Name})
	if err == nil && len(list.Items) > 0 {
		pods, err = countPods(ctx, d.cache, &list.Items[0])
	}
	pods.Requested = cmp.Or(revision.pinned, pods.Requested)
	return pods, err
}

// writes pins Revisions before it lists them, or one would start with its own
// min-scale, and unlists them before it releases them.
func (d knativeDriver) writes(step rollout.Step, object *unstructured.Unstructured, service *rollout.Service, revisions map[string]*knativeRevision) ([]write, error) {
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
		named := func(e rollout.TargetRevision) bool { return e.RevisionName == name }
		var scales rollout.TargetRevision
		if i := slices.IndexFunc(step.Traffic, named); i >= 0 {
			scales = step.Traffic[i]
		}
		pods, planned := step.Replicas[name]
		switch {
		case pods > 0:
			pins = append(pins, revision.pin(d.client, pods)...)
		case planned:
			releases = append(releases, revision.release(d.client, 0, scales.MaxScale)...)
		case step.Status.Finished && slices.ContainsFunc(step.Status.Goal(), named):
			releases = append(releases, revision.release(d.client, rollout.PodsFor(ptr.Deref(scales.MinScale, 0), goal[name]), scales.MaxScale)...)
		default:
			pods = revision.pinned
		}
		// A failed Revision keeps the whole Route from changing, so one that is
		// on its way out is unlisted as soon as it has no traffic.
		if pods > 0 && !slices.ContainsFunc(traffic, named) && (!revision.failed || goal[name] > 0) {
			list(name, "", 0)
		}
	}
	if step.Traffic == nil || equality.Semantic.DeepEqual(traffic, service.Spec.Traffic) {
		return slices.Concat(pins, releases), nil
	}

	patch, err := json.Marshal([]patchOperation{
		{"add", "/spec/traffic", traffic},
		{"replace", "/metadata/resourceVersion", service.ResourceVersion},
	})
	route := write{fmt.Sprintf("set the traffic of Knative Service %s to %s", service.Name, rollout.SplitOf(traffic)), func(ctx context.Context) error {
		return d.client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
	}}
	return slices.Concat(pins, []write{route}, releases), err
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
