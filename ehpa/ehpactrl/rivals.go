package ehpactrl

import (
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/ehpa"
)

// checkRivals returns an error if the workload has another HPA. Kubernetes stops
// every HPA whose pods another one selects, so even a Preview would switch off
// the scaling that the workload has.
func (p *pass) checkRivals(ctx context.Context) error {
	var all autoscalingv2.HorizontalPodAutoscalerList
	if err := p.client.List(ctx, &all, client.InNamespace(p.e.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list HPAs: %w", err)
	}
	var rivals []string
	for i := range all.Items {
		hpa := &all.Items[i]
		rival, err := p.watchesTarget(ctx, hpa)
		if err != nil {
			return err
		}
		if rival && hpa.Name != ehpa.ChildName(p.e.Name) {
			rivals = append(rivals, hpa.Name)
		}
	}
	if len(rivals) > 0 {
		return fmt.Errorf("HorizontalPodAutoscaler %s has the same workload and %w: delete one of them, since two HPAs on the same pods stop each other",
			slices.Min(rivals), errNotOwned)
	}
	return nil
}

// watchesTarget reports whether there is an HPA, and it selects the pods of the
// autoscaler's workload, directly or through a Substitute.
func (p *pass) watchesTarget(ctx context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler) (bool, error) {
	if hpa == nil {
		return false, nil
	}
	ref, target := hpa.Spec.ScaleTargetRef, p.e.Spec.ScaleTargetRef
	if isSubstitute(ref) {
		var s ehpa.Substitute
		if err := p.client.Get(ctx, client.ObjectKey{Namespace: hpa.Namespace, Name: ref.Name}, &s); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		ref = s.Spec.SubstituteTargetRef
	}
	return ref.Name == target.Name && groupKind(ref.APIVersion, ref.Kind) == groupKind(target.APIVersion, target.Kind), nil
}

func isSubstitute(ref autoscalingv2.CrossVersionObjectReference) bool {
	return groupKind(ref.APIVersion, ref.Kind) == ehpa.GroupVersion.WithKind("Substitute").GroupKind()
}

func groupKind(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}
