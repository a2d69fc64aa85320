package rolloutctrl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

const (
	// finalizer keeps an orchestrator until it has handed its workload back.
	finalizer = "rollout.settle.dev/hand-back"
	// annotationTakeover is on a workload's Deployment from when it is paused until
	// its ReplicaSets are gone. It names the revision that is a copy of it.
	annotationTakeover = "rollout.settle.dev/takeover"
)

// workload is an ordinary Deployment, the source, that an orchestrator has taken
// over. Each template that it has had is a revision: a Deployment and a Service of
// their own. The source and its Service count as one more revision, so taking it
// over and handing it back are rollouts like any other.
//
// The source is paused from the start, so that a new template starts no pod by
// itself. Once it has no pods its ReplicaSets are deleted too. It is then parked:
// whatever replicas are applied to it, Kubernetes has nothing to scale. Its
// Service goes on selecting the pods of all revisions, so a route that is applied
// again still reaches them.
//
// A nil workload stands for revisions that are made by hand.
type workload struct {
	httpRouteDriver
	ro                *rollout.RolloutOrchestrator
	name, serviceName string

	source  *appsv1.Deployment // nil if it does not exist
	service *corev1.Service    // likewise
	retired bool               // the source's own pods have no part left to play
	latest  string             // the revision of the source's template

	// What has been made for the revisions, by name.
	deployments map[string]*appsv1.Deployment
	services    map[string]*corev1.Service
	// unused holds those of them that have no pods, and that no route lists.
	unused []string
}

func (w *workload) isSource(revision string) bool { return w != nil && revision == w.name }

// isParked reports whether a revision is the source, and its replicas mean nothing.
func (w *workload) isParked(revision string) bool { return w.isSource(revision) && w.retired }

func (w *workload) retiredSource() string {
	if w == nil || !w.retired {
		return ""
	}
	return w.name
}

// willMake reports whether a revision is made whenever it is needed.
func (w *workload) willMake(revision string) bool {
	return w != nil && revision == w.latest && w.service != nil
}

func (w *workload) made(revision string) bool {
	return w != nil && (revision == w.latest || w.deployments[revision] != nil || w.services[revision] != nil)
}

// isTaken reports whether somebody else's object has the latest revision's name.
func (w *workload) isTaken(obj client.Object) bool {
	return w != nil && obj.GetName() == w.latest && obj.GetLabels()[labelOrchestrator] != w.ro.Name
}

func (w *workload) serviceOf(revision string) string {
	if w.isSource(revision) {
		return w.serviceName
	}
	return revision
}

func (w *workload) revisionOf(service string) string {
	if w != nil && service == w.serviceName {
		return w.name
	}
	return service
}

func (w *workload) leaving() bool { return w.ro.DeletionTimestamp != nil }

// readWorkload returns nil if ro has none. Otherwise it gives ro its target.
func (d httpRouteDriver) readWorkload(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, v *observation) (w *workload, err error) {
	ref := ro.Spec.WorkloadRef
	if ref == nil {
		return nil, nil
	}
	w = &workload{httpRouteDriver: d, ro: ro, name: ref.Name, serviceName: cmp.Or(ref.ServiceName, ref.Name)}
	for _, name := range []string{w.name, w.serviceName} {
		if faults := validation.IsDNS1123Label(name); len(faults) > 0 {
			return nil, refuse(rollout.ReasonInvalidSpec, "%q in workloadRef is not valid: %s", name, faults[0])
		}
	}
	if len(validation.IsDNS1035Label(ro.Name)) > 0 || len(ro.Name) > maxOrchestratorName {
		return nil, refuse(rollout.ReasonInvalidSpec, "the orchestrator's name begins those of Services, so it must start with a letter, and have no dot and at most %d characters", maxOrchestratorName)
	}
	if w.source, err = find[appsv1.Deployment](ctx, reader, ro, w.name); err != nil {
		return nil, err
	}
	if w.service, err = find[corev1.Service](ctx, reader, ro, w.serviceName); err != nil {
		return nil, err
	}
	if err := w.listRevisions(ctx, reader); err != nil {
		return nil, err
	}

	switch {
	case w.source == nil:
		v.refuse(rollout.ReasonRevisionMissing, "Deployment %s does not exist", w.name)
		return w, nil
	case w.leaving():
	case w.service == nil:
		v.refuse(rollout.ReasonRevisionMissing, "Service %s does not exist: workloadRef.serviceName must name the Service of Deployment %s", w.serviceName, w.name)
	case !selects(w.service, w.source):
		v.refuse(rollout.ReasonConflict, "Service %s does not select the pods of Deployment %s", w.serviceName, w.name)
	}
	if w.latest, err = w.nameRevision(); err != nil {
		return nil, err
	}
	w.completeSpec()
	return w, nil
}

// completeSpec sets the target, and what else follows from the source.
func (w *workload) completeSpec() {
	spec, status := &w.ro.Spec, &w.ro.Status
	started := len(status.TargetRevisions) > 0
	wayBack := !status.Finished && hasRevision(status.InitialRevisions, w.name)
	w.retired = started && !slices.Contains(status.Revisions, w.name) && !wayBack

	target := w.latest
	if w.leaving() && !w.source.Spec.Paused {
		target, w.retired = w.name, false
	}
	spec.TargetRevisions = rollout.Split{target: 100}.TargetRevisions()

	// The pods of a takeover and of a hand-back are nothing new, so they are not judged.
	if w.leaving() || !w.retired && (!w.source.Spec.Paused || w.source.Annotations[annotationTakeover] == w.latest) {
		spec.Analysis = nil
	}
	if replicas := w.source.Spec.Replicas; w.retired && ptr.Deref(replicas, 0) > 0 {
		spec.Replicas = cmp.Or(spec.Replicas, replicas)
	}
	spec.Replicas = cmp.Or(spec.Replicas, status.Replicas)
}

