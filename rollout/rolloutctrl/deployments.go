package rolloutctrl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

// httpRouteDriver drives revisions that are each a Deployment and a Service of
// one name, behind rules of HTTPRoutes.
type httpRouteDriver struct {
	client      client.Client
	cache, live client.Reader
	autoscalers autoscalers
}

func (httpRouteDriver) watches() []client.Object {
	return []client.Object{&gatewayv1.HTTPRoute{}, &corev1.Service{}}
}

// httpRoutePass is what the driver has read for one orchestrator, from which it then
// plans the writes.
type httpRoutePass struct {
	httpRouteDriver
	*observation
	backends
	reader client.Reader
	ro     *rollout.RolloutOrchestrator

	rules       rules
	diverged    bool                          // some rule must be given the last split again
	deployments map[string]*appsv1.Deployment // by revision, without those that do not exist
	conflicts   map[string]error              // by the Deployment that an HPA scales
}

func (d httpRouteDriver) observe(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (*observation, error) {
	s := &httpRoutePass{httpRouteDriver: d, observation: newObservation(), reader: reader, ro: ro, deployments: map[string]*appsv1.Deployment{}}
	s.services = map[string]*corev1.Service{}
	var err error
	if s.rules, err = readRules(ctx, reader, ro, s.observation); err != nil {
		return nil, err
	}
	if s.workload, err = d.readWorkload(ctx, reader, ro, s.observation); err != nil {
		return nil, err
	}
	for _, r := range s.rules {
		r.identify(s.observation, s.workload)
	}
	if err := s.readRevisions(ctx); err != nil {
		return nil, err
	}
	s.rules = slices.DeleteFunc(s.rules, (*rule).isAllForeign)
	if s.diverged = s.rules.observe(s.observation, ro.Status.WrittenSplit, s.workload.retiredSource()); s.diverged {
		ro.Status.ConfirmedAt = nil
	}
	if len(s.rules) == 0 && ro.DeletionTimestamp == nil {
		s.Confirmed = false
	}
	if err := s.readAutoscalers(ctx); err != nil {
		return nil, err
	}
	if err := s.workload.findUnused(ctx, s.rules, s.observation); err != nil {
		return nil, err
	}
	s.selector, s.writes = s.selectPods, s.plannedWrites
	return s.observation, nil
}

// readRevisions reads the orchestrator's revisions, and the Services of all that
// the rules list. Until it has a start of its own, those with traffic are it.
func (s *httpRoutePass) readRevisions(ctx context.Context) error {
	own := s.ro.RevisionNames()
	hasStart := len(s.ro.Spec.InitialRevisions) > 0 || len(s.ro.Status.TargetRevisions) > 0
	listed, weighted := s.rules.backends()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(own, listed)))) {
		service, err := find[corev1.Service](ctx, s.reader, s.ro, s.workload.serviceOf(name))
		if err != nil {
			return err
		}
		if service != nil {
			s.services[name] = service
		}
		if !slices.Contains(own, name) && !slices.Contains(weighted, name) {
			continue
		}
		if err := s.readRevision(ctx, name); err != nil {
			return err
		}
		if hasStart && !slices.Contains(own, name) && !s.workload.isSource(name) && !s.workload.made(name) {
			s.refuseUnknownBackend(name)
		}
	}
	return nil
}

func (s *httpRoutePass) readRevision(ctx context.Context, name string) error {
	deployment, err := find[appsv1.Deployment](ctx, s.reader, s.ro, name)
	if service := s.services[name]; deployment != nil && s.workload.isTaken(deployment) || service != nil && s.workload.isTaken(service) {
		s.refuse(rollout.ReasonConflict, "the name %s is taken by an object that is not this orchestrator's", name)
		return nil
	}
	var pods rollout.Pods
	if deployment != nil && !s.workload.isParked(name) {
		s.deployments[name] = deployment
		pods, err = countPods(ctx, s.cache, deployment)
	}
	if err != nil {
		return err
	}
	if !s.workload.isSource(name) { // whose Service reaches the pods of all revisions
		if _, pods.InUse, err = s.rules.usage(ctx, s.cache, s.ro.Namespace, name); err != nil {
			return err
		}
	}

	noService := s.services[name] == nil && (s.ro.DeletionTimestamp == nil || len(s.rules) > 0)
	if noService {
		pods.Ready = 0
	}
	if pods.Ready > 0 && !s.isWeighted(name) && s.reader != s.cache { // which does not hold endpoints
		if pods, err = s.checkEndpoints(ctx, name, pods); err != nil {
			return err
		}
	}
	switch {
	case s.workload.willMake(name):
	case deployment == nil:
		s.missing[name], pods.Missing = "Deployment "+name, true
		// Unless it was ours, its Service may well reach pods that we cannot see.
		pods.OnDemand = !noService && !slices.Contains(s.ro.Status.Revisions, name) && s.ro.Status.WrittenSplit[name] == 0 && s.isWeighted(name)
	case noService:
		s.missing[name], pods.Missing = "Service "+s.workload.serviceOf(name), true
	}
	s.Revisions[name] = pods
	return nil
}

