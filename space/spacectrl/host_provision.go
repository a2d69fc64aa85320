package spacectrl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/space"
)

// hostPass is one reconcile of a Space.
type hostPass struct {
	pass[space.SpaceStatus]

	r     *Reconciler
	space *space.Space

	grants  []space.Grant
	tier    *space.NSTemplateTier // nil unless it is usable
	revokes bool                  // someone loses a role in this pass
	waiting bool                  // in line for a change to the tier
}

func (p *hostPass) provision(ctx context.Context) {
	if err := p.editMetadata(ctx, p.claim); err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}
	var err error
	p.grants, err = space.Resolve(NewDirectory(ctx, p.r.Client, p.r.Namespace), p.space)
	if broken, ok := errors.AsType[*space.ChainError](err); ok {
		p.hold(broken.Reason, broken.Error())
	} else if err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}
	p.revokes = !slices.Equal(p.stored.Grants, p.grants) &&
		slices.ContainsFunc(p.stored.Grants, func(g space.Grant) bool { return !slices.Contains(p.grants, g) })

	// Nothing that is wrong with the tier or a cluster ends the pass: the sets
	// that can be reached still have to learn who lost access.
	p.readTier(ctx)
	target, others := p.readCopies(ctx)
	if !p.record(ctx, target) {
		return
	}
	for _, other := range others {
		p.update(ctx, other, false)
	}
	if target == nil {
		return
	}
	if target.set == nil {
		p.create(ctx, target)
	} else {
		p.update(ctx, target, p.tier != nil)
	}
	if p.tier != nil && p.awaitMember(target) {
		p.publish(ctx, target)
		p.retire(ctx, others)
	}
}

// claim adds the finalizer and the labels that follow from the spec.
func (p *hostPass) claim(obj client.Object) {
	controllerutil.AddFinalizer(obj, space.Finalizer)
	state := "cluster-assigned"
	if p.space.Spec.TierName == "" || p.space.Spec.TargetCluster == "" {
		state = "pending"
	}
	obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{space.LabelState: state, space.LabelParent: p.space.Spec.ParentSpace}))
	if p.space.Spec.ParentSpace == "" {
		delete(obj.GetLabels(), space.LabelParent)
	}
}

// readTier sets p.tier if the tier and its templates exist and render.
func (p *hostPass) readTier(ctx context.Context) {
	var complaint string
	if _, err := space.PrunesNamespaces(p.space); err != nil {
		complaint = err.Error()
	}
	p.warn(space.ConditionInvalidAnnotation, complaint)

	name, tier := p.space.Spec.TierName, &space.NSTemplateTier{}
	if name == "" {
		p.hold(space.ReasonProvisioningPending, "spec.tierName is empty")
		return
	}
	if err := p.r.Client.Get(ctx, client.ObjectKey{Namespace: p.r.Namespace, Name: name}, tier); apierrors.IsNotFound(err) {
		p.hold(space.ReasonUnableToProvision, fmt.Sprintf("NSTemplateTier %s does not exist", name))
		return
	} else if err != nil {
		p.fail(space.ReasonUnableToProvision, fmt.Errorf("read NSTemplateTier %s: %w", name, err))
		return
	}

	var unknown []string
	for _, g := range p.grants {
		if _, ok := tier.Spec.SpaceRoles[g.SpaceRole]; !ok {
			unknown = append(unknown, fmt.Sprintf("tier %s has no role %q, which %q is bound to on %s", name, g.SpaceRole, g.Username, g.Space))
		}
	}
	p.warn(space.ConditionUnknownRole, summarize(unknown))

	refs := tier.Spec.TemplateRefs()
	templates, err := readTemplates(ctx, p.r.Client, p.r.Namespace, refs)
	if err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}
	if i := slices.IndexFunc(refs, func(ref string) bool { return templates[ref] == nil }); i >= 0 {
		p.hold(space.ReasonUnableToProvision, fmt.Sprintf("TierTemplate %s does not exist", refs[i]))
		return
	}
	// Without a target there is no member's namespace, and any will do.
	namespace := p.r.Namespace
	if member, ok := p.r.MemberClusters[p.space.Spec.TargetCluster]; ok {
		namespace = member.Namespace
	}
	if _, err := space.Render(space.NewNSTemplateSet(namespace, p.space, p.grants, tier), templates); err != nil {
		p.hold(space.ReasonUnableToProvision, err.Error())
		return
	}
	p.tier = tier
}

