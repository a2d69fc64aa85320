package rolloutctrl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/settle/settle/rollout"
)

// backendsIndex finds HTTPRoutes by the namespace and name of each Service that
// they refer to.
const backendsIndex = "rollout.settle.dev/backends"

// rules are all that one orchestrator drives. To the planner they are one router.
type rules []*rule

// readRules leaves out the rules that it cannot find, and refuses them in v.
func readRules(ctx context.Context, reader client.Reader, ro *rollout.RolloutOrchestrator, v *observation) (rules, error) {
	var all rules
	routes := map[string]*gatewayv1.HTTPRoute{}
	for _, ref := range routesOf(ro) {
		if routes[ref.Name] == nil && isObjectName(ref.Name) {
			route, err := find[gatewayv1.HTTPRoute](ctx, reader, ro, ref.Name)
			if err != nil {
				return nil, err
			}
			routes[ref.Name] = route
		}
		r, refusal := ruleOf(routes[ref.Name], ref)
		switch {
		case refusal == nil && !all.include(ref.Name, r.index):
			all = append(all, r)
		case ro.DeletionTimestamp == nil: // a workload is handed back without its routes too
			v.refusal = cmp.Or(v.refusal, refusal)
		}
	}
	return all, nil
}

func (all rules) include(route string, index int) bool {
	return slices.ContainsFunc(all, func(r *rule) bool { return r.route.Name == route && r.index == index })
}

// backends returns, sorted, the Services that the rules list for revisions.
func (all rules) backends() (listed, weighted []string) {
	for _, r := range all {
		for i, name := range r.names {
			if name != "" {
				listed = append(listed, name)
			}
			if name != "" && weightOf(r.backends[i]) > 0 {
				weighted = append(weighted, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(listed))), slices.Compact(slices.Sorted(slices.Values(weighted)))
}

// observe sets the traffic in v. If the rules disagree, or one sends traffic to
// stale, they have diverged: the traffic is then the split that was last written,
// which has its pods, and all are given that again.
func (all rules) observe(v *observation, last rollout.Split, stale string) (diverged bool) {
	v.Traffic = last.TargetRevisions()
	for i, r := range all {
		split := r.traffic()
		switch {
		case len(last) > 0 && split[stale] > 0 || i > 0 && !maps.Equal(split, all[0].traffic()):
			if len(last) == 0 {
				v.refuse(rollout.ReasonConflict, "%s serves %s and %s serves %s: give them the same weights", all[0], all[0].traffic(), r, split)
			}
			v.Traffic, v.Cause = last.TargetRevisions(), fmt.Sprintf("%s has other weights", r)
			return true
		case i == 0:
			v.Traffic = split.TargetRevisions()
		}
		if why := r.whyNotServed(); why != "" && v.Cause == "" {
			v.Cause = why
			if len(all) > 1 {
				v.Cause = fmt.Sprintf("%s: %s", r, why)
			}
		}
	}
	v.Confirmed = v.Cause == ""
	return false
}

// writes gives all rules the weights of split, with one patch for each route.
func (all rules) writes(c client.Client, split, goal rollout.Split, b backends) (writes []write, refusal error) {
	var routes []*gatewayv1.HTTPRoute
	ops := map[*gatewayv1.HTTPRoute][]patchOperation{}
	for _, r := range all {
		more, err := r.patch(split, goal, b)
		refusal = cmp.Or(refusal, err)
		if len(more) > 0 && ops[r.route] == nil {
			routes = append(routes, r.route)
		}
		ops[r.route] = append(ops[r.route], more...)
	}
	for _, route := range routes {
		writes = append(writes, write{fmt.Sprintf("set the weights of HTTPRoute %s to %s", route.Name, split), func(ctx context.Context) error {
			return patchUnchanged(ctx, c, route, ops[route]...)
		}})
	}
	return writes, refusal
}

// usage reports whether any rule lists a Service, and whether one that is not among
// all sends it traffic.
func (all rules) usage(ctx context.Context, cache client.Reader, namespace, service string) (listed, elsewhere bool, err error) {
	var list gatewayv1.HTTPRouteList
	key := namespace + "/" + service
	err = cache.List(ctx, &list, client.MatchingFields{backendsIndex: key}, client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		route := &list.Items[i]
		for index, r := range route.Spec.Rules {
			ours := route.Namespace == namespace && all.include(route.Name, index)
			elsewhere = elsewhere || !ours && slices.ContainsFunc(r.BackendRefs, func(b gatewayv1.HTTPBackendRef) bool { return serviceKey(route, b) == key && weightOf(b) > 0 })
		}
	}
	return len(list.Items) > 0, elsewhere, err
}

// serviceKey returns the namespace and name of a backend that is a Service.
func serviceKey(route *gatewayv1.HTTPRoute, b gatewayv1.HTTPBackendRef) string {
	if ptr.Deref(b.Group, "") != "" || ptr.Deref(b.Kind, "Service") != "Service" {
		return ""
	}
	return string(ptr.Deref(b.Namespace, gatewayv1.Namespace(route.Namespace))) + "/" + string(b.Name)
}

// backendKeys leaves out the Services of other namespaces unless a gateway has
// resolved the route's references, which takes those namespaces' consent.
func backendKeys(obj client.Object) (keys []string) {
	route := obj.(*gatewayv1.HTTPRoute)
	granted := slices.ContainsFunc(route.Status.Parents, func(p gatewayv1.RouteParentStatus) bool {
		return meta.IsStatusConditionTrue(p.Conditions, string(gatewayv1.RouteConditionResolvedRefs))
	})
	for _, r := range route.Spec.Rules {
		for _, b := range r.BackendRefs {
			if key := serviceKey(route, b); key != "" && (granted || strings.HasPrefix(key, route.Namespace+"/")) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
