package rolloutctrl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

var httpRouteKind = schema.GroupVersionKind{Group: gatewayv1.GroupName, Version: "v1", Kind: rollout.KindHTTPRoute}

// maxBackends is the most that the Gateway API allows in a rule.
const maxBackends = 16

// rule is the rule of an HTTPRoute that an orchestrator drives. Each of its
// backends is a different Service in the route's namespace.
type rule struct {
	route    *gatewayv1.HTTPRoute
	index    int
	backends []gatewayv1.HTTPBackendRef
}

func (r rule) String() string { return fmt.Sprintf("rule %d of HTTPRoute %s", r.index, r.route.Name) }

func readRule(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator) (rule, error) {
	ref, r := routeOf(ro), rule{route: &gatewayv1.HTTPRoute{}}
	if found, err := get(ctx, reader, ro, ref.Name, r.route); !found {
		return r, cmp.Or(err, refuse(rollout.ReasonRouteMissing, "%s does not exist", routerName(ref)))
	}
	rules := r.route.Spec.Rules
	if ref.SectionName != "" {
		r.index = slices.IndexFunc(rules, func(rule gatewayv1.HTTPRouteRule) bool { return string(ptr.Deref(rule.Name, "")) == ref.SectionName })
		if r.index < 0 {
			return r, refuse(rollout.ReasonRouteMissing, "%s has no rule named %q", routerName(ref), ref.SectionName)
		}
	} else if len(rules) != 1 {
		return r, refuse(rollout.ReasonInvalidSpec, "%s has %d rules, so routeRef.sectionName must name one", routerName(ref), len(rules))
	}

	r.backends = rules[r.index].BackendRefs
	names := r.backendNames()
	for i, b := range r.backends {
		if ptr.Deref(b.Group, "") != "" || ptr.Deref(b.Kind, "Service") != "Service" || b.Namespace != nil && string(*b.Namespace) != ro.Namespace {
			return r, refuse(rollout.ReasonConflict, "%s has the backend %s, which is not a Service in this namespace", r, b.Name)
		}
		if slices.Index(names, names[i]) != i {
			return r, refuse(rollout.ReasonConflict, "%s has the backend %s twice", r, b.Name)
		}
	}
	return r, nil
}

func (r rule) backendNames() []string {
	names := make([]string, len(r.backends))
	for i, b := range r.backends {
		names[i] = string(b.Name)
	}
	return names
}

func weightOf(b gatewayv1.HTTPBackendRef) int64 { return int64(ptr.Deref(b.Weight, 1)) }

// traffic turns weights, which are proportions, into percents. A backend with
// any weight gets at least 1, so that it keeps a pod.
func (r rule) traffic() []rollout.TargetRevision {
	backends := slices.DeleteFunc(slices.Clone(r.backends), func(b gatewayv1.HTTPBackendRef) bool { return weightOf(b) == 0 })
	slices.SortStableFunc(backends, func(a, b gatewayv1.HTTPBackendRef) int { return cmp.Compare(weightOf(b), weightOf(a)) })
	var total int64
	for _, b := range backends {
		total += weightOf(b)
	}
	var entries []rollout.TargetRevision
	left := int64(100)
	for _, b := range backends {
		percent := max(1, weightOf(b)*100/total)
		left -= percent
		entries = append(entries, rollout.TargetRevision{RevisionName: string(b.Name), Percent: &percent})
	}
	// The heaviest backends absorb the rounding.
	for i := 0; i < len(entries) && left != 0; i++ {
		share := min(left, 1)
		share = max(share, 1-*entries[i].Percent)
		*entries[i].Percent += share
		left -= share
	}
	return entries
}

