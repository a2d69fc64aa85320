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

	r         *Reconciler
	space     *space.Space
	ownership ownership

	grants  []space.Grant
	tier    *space.NSTemplateTier // nil unless it is usable
	revokes bool                  // someone loses a role in this pass
	waiting string                // why a change to the tier has not been sent, if it has not
	inLine  bool                  // the Space keeps its place in the throttle's line
}

func (p *hostPass) provision(ctx context.Context) {
	if err := p.editMetadata(ctx, p.label); err != nil {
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
	if p.revokes {
		// An uninstall deletes the bindings too. In doubt, the revocation goes ahead.
		if sign, _ := p.uninstallSign(ctx); sign != "" {
			p.fail(space.ReasonUnableToProvision, fmt.Errorf("access stays as it is, because %s", sign))
			return
		}
	}

	// Nothing that is wrong with the tier or a cluster ends the pass: the sets
	// that can be reached still have to learn who lost access.
	p.readTier(ctx)
	target, others := p.readCopies(ctx)
	if !p.storeGrants(ctx, target) {
		return
	}
	for _, other := range others {
		p.syncAccess(ctx, other)
	}
	if target == nil {
		return
	}
	p.syncTarget(ctx, target)
	if p.tier != nil && p.awaitMember(target) {
		p.publish(ctx, target)
		p.retire(ctx, others)
	}
}

// label adds the labels that follow from the spec, and the finalizer.
func (p *hostPass) label(obj client.Object) {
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

// findTier returns the Space's tier, or nil if there is none.
func (p *hostPass) findTier(ctx context.Context, host client.Reader) (*space.NSTemplateTier, error) {
	name, tier := p.space.Spec.TierName, &space.NSTemplateTier{}
	if name == "" {
		return nil, nil
	}
	if err := host.Get(ctx, client.ObjectKey{Namespace: p.r.Namespace, Name: name}, tier); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read NSTemplateTier %s: %w", name, err)
	}
	return tier, nil
}

// readTier sets p.tier if the Space can be given its tier.
func (p *hostPass) readTier(ctx context.Context) {
	var complaint string
	if _, err := space.PrunesNamespaces(p.space); err != nil {
		complaint = err.Error()
	}
	p.warn(space.ConditionInvalidAnnotation, complaint)

	name := p.space.Spec.TierName
	tier, err := p.findTier(ctx, p.r.Client)
	switch {
	case name == "":
		p.hold(space.ReasonProvisioningPending, "spec.tierName is empty")
		return
	case err != nil:
		p.fail(space.ReasonUnableToProvision, err)
		return
	case tier == nil:
		p.hold(space.ReasonUnableToProvision, fmt.Sprintf("NSTemplateTier %s does not exist", name))
		return
	}
	p.space.Status.TierDeletionPolicy = tier.Spec.DeletionPolicy

	var unknown []string
	for _, g := range p.grants {
		if _, ok := tier.Spec.SpaceRoles[g.SpaceRole]; !ok {
			unknown = append(unknown, fmt.Sprintf("tier %s has no role %q, which %s is bound to on %s", name, g.SpaceRole, g.SubjectString(), g.Space))
		}
	}
	p.warn(space.ConditionUnknownRole, summarize(unknown))

	templates, err := readTemplates(ctx, p.r.Client, p.r.Namespace, tier.Spec.TemplateRefs())
	if err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		return
	}
	// Without a target there is no member's namespace, and any will do.
	namespace := p.r.Namespace
	if member, ok := p.r.MemberClusters[p.space.Spec.TargetCluster]; ok {
		namespace = member.Namespace
	}
	if err := space.CheckTier(namespace, p.space, p.grants, tier, templates); err != nil {
		p.hold(space.ReasonUnableToProvision, err.Error())
		return
	}
	p.tier = tier
}

// storeGrants stores the grants and the target before any set is written, so that
// after a crash the status still names all that a member may have been told. It
// reports whether the pass may go on.
func (p *hostPass) storeGrants(ctx context.Context, target *spaceCopy) bool {
	status := &p.space.Status
	status.Grants = p.grants
	if target != nil && (target.set != nil || p.tier != nil) && !slices.Contains(status.Clusters, target.link.name) {
		status.Clusters = append(status.Clusters, target.link.name)
	}
	if slices.Equal(status.Grants, p.stored.Grants) && slices.Equal(status.Clusters, p.stored.Clusters) {
		return true
	}
	if p.isClear() {
		p.setReady(p.progressReason(), waitingFor(target))
	}
	if err := p.store(ctx); err != nil {
		p.fail(space.ReasonUnableToProvision, err)
		// A status that cannot be stored stops all but the change of access.
		p.tier = nil
	}
	return !p.stale()
}

// takeTurn reports whether the change to the tier may be sent to the target now.
// If the Space was working, its status then records that the change is on trial
// there. One that was failing already says nothing about the change.
func (p *hostPass) takeTurn(ctx context.Context, target *spaceCopy) bool {
	status, hash := &p.space.Status, space.TierHash(p.tier)
	if status.TierUpdate != nil && status.TierUpdate.TierHash == hash {
		return true // it had its turn, and the write failed
	}
	p.waiting = "waiting its turn for the change to tier " + p.tier.Name
	if err := p.r.throttle.load(directory{ctx, p.r.Client, p.r.Namespace}); err != nil {
		p.fail(space.ReasonUnableToProvision, fmt.Errorf("list the Spaces: %w", err))
		return false
	}
	last := meta.FindStatusCondition(target.set.Status.Conditions, space.ConditionReady)
	onTrial := status.TierUpdate != nil || status.TargetCluster == target.link.name && last != nil && !isFailure(last.Reason)
	admitted, failedIn := p.r.throttle.admit(p.space.Name, p.tier, onTrial)
	if p.inLine = !admitted && failedIn == nil; failedIn != nil {
		p.waiting = fmt.Sprintf("the change to tier %s is halted, because it failed in: %s", p.tier.Name, summarize(failedIn))
	}
	if admitted && onTrial {
		status.TierUpdate = &space.TierUpdate{TierHash: hash}
		if p.isClear() {
			p.setReady(p.progressReason(), waitingFor(target))
		}
		if err := p.store(ctx); err != nil {
			p.fail(space.ReasonUnableToProvision, err)
			return false
		}
	}
	if admitted {
		p.waiting = ""
	}
	return admitted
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

	// If a write failed or has to wait, the member speaks of something older.
	ready, current := target.readyCondition(), equality.Semantic.DeepEqual(set.Spec, space.NewNSTemplateSetSpec(p.space, p.grants, p.tier))
	said := fmt.Sprintf("cluster %s: %s", target.link.name, ready.Message)
	switch {
	case ready.Reason == space.ReasonConflict || ready.Reason == space.ReasonDrifted:
		p.hold(ready.Reason, said)
	case isFailure(ready.Reason):
		p.hold(space.ReasonUnableToProvision, said)
	case p.waiting != "":
		p.hold(space.ReasonUpdating, p.waiting)
	case ready.Reason != space.ReasonProvisioned:
		p.hold(p.progressReason(), waitingFor(target))
	}
	if update := p.space.Status.TierUpdate; update != nil && current && isFailure(ready.Reason) {
		update.Failed = true
	}
	return current && (ready.Reason == space.ReasonProvisioned || ready.Reason == space.ReasonDrifted)
}

// publish says on the Space what its member has applied.
func (p *hostPass) publish(ctx context.Context, target *spaceCopy) {
	p.space.Status.TargetCluster, p.space.Status.TierUpdate = target.link.name, nil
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