// checkEndpoints counts no pod of a revision as ready while its Service is known
// to reach none. A proxy learns of the first one some time after we do, and would
// fail the revision's requests until then.
func (s *httpRoutePass) checkEndpoints(ctx context.Context, name string, pods rollout.Pods) (rollout.Pods, error) {
	var list discoveryv1.EndpointSliceList
	service := s.workload.serviceOf(name)
	err := s.reader.List(ctx, &list, client.InNamespace(s.ro.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service})
	if len(list.Items) > 0 && !slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	}) {
		pods.Ready, pods.Cause, s.unwatched = 0, fmt.Sprintf("Service %s has no ready endpoint", service), true
	}
	return pods, err
}

func (s *httpRoutePass) isWeighted(name string) bool {
	_, weighted := s.rules.backends()
	return slices.Contains(weighted, name)
}

// refuseUnknownBackend refuses a backend with traffic that is none of the revisions,
// and leaves it alone. Only if it is sure to have no pod, as a revision that was
// retired long ago is, does the planner see it, and can rescue its traffic.
func (s *httpRoutePass) refuseUnknownBackend(name string) {
	pods := s.Revisions[name]
	alive := pods.OnDemand || pods.Requested > 0 && !pods.Missing
	for _, r := range s.rules {
		i := slices.Index(r.names, name)
		if i >= 0 && weightOf(r.backends[i]) > 0 {
			s.refuse(rollout.ReasonConflict, "%s sends traffic to %s, which is none of this orchestrator's revisions", r, name)
		}
		if i >= 0 && alive {
			r.names[i] = ""
		}
	}
	delete(s.deployments, name)
	s.Revisions[name] = rollout.Pods{}
}

func (s *httpRoutePass) readAutoscalers(ctx context.Context) (err error) {
	if s.conflicts, err = s.autoscalers.conflicts(ctx, s.ro); err != nil {
		return err
	}
	status := &s.ro.Status
	if s.workload != nil {
		// An HPA on the workload's own Deployment would scale nothing.
		if s.ro.DeletionTimestamp == nil {
			s.refusal = cmp.Or(s.refusal, s.conflicts[s.workload.name])
		}
		s.ownsReplicas = true
	}
	if !slices.ContainsFunc(status.Revisions, func(name string) bool { return s.conflicts[name] != nil }) {
		autoscaled, err := s.autoscalers.targets(ctx, s.ro)
		s.ownsReplicas = s.ownsReplicas || autoscaled
		return err
	}
	// While there is no traffic to move, as when a route has been put right, the
	// size is whatever the HPA has made it.
	s.ownsReplicas = false
	if at := rollout.SplitOf(status.StageRevisionStatus); !status.Finished && maps.Equal(at, rollout.SplitOf(status.InitialRevisions)) && maps.Equal(at, rollout.SplitOf(status.TargetRevisions)) {
		status.Replicas = nil
	}
	return nil
}

func (s *httpRoutePass) selectPods(revisions []string) string {
	if s.workload != nil && s.workload.source != nil {
		return metav1.FormatLabelSelector(s.workload.source.Spec.Selector)
	}
	var deployments []*appsv1.Deployment
	for _, name := range revisions {
		if d := s.deployments[name]; d != nil {
			deployments = append(deployments, d)
		}
	}
	return selectorOf(deployments)
}

// plannedWrites refuses to fight an HPA over replicas. Between rollouts they are
// left alone, so one may run then. So may one on a workload that is handed back.
func (s *httpRoutePass) plannedWrites(step rollout.Step) (writes []write, refusal error) {
	handingBack := s.ro.DeletionTimestamp != nil
	for _, name := range step.Status.Revisions {
		if !step.Status.Finished && !handingBack {
			refusal = cmp.Or(refusal, s.conflicts[name])
		}
	}
	writes = s.workload.writes(step)
	for _, name := range slices.Sorted(maps.Keys(s.deployments)) {
		n, planned := step.Replicas[name]
		if requested := s.Revisions[name].Requested; planned && n != requested && (n > requested || !handingBack || s.conflicts[name] == nil) {
			writes = append(writes, s.scale(s.deployments[name], n))
		}
	}

	split := rollout.SplitOf(step.Traffic)
	switch {
	case handingBack && s.workload != nil && s.workload.source == nil:
		split = rollout.Split{s.workload.name: 100}
	case len(split) == 0 && s.diverged:
		split = rollout.SplitOf(s.Traffic)
	}
	if len(split) == 0 {
		return writes, refusal
	}
	weights, err := s.rules.writes(s.client, split, rollout.SplitOf(step.Status.Goal()), s.backends)
	return append(weights, writes...), cmp.Or(refusal, err) // the weights first, since they may be a rescue
}

func (d httpRouteDriver) scale(deployment *appsv1.Deployment, replicas int32) write {
	return write{fmt.Sprintf("scale Deployment %s to %d", deployment.Name, replicas), func(ctx context.Context) error {
		// It names no resourceVersion, which moves with every pod's readiness.
		scale := &autoscalingv1.Scale{
			ObjectMeta: metav1.ObjectMeta{Name: deployment.Name, Namespace: deployment.Namespace, UID: deployment.UID},
			Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
		}
		return d.client.SubResource("scale").Update(ctx, deployment, client.WithSubResourceBody(scale))
	}}
}
