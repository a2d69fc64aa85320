package spacectrl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

// spaceCopy is what one member was seen to hold for a Space.
type spaceCopy struct {
	link    *link
	set     *space.NSTemplateSet // nil unless the Space owns one there
	foreign bool                 // there is a set of that name, but not the Space's
	// occupied means that the member may have objects of the Space, with or
	// without a set.
	occupied bool
}

// callMember makes a request of a member. A revocation that finds it down is put first
// in the queue when it is back.
func (p *hostPass) callMember(ctx context.Context, l *link, request func(context.Context, client.Client) error) error {
	err := l.do(ctx, request)
	if p.revokes && errors.Is(err, errUnreachable) {
		l.owe(p.space.Name)
	}
	return err
}

// readCopy returns nil, and records the cause under reason, if it cannot tell
// what a cluster holds.
func (p *hostPass) readCopy(ctx context.Context, cluster, reason string) *spaceCopy {
	l := p.r.links[cluster]
	if l == nil {
		p.hold(reason, fmt.Sprintf("no member cluster is named %q", cluster))
		return nil
	}
	set := &space.NSTemplateSet{}
	err := p.callMember(ctx, l, func(ctx context.Context, c client.Client) error {
		return c.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: p.space.Name}, set)
	})
	status := &p.space.Status
	occupied := slices.Contains(status.OccupiedClusters, cluster) || cluster == status.TargetCluster
	switch {
	case apierrors.IsNotFound(err):
		return &spaceCopy{link: l, occupied: occupied}
	case err != nil:
		p.fail(reason, err)
		return nil
	case !p.ownership.covers(set):
		return &spaceCopy{link: l, foreign: true}
	case len(set.Status.Conditions) > 0 && !slices.Contains(status.OccupiedClusters, cluster):
		status.OccupiedClusters, occupied = append(status.OccupiedClusters, cluster), true
	}
	return &spaceCopy{link: l, set: set, occupied: occupied}
}

// readCopies returns the target's copy, or nil if the target cannot be used,
// and those on other clusters that could be read.
func (p *hostPass) readCopies(ctx context.Context) (target *spaceCopy, others []*spaceCopy) {
	name, reason := p.space.Spec.TargetCluster, space.ReasonUnableToProvision
	if p.retargeting() {
		reason = space.ReasonUnableToRetarget
	}
	if name == "" {
		p.hold(space.ReasonProvisioningPending, "spec.targetCluster is empty")
	} else if target = p.readCopy(ctx, name, reason); target != nil && target.foreign {
		p.hold(space.ReasonConflict, fmt.Sprintf("cluster %s: %s", name, p.ownership.conflict("NSTemplateSet "+p.space.Name)))
		target = nil
	}
	for _, cluster := range p.space.Status.Clusters {
		if cluster == name {
			continue
		}
		other := p.readCopy(ctx, cluster, space.ReasonUnableToRetarget)
		if other == nil {
			continue
		}
		// Under another name, a member may be the target itself.
		if other.set != nil && target != nil && target.set != nil && other.set.UID == target.set.UID {
			other = &spaceCopy{link: other.link}
		}
		others = append(others, other)
	}
	return target, others
}

// syncTarget brings the target's set in line with the Space. Access, the Space's
// own parameters and another tier are written at once, and a change to the same
// tier when the throttle allows.
func (p *hostPass) syncTarget(ctx context.Context, target *spaceCopy) {
	if target.set == nil {
		if p.tier != nil {
			p.create(ctx, target, p.tier)
		} else {
			p.syncAccess(ctx, target)
		}
		return
	}
	next, cause := space.UpdateAccess(target.set, p.space, p.grants, p.tier), "access"
	next.Spec.Teardown = "" // the Space has moved back, or its deletion is refused
	if p.tier != nil {
		want := space.NewNSTemplateSetSpec(p.space, p.grants, p.tier)
		next.Spec.Overrides = want.Overrides
		if !equality.Semantic.DeepEqual(next.Spec, want) && (next.Spec.TierName != want.TierName || p.takeTurn(ctx, target)) {
			next.Spec, cause = want, "tier"
		}
	}
	p.write(ctx, target, next, cause, space.ReasonUnableToUpdateNSTemplateSet)
}

// syncAccess tells a copy who has which role, and nothing else. If its set has
// been deleted, it gets one that can only revoke.
func (p *hostPass) syncAccess(ctx context.Context, memberCopy *spaceCopy) {
	if memberCopy.set != nil {
		p.write(ctx, memberCopy, space.UpdateAccess(memberCopy.set, p.space, p.grants, p.tier), "access", space.ReasonUnableToUpdateNSTemplateSet)
	} else if memberCopy.occupied && p.confirm(ctx, space.ReasonUnableToCreateNSTemplateSet) {
		p.create(ctx, memberCopy, nil)
		// The next pass reads it beside the target's, in case they are one set.
		memberCopy.set = nil
	}
}

func (p *hostPass) create(ctx context.Context, memberCopy *spaceCopy, tier *space.NSTemplateTier) {
	set := space.NewNSTemplateSet(memberCopy.link.namespace, p.space, p.grants, tier)
	annotate(set, p.ownership.annotations())
	if err := p.callMember(ctx, memberCopy.link, func(ctx context.Context, c client.Client) error { return c.Create(ctx, set) }); err != nil {
		p.fail(space.ReasonUnableToCreateNSTemplateSet, orStale(err))
		return
	}
	p.r.settings.metrics.setWrites.WithLabelValues("create").Inc()
	memberCopy.set = set
}

// write replaces a copy's set with next, if they differ.
func (p *hostPass) write(ctx context.Context, memberCopy *spaceCopy, next *space.NSTemplateSet, cause, failReason string) {
	if annotate(next, p.ownership.annotations()); equality.Semantic.DeepEqual(next, memberCopy.set) {
		return
	}
	if err := p.callMember(ctx, memberCopy.link, func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, next, kube.LockedPatch(memberCopy.set))
	}); err != nil {
		p.fail(failReason, orStale(err))
		return
	}
	p.r.settings.metrics.setWrites.WithLabelValues(cause).Inc()
	memberCopy.set = next
}

// confirm reports whether the Space is still as this pass read it. The cache may
// not have heard yet that a move was taken back, or that a copy is done with.
func (p *hostPass) confirm(ctx context.Context, failReason string) bool {
	latest := &space.Space{}
	err := p.r.uncached.Get(ctx, client.ObjectKeyFromObject(p.space), latest)
	if apierrors.IsNotFound(err) || err == nil && latest.ResourceVersion != p.space.ResourceVersion {
		err = errStale
	}
	if err != nil {
		p.fail(failReason, fmt.Errorf("read the Space again: %w", err))
	}
	return err == nil
}

// readyCondition returns the set's Ready condition, or the zero value if the member
// has not yet seen its present spec.
func (c *spaceCopy) readyCondition() metav1.Condition {
	if ready := kube.CurrentCondition(c.set.Status.Conditions, c.set, space.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}
