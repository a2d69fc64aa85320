package rolloutctrl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

var httpRouteKind = schema.GroupVersionKind{Group: gatewayv1.GroupName, Version: "v1", Kind: rollout.KindHTTPRoute}

// maxBackends is the most that the Gateway API allows in a rule.
const maxBackends = 16

// rule is a rule of an HTTPRoute that an orchestrator drives.
type rule struct {
	route    *gatewayv1.HTTPRoute
	index    int
	backends []gatewayv1.HTTPBackendRef
	// names has the revision behind each backend. It is empty for a foreign one,
	// which is neither counted nor changed.
	names []string
}

func (r *rule) String() string { return fmt.Sprintf("rule %d of HTTPRoute %s", r.index, r.route.Name) }

// ruleOf finds ref's rule in route, which is nil if it does not exist.
func ruleOf(route *gatewayv1.HTTPRoute, ref rollout.RouteRef) (*rule, error) {
	if route == nil {
		return nil, refuse(rollout.ReasonRouteMissing, "%s does not exist", routerName(ref))
	}
	r, rules := &rule{route: route}, route.Spec.Rules
	if ref.SectionName != "" {
		r.index = slices.IndexFunc(rules, func(rule gatewayv1.HTTPRouteRule) bool { return string(ptr.Deref(rule.Name, "")) == ref.SectionName })
		if r.index < 0 {
			return nil, refuse(rollout.ReasonRouteMissing, "%s has no rule named %q", routerName(ref), ref.SectionName)
		}
	} else if len(rules) != 1 {
		return nil, refuse(rollout.ReasonInvalidSpec, "%s has %d rules, so routeRef.sectionName must name one", routerName(ref), len(rules))
	}
	r.backends = rules[r.index].BackendRefs
	return r, nil
}

// identify finds the revision behind each backend, and refuses in v those that
// cannot have one.
func (r *rule) identify(v *observation, w *workload) {
	r.names = make([]string, len(r.backends))
	for i, b := range r.backends {
		switch name := w.revisionOf(string(b.Name)); {
		case serviceKey(r.route, b) != r.route.Namespace+"/"+string(b.Name):
			v.refuse(rollout.ReasonConflict, "%s has the backend %s, which is not a Service in this namespace", r, b.Name)
		case slices.Contains(r.names, name):
			v.refuse(rollout.ReasonConflict, "%s has the backend %s twice", r, b.Name)
		default:
			r.names[i] = name
		}
	}
}

// isAllForeign reports whether all of the rule's traffic goes to foreign backends.
func (r *rule) isAllForeign() bool {
	return len(r.traffic()) == 0 && slices.ContainsFunc(r.backends, func(b gatewayv1.HTTPBackendRef) bool { return weightOf(b) > 0 })
}

func weightOf(b gatewayv1.HTTPBackendRef) int64 { return int64(ptr.Deref(b.Weight, 1)) }

// traffic turns weights, which are proportions, into percents. A backend with
// any weight gets at least 1, so that it keeps a pod.
func (r *rule) traffic() rollout.Split {
	weights := map[string]int64{}
	var names []string
	var total int64
	for i, name := range r.names {
		if weight := weightOf(r.backends[i]); name != "" && weight > 0 {
			names, weights[name], total = append(names, name), weight, total+weight
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	split, left := rollout.Split{}, int64(100)
	for _, name := range names {
		split[name] = max(1, weights[name]*100/total)
		left -= split[name]
	}
	// The heaviest backends absorb the rounding.
	for _, name := range names {
		share := max(min(left, 1), 1-split[name])
		split[name] += share
		left -= share
	}
	return split
}

// whyNotServed says why the route does not count as served, or is empty if every
// parent has accepted its present generation.
func (r *rule) whyNotServed() string {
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

// backends is what a patch needs to know of the revisions' Services.
type backends struct {
	services map[string]*corev1.Service // by revision, without those that do not exist
	workload *workload                  // nil if the revisions are made by hand
}

// patch returns the operations that give the rule the weights of split. It
// refuses a revision of goal that could not be added later.
//
// A backend without traffic stays at weight 0, with whatever filters it has,
// until its Service is deleted or its place is needed. One that a workload's
// revision has is a copy of the workload's own, so it goes at once.
func (r *rule) patch(split, goal rollout.Split, b backends) (ops []patchOperation, refusal error) {
	var added []gatewayv1.HTTPBackendRef
	wanted := maps.Clone(goal)
	maps.Copy(wanted, split)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if slices.Contains(r.names, name) {
			continue
		}
		backend, err := r.backendFor(name, b)
		if err != nil && split[name] > 0 {
			return nil, err
		}
		if refusal = cmp.Or(refusal, err); split[name] > 0 {
			backend.Weight = new(int32(split[name]))
			added = append(added, backend)
		}
	}

	path := fmt.Sprintf("/spec/rules/%d/backendRefs", r.index)
	kept := 0
	for i, name := range r.names {
		crowded := kept+len(r.names)-i+len(added) > maxBackends
		switch at := fmt.Sprintf("%s/%d", path, kept); {
		case name == "":
		case split[name] == 0 && !b.workload.isSource(name) && (b.services[name] == nil || crowded || b.workload.made(name)):
			ops = append(ops, patchOperation{Op: "remove", Path: at})
			continue
		case !ptr.Equal(r.backends[i].Weight, new(int32(split[name]))):
			ops = append(ops, patchOperation{"add", at + "/weight", split[name]})
		}
		kept++
	}
	if len(r.names) == 0 && len(added) > 0 {
		ops = append(ops, patchOperation{"add", path, []gatewayv1.BackendRef{}})
	}
	for _, backend := range added {
		ops = append(ops, patchOperation{"add", path + "/-", backend})
	}
	return ops, refusal
}

// backendFor returns a backend for a revision that the rule does not list yet.
func (r *rule) backendFor(name string, b backends) (backend gatewayv1.HTTPBackendRef, err error) {
	switch i := slices.IndexFunc(r.names, b.workload.isSource); {
	case i >= 0 && b.workload.made(name):
		backend = r.backends[i]
	case b.services[name] != nil:
		backend.Port, err = r.portFor(b.services[name])
	case !b.workload.made(name):
		err = refuse(rollout.ReasonRevisionMissing, "Service %s does not exist", b.workload.serviceOf(name))
	}
	backend.Name = gatewayv1.ObjectName(b.workload.serviceOf(name))
	return backend, err
}

// portFor picks the port of a Service that the rule does not list yet.
func (r *rule) portFor(service *corev1.Service) (*gatewayv1.PortNumber, error) {
	ports := service.Spec.Ports
	for _, b := range r.backends {
		if b.Port != nil && slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == *b.Port }) {
			return b.Port, nil
		}
	}
	if len(ports) != 1 {
		return nil, refuse(rollout.ReasonConflict, "Service %s has %d ports and %s uses none of them: add it to the rule with weight 0", service.Name, len(ports), r)
	}
	return &ports[0].Port, nil
}
