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
}

// ask makes a request of a member. A revocation that finds it down is put first
// in the queue when it is back.
func (p *hostPass) ask(ctx context.Context, l *link, request func(context.Context, client.Client) error) error {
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
	err := p.ask(ctx, l, func(ctx context.Context, c client.Client) error {
		return c.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: p.space.Name}, set)
	})
	switch {
	case apierrors.IsNotFound(err):
		return &spaceCopy{link: l}
	case err != nil:
		p.fail(reason, err)
		return nil
	case set.Annotations[space.AnnotationOwner] != string(p.space.UID):
		return &spaceCopy{link: l, foreign: true}
	default:
		return &spaceCopy{link: l, set: set}
	}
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
		p.hold(space.ReasonConflict, fmt.Sprintf("cluster %s: %s", name, notOurs("NSTemplateSet "+p.space.Name, string(p.space.UID))))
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
			other.set = nil
		}
		others = append(others, other)
	}
	return target, others
}

func (p *hostPass) create(ctx context.Context, target *spaceCopy) {
	if p.tier == nil {
		return
	}
	set := space.NewNSTemplateSet(target.link.namespace, p.space, p.grants, p.tier)
	if err := p.ask(ctx, target.link, func(ctx context.Context, c client.Client) error { return c.Create(ctx, set) }); err != nil {
		p.fail(space.ReasonUnableToCreateNSTemplateSet, orStale(err))
		return
	}
	p.r.settings.metrics.setWrites.WithLabelValues("create").Inc()
	target.set = set
}

// update writes changes of access at once. With followTier it also brings the
// set to the Space's tier: at once if that is another tier, and otherwise when
// the throttle allows.
func (p *hostPass) update(ctx context.Context, held *spaceCopy, followTier bool) {
	if held.set == nil || held.set.DeletionTimestamp != nil {
		return
	}
	next, cause := space.UpdateAccess(held.set, p.space, p.grants, p.tier), "access"
	if followTier {
		if spec := space.NewNSTemplateSetSpec(p.space, p.grants, p.tier); !equality.Semantic.DeepEqual(next.Spec, spec) {
			if p.waiting = next.Spec.TierName == spec.TierName && !p.r.throttle.admit(p.space.Name); !p.waiting {
				next.Spec, cause = spec, "tier"
			}
		}
	}
	if equality.Semantic.DeepEqual(next, held.set) {
		return
	}
	if err := p.ask(ctx, held.link, func(ctx context.Context, c client.Client) error { return c.Patch(ctx, next, lockedPatch(held.set)) }); err != nil {
		p.fail(space.ReasonUnableToUpdateNSTemplateSet, orStale(err))
		return
	}
	p.r.settings.metrics.setWrites.WithLabelValues(cause).Inc()
	held.set = next
}

// retire removes the copies on other clusters, once the target's is ready.
func (p *hostPass) retire(ctx context.Context, others []*spaceCopy) {
	if len(others) == 0 || p.stale() {
		return
	}
	// The cache may not have heard yet that someone took the move back.
	latest := &space.Space{}
	err := p.r.uncached.Get(ctx, client.ObjectKeyFromObject(p.space), latest)
	if err == nil && (latest.UID != p.space.UID || latest.Generation != p.space.Generation) {
		err = errStale
	}
	if err != nil {
		p.fail(space.ReasonUnableToRetarget, fmt.Errorf("confirm the target cluster: %w", err))
		return
	}
	for _, other := range others {
		p.remove(ctx, other, space.ReasonRetargeting, space.ReasonUnableToRetarget)
	}
}

// terminate removes every copy of a Space that is being deleted.
func (p *hostPass) terminate(ctx context.Context) {
	p.revokes = true
	var copies []*spaceCopy
	for _, cluster := range p.space.Status.Clusters {
		if held := p.readCopy(ctx, cluster, space.ReasonUnableToTerminate); held != nil {
			copies = append(copies, held)
		}
	}
	for _, held := range copies {
		p.remove(ctx, held, p.terminationReason(), space.ReasonUnableToTerminate)
	}
}

// remove deletes a copy, and drops its cluster from the status once it has gone.
func (p *hostPass) remove(ctx context.Context, held *spaceCopy, waitReason, failReason string) {
	set := held.set
	if set == nil {
		p.space.Status.Clusters = slices.DeleteFunc(p.space.Status.Clusters, func(name string) bool { return name == held.link.name })
		return
	}
	if set.DeletionTimestamp == nil {
		if err := p.ask(ctx, held.link, func(ctx context.Context, c client.Client) error {
			return client.IgnoreNotFound(c.Delete(ctx, set, client.Preconditions{UID: &set.UID, ResourceVersion: &set.ResourceVersion}))
		}); err != nil {
			p.fail(failReason, orStale(err))
			return
		}
		p.r.settings.metrics.setWrites.WithLabelValues("delete").Inc()
	} else if held.memberSays().Reason == space.ReasonUnableToTerminate {
		waitReason = failReason
	}
	p.hold(waitReason, held.describeRemoval())
}

// memberSays returns the set's Ready condition, or the zero value if the member
// has not yet seen its present spec.
func (c *spaceCopy) memberSays() metav1.Condition {
	if ready := kube.CurrentCondition(c.set.Status.Conditions, c.set, space.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}

func (c *spaceCopy) describeRemoval() string {
	message := "waiting for the NSTemplateSet on cluster " + c.link.name + " to go"
	if detail := c.memberSays().Message; detail != "" {
		message += ": " + detail
	}
	return message
}

func notOurs(what, owner string) string {
	return fmt.Sprintf("%s is not this Space's and is left alone (to adopt it, annotate it %s=%s)", what, space.AnnotationOwner, owner)
}
