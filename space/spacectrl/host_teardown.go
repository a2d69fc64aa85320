package spacectrl

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

// A copy of a Space ends in three steps, so that no deletion by someone else can
// be mistaken for one of them. The host sets spec.teardown on the copy's set. The
// member removes what that policy says, and answers with the reason Terminated.
// The host deletes the set, and drops the cluster from the Space's status.

// terminate handles a Space that is being deleted. If it leaves the pass clear,
// the finalizer is removed.
func (p *hostPass) terminate(ctx context.Context) {
	sign, err := p.uninstallSign(ctx)
	if sign != "" {
		log.FromContext(ctx).Info("released the Space and left its namespaces, since nobody asked for them to go", "because", sign)
		return
	}
	var policy space.DeletionPolicy
	if err != nil {
		err = fmt.Errorf("nothing is deleted, because this may be an uninstall: %w", err)
	} else {
		policy, err = p.deletionPolicy(ctx)
	}

	switch {
	case err != nil:
		p.fail(space.ReasonUnableToTerminate, err)
		p.provision(ctx) // a Space that stays has to go on revoking
	case policy == space.DeletionRefuse:
		p.hold(space.ReasonDeletionRefused, "the deletionPolicy is Refuse, so the Space stays in service; to let it go, choose Delete or Retain: "+
			p.patchCommand(`{"spec":{"deletionPolicy":"Retain"}}`))
		p.provision(ctx)
	case p.confirm(ctx, space.ReasonUnableToTerminate):
		p.revokes, p.space.Status.TierUpdate = true, nil
		var copies []*spaceCopy
		for _, cluster := range p.space.Status.Clusters {
			if memberCopy := p.readCopy(ctx, cluster, space.ReasonUnableToTerminate); memberCopy != nil {
				copies = append(copies, memberCopy)
			}
		}
		for _, memberCopy := range copies {
			if memberCopy.set == nil && memberCopy.occupied {
				p.create(ctx, memberCopy, nil)
			}
			p.tearDown(ctx, memberCopy, policy, p.terminationReason(p.space.DeletionTimestamp.Time), space.ReasonUnableToTerminate)
		}
	}
	if isFailure(p.reason) && p.reason != space.ReasonDeletionRefused {
		p.hold(p.reason, "to let the Space go and leave what remains of it: "+p.patchCommand(`{"metadata":{"finalizers":null}}`))
	}
}

// retire ends the copies on other clusters, once the target's is ready.
func (p *hostPass) retire(ctx context.Context, others []*spaceCopy) {
	if len(others) == 0 || p.stale() || !p.confirm(ctx, space.ReasonUnableToRetarget) {
		return
	}
	policy, err := p.deletionPolicy(ctx)
	if err != nil {
		p.fail(space.ReasonUnableToRetarget, err)
		return
	}
	for _, other := range others {
		p.tearDown(ctx, other, policy, space.ReasonRetargeting, space.ReasonUnableToRetarget)
	}
}

// tearDown takes a copy one step towards its end.
func (p *hostPass) tearDown(ctx context.Context, memberCopy *spaceCopy, policy space.DeletionPolicy, waitReason, failReason string) {
	if memberCopy.occupied && (memberCopy.set == nil || memberCopy.set.Spec.Teardown != policy || memberCopy.readyCondition().Reason != space.ReasonTerminated) {
		message := "waiting for cluster " + memberCopy.link.name + " to remove its copy"
		if memberCopy.set != nil {
			next := memberCopy.set.DeepCopy()
			next.Spec.Teardown = policy
			p.write(ctx, memberCopy, next, "teardown", failReason)
			if ready := memberCopy.readyCondition(); ready.Message != "" {
				if message += ": " + ready.Message; ready.Reason == space.ReasonUnableToTerminate {
					waitReason = failReason
				}
			}
		}
		p.hold(waitReason, message)
		return
	}
	if set := memberCopy.set; set != nil {
		// The version shows that a member which had not begun still has not.
		if err := p.callMember(ctx, memberCopy.link, func(ctx context.Context, c client.Client) error {
			return client.IgnoreNotFound(c.Delete(ctx, set, client.Preconditions{UID: &set.UID, ResourceVersion: &set.ResourceVersion}))
		}); err != nil {
			p.fail(failReason, orStale(err))
			return
		}
		p.r.settings.metrics.setWrites.WithLabelValues("delete").Inc()
	}
	status, isThisMember := &p.space.Status, func(name string) bool { return name == memberCopy.link.name }
	status.Clusters, status.OccupiedClusters = slices.DeleteFunc(status.Clusters, isThisMember), slices.DeleteFunc(status.OccupiedClusters, isThisMember)
}

// deletionPolicy reads the tier past the cache, since its policy may have been
// set a moment before the deletion.
func (p *hostPass) deletionPolicy(ctx context.Context) (space.DeletionPolicy, error) {
	tier, err := p.findTier(ctx, p.r.uncached)
	return space.DeletionPolicyOf(p.space, tier), err
}

// uninstallSign says what shows that Spaces and bindings are going for no reason
// of their own, or returns "". Kubernetes marks a CRD or a namespace as deleted
// before it deletes what they hold, so the sign is there whenever it is needed.
func (p *hostPass) uninstallSign(ctx context.Context) (string, error) {
	crd := schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	for _, holder := range []struct {
		kind schema.GroupVersionKind
		name string
	}{
		{crd, "spaces." + space.GroupVersion.Group},
		{crd, "spacebindings." + space.GroupVersion.Group},
		{corev1.SchemeGroupVersion.WithKind("Namespace"), p.r.Namespace},
	} {
		obj := kube.Metadata(holder.kind)
		err := p.r.uncached.Get(ctx, client.ObjectKey{Name: holder.name}, obj)
		switch what := holder.kind.Kind + " " + holder.name; {
		case client.IgnoreNotFound(err) != nil:
			return "", fmt.Errorf("read %s: %w", what, err)
		case apierrors.IsNotFound(err) || obj.DeletionTimestamp != nil:
			return what + " is being removed", nil
		case p.space.DeletionTimestamp.Before(&obj.CreationTimestamp):
			// It was removed by force, and left the Space behind in storage.
			return what + " was installed after the Space's deletion", nil
		}
	}
	return "", nil
}

func (p *hostPass) patchCommand(patch string) string {
	return fmt.Sprintf("kubectl -n %s patch space %s --type=merge -p '%s'", p.space.Namespace, p.space.Name, patch)
}