// findUnused finds the revisions that could be deleted, and whether anything is
// left to hand back.
func (w *workload) findUnused(ctx context.Context, rules rules, v *observation) error {
	if w == nil {
		return nil
	}
	names := slices.Concat(slices.Collect(maps.Keys(w.deployments)), slices.Collect(maps.Keys(w.services)))
	listed, weighted := rules.backends()
	var inUse []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		routed, elsewhere, err := rules.usage(ctx, w.cache, w.ro.Namespace, name)
		if err != nil {
			return err
		}
		if elsewhere {
			inUse = append(inUse, name)
		} else if !routed && !slices.Contains(listed, name) && v.Confirmed {
			w.unused = append(w.unused, name)
		}
	}

	started := len(w.ro.Status.TargetRevisions) > 0
	switch {
	case !w.leaving():
		if !started && !slices.ContainsFunc(weighted, func(name string) bool { return w.isSource(name) || w.made(name) }) {
			v.refuse(rollout.ReasonConflict, "no rule sends traffic to Service %s: workloadRef.serviceName must name the one that the routes use", w.serviceName)
		}
		v.holdsWorkload = started || v.refusal == nil
	case w.source == nil:
		v.holdsWorkload = slices.ContainsFunc(listed, func(name string) bool { return !w.isSource(name) && (w.made(name) || v.Revisions[name].Missing) })
	default:
		back := !started || maps.Equal(rollout.SplitOf(w.ro.Status.StageRevisionStatus), rollout.Split{w.name: 100})
		v.holdsWorkload = w.source.Spec.Paused || !back || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(inUse, name) })
	}
	return nil
}

// writes looks after the source and the revisions' objects. Scaling them and
// routing to them is the same as for any revision.
func (w *workload) writes(step rollout.Step) []write {
	if w == nil || w.source == nil || step.Traffic == nil && step.Replicas == nil && !w.retired && !w.leaving() {
		return nil
	}
	writes := w.nextSourceWrite()
	if slices.Contains(step.Status.Revisions, w.latest) && w.service != nil {
		writes = append(writes, w.makeLatest(step.Replicas[w.latest])...)
	}
	for _, name := range w.unused {
		wayBack := !step.Status.Finished && !w.leaving() && hasRevision(step.Status.InitialRevisions, name)
		if len(step.Status.TargetRevisions) > 0 && !wayBack && !slices.Contains(step.Status.Revisions, name) {
			writes = append(writes, w.deleteRevision(name)...)
		}
	}
	return writes
}

// nextSourceWrite returns the next write that pauses, parks or resumes the source.
func (w *workload) nextSourceWrite() []write {
	source := w.source.DeepCopy()
	_, hasReplicaSets := source.Annotations[annotationTakeover]
	patch := func(what string) []write {
		return []write{{fmt.Sprintf("%s Deployment %s", what, w.name), func(ctx context.Context) error {
			return w.client.Patch(ctx, source, kube.LockedPatch(w.source))
		}}}
	}
	switch {
	case w.leaving() && !source.Spec.Paused:
		return nil
	case w.leaving() && w.wasRejected():
		return []write{w.revertTemplate()}
	case w.leaving():
		if source.Spec.Paused = false; w.retired {
			source.Spec.Replicas = new(int32(0))
		}
		delete(source.Annotations, annotationTakeover)
		return patch("resume")
	case !source.Spec.Paused || !w.retired && !hasReplicaSets:
		source.Spec.Paused = true
		metav1.SetMetaDataAnnotation(&source.ObjectMeta, annotationTakeover, cmp.Or(source.Annotations[annotationTakeover], w.latest))
		return patch("pause")
	case !w.retired || !hasReplicaSets:
		return nil
	case ptr.Deref(source.Spec.Replicas, 1) > 0:
		source.Spec.Replicas = new(int32(0))
		return patch("empty")
	case source.Status.ObservedGeneration < source.Generation || source.Status.Replicas > 0:
		return nil
	}
	delete(source.Annotations, annotationTakeover)
	park := patch("park")[0]
	return []write{{park.what, func(ctx context.Context) error {
		if err := w.deleteReplicaSets(ctx); err != nil {
			return err
		}
		return park.do(ctx)
	}}}
}

func (w *workload) deleteReplicaSets(ctx context.Context) error {
	var list appsv1.ReplicaSetList
	if err := w.live.List(ctx, &list, client.InNamespace(w.ro.Namespace), client.MatchingLabels(w.source.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	for i := range list.Items {
		if set := &list.Items[i]; metav1.IsControlledBy(set, w.source) {
			if err := w.client.Delete(ctx, set); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// wasRejected reports whether the source's template is that of an aborted
// release. Handed back so, it would roll out after all.
func (w *workload) wasRejected() bool {
	status := &w.ro.Status
	good := w.deployments[w.lastGood()]
	return status.AbortReason != "" && hasRevision(status.TargetRevisions, w.latest) && good != nil &&
		!equality.Semantic.DeepEqual(templateOf(good), w.source.Spec.Template)
}

func (w *workload) lastGood() string {
	if initial := w.ro.Status.InitialRevisions; len(initial) > 0 {
		return slices.MaxFunc(initial, func(a, b rollout.TargetRevision) int {
			return cmp.Compare(ptr.Deref(a.Percent, 0), ptr.Deref(b.Percent, 0))
		}).RevisionName
	}
	return ""
}