// record stores the grants and the target before any set is written, so that
// after a crash the status still names all that a member may have been told. It
// reports whether the pass may go on.
func (p *hostPass) record(ctx context.Context, target *spaceCopy) bool {
	status := &p.space.Status
	status.Grants = p.grants
	if target != nil && (target.set != nil || p.tier != nil) && !slices.Contains(status.Clusters, target.link.name) {
		status.Clusters = append(status.Clusters, target.link.name)
	}
	if slices.Equal(status.Grants, p.stored.Grants) && slices.Equal(status.Clusters, p.stored.Clusters) {
		return true
	}
	if p.clear() {
		p.setReady(p.progressReason(), waitingFor(target))
	}
	if err := p.store(ctx); err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		// A status that cannot be stored stops all but the change of access.
		p.tier = nil
	}
	return !p.stale()
}

// awaitMember reports whether the member has applied all that the target's set
// should hold, and records why not.
func (p *hostPass) awaitMember(target *spaceCopy) bool {
	set := target.set
	if set == nil {
		return false
	}
	for _, conditionType := range []string{space.ConditionNamespacesRetained, space.ConditionUsersSkipped} {
		var message string
		if c := meta.FindStatusCondition(set.Status.Conditions, conditionType); c != nil {
			message = c.Message
		}
		p.warn(conditionType, message)
	}

	ready := target.memberSays()
	switch {
	case set.DeletionTimestamp != nil:
		p.hold(p.progressReason(), target.describeRemoval())
	case ready.Reason == space.ReasonConflict:
		p.hold(space.ReasonConflict, fmt.Sprintf("cluster %s: %s", target.link.name, ready.Message))
	case ready.Reason != "" && ready.Reason != space.ReasonProvisioned && !inProgress(ready.Reason):
		p.hold(space.ReasonUnableToProvision, fmt.Sprintf("cluster %s: %s", target.link.name, ready.Message))
	case p.waiting:
		p.hold(space.ReasonUpdating, fmt.Sprintf("waiting its turn for the change to tier %s", p.tier.Name))
	case ready.Reason != space.ReasonProvisioned:
		p.hold(p.progressReason(), waitingFor(target))
	default:
		// If a write failed, the member is ready for something older.
		return equality.Semantic.DeepEqual(set.Spec, space.NewNSTemplateSetSpec(p.space, p.grants, p.tier))
	}
	return false
}

// publish says on the Space what its member has applied.
func (p *hostPass) publish(ctx context.Context, target *spaceCopy) {
	p.space.Status.TargetCluster = target.link.name
	p.space.Status.ProvisionedNamespaces = target.set.Status.ProvisionedNamespaces
	if err := p.editMetadata(ctx, func(obj client.Object) {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{space.LabelTier: p.tier.Name, space.LabelTierHash: space.TierHash(p.tier)}))
	}); err != nil {
		p.fail(space.ReasonUnableToProvision, err)
	}
}

func (p *hostPass) progressReason() string {
	switch {
	case p.retargeting():
		return space.ReasonRetargeting
	case p.space.Status.TargetCluster == "":
		return space.ReasonProvisioning
	default:
		return space.ReasonUpdating
	}
}

// retargeting reports whether a cluster other than the target may hold a copy.
func (p *hostPass) retargeting() bool {
	return slices.ContainsFunc(p.space.Status.Clusters, func(name string) bool { return name != p.space.Spec.TargetCluster })
}

func waitingFor(target *spaceCopy) string { return "waiting for cluster " + target.link.name }