// objection says why the route does not count as served, or is empty if every
// parent has accepted its present generation.
func (r rule) objection() string {
	if len(r.route.Spec.ParentRefs) == 0 {
		return "the HTTPRoute has no parent"
	}
	qualified := func(ref gatewayv1.ParentReference) gatewayv1.ParentReference {
		ref.Namespace = cmp.Or(ref.Namespace, new(gatewayv1.Namespace(r.route.Namespace)))
		return ref
	}
	for _, ref := range r.route.Spec.ParentRefs {
		i := slices.IndexFunc(r.route.Status.Parents, func(p gatewayv1.RouteParentStatus) bool {
			return equality.Semantic.DeepEqual(qualified(p.ParentRef), qualified(ref)) &&
				slices.ContainsFunc(p.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration == r.route.Generation })
		})
		for _, want := range []gatewayv1.RouteConditionType{gatewayv1.RouteConditionAccepted, gatewayv1.RouteConditionResolvedRefs} {
			var c *metav1.Condition
			if i >= 0 {
				c = meta.FindStatusCondition(r.route.Status.Parents[i].Conditions, string(want))
			}
			if c == nil || c.ObservedGeneration != r.route.Generation {
				return fmt.Sprintf("%s has not reported %s for this generation of the HTTPRoute", ref.Name, want)
			}
			if c.Status != metav1.ConditionTrue {
				return fmt.Sprintf("%s reports %s=%s, %s: %s", ref.Name, want, c.Status, c.Reason, c.Message)
			}
		}
	}
	return ""
}

// patchOperation is one operation of a JSON patch. Unlike an update or a merge
// patch, that keeps the fields of a newer Gateway API than ours.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patch returns the JSON patch that gives the rule the weights of split, or nil
// if it has them. It fails if a revision of goal could not be added later.
//
// A backend without traffic stays at weight 0, with whatever filters it has,
// until its Service is deleted or its place is needed.
func (r rule) patch(split, goal rollout.Split, services map[string]*corev1.Service) ([]byte, error) {
	names := r.backendNames()
	var added []gatewayv1.BackendRef
	wanted := maps.Clone(goal)
	maps.Copy(wanted, split)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if slices.Contains(names, name) {
			continue
		}
		port, err := r.portFor(services[name])
		if err != nil {
			return nil, err
		}
		if split[name] > 0 {
			added = append(added, gatewayv1.BackendRef{
				BackendObjectReference: gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(name), Port: &port},
				Weight:                 new(int32(split[name])),
			})
		}
	}

	path := fmt.Sprintf("/spec/rules/%d/backendRefs", r.index)
	var ops []patchOperation
	kept := 0
	for i, name := range names {
		crowded := kept+len(names)-i+len(added) > maxBackends
		switch at := fmt.Sprintf("%s/%d", path, kept); {
		case split[name] == 0 && (services[name] == nil || crowded):
			ops = append(ops, patchOperation{Op: "remove", Path: at})
			continue
		case !ptr.Equal(r.backends[i].Weight, new(int32(split[name]))):
			ops = append(ops, patchOperation{"add", at + "/weight", split[name]})
		}
		kept++
	}
	if len(names) == 0 && len(added) > 0 {
		ops = append(ops, patchOperation{"add", path, []gatewayv1.BackendRef{}})
	}
	for _, b := range added {
		ops = append(ops, patchOperation{"add", path + "/-", b})
	}
	if len(ops) == 0 {
		return nil, nil
	}
	// This makes the patch fail with a conflict if the route has changed.
	return json.Marshal(append(ops, patchOperation{"replace", "/metadata/resourceVersion", r.route.ResourceVersion}))
}

// portFor picks the port of a Service that the rule does not list yet.
func (r rule) portFor(service *corev1.Service) (gatewayv1.PortNumber, error) {
	ports := service.Spec.Ports
	for _, b := range r.backends {
		if b.Port != nil && slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == *b.Port }) {
			return *b.Port, nil
		}
	}
	if len(ports) != 1 {
		return 0, refuse(rollout.ReasonConflict, "Service %s has %d ports and %s uses none of them: add it to the rule with weight 0", service.Name, len(ports), r)
	}
	return ports[0].Port, nil
}
