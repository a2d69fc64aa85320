package rolloutctrl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/rollout"
)

const orchestratorKind = "RolloutOrchestrator"

// ehpaKind is package ehpa's autoscaler. It reads its target's scale before it
// makes an HPA, so it has to be seen itself.
var ehpaKind = schema.GroupVersionKind{Group: "autoscaling.settle.dev", Version: "v1alpha1", Kind: "EffectiveHorizontalPodAutoscaler"}

// autoscalers finds out from the cache who scales what.
type autoscalers struct {
	cache   client.Reader
	hasEHPA bool // its CRD is installed
}

func (a autoscalers) watches() []client.Object {
	objects := []client.Object{&autoscalingv2.HorizontalPodAutoscaler{}}
	if a.hasEHPA {
		objects = append(objects, kube.Unstructured(ehpaKind))
	}
	return objects
}

func scaleTargetOf(ehpa *unstructured.Unstructured) autoscalingv2.CrossVersionObjectReference {
	ref, _, _ := unstructured.NestedStringMap(ehpa.Object, "spec", "scaleTargetRef")
	return autoscalingv2.CrossVersionObjectReference{Kind: ref["kind"], Name: ref["name"]}
}

func (a autoscalers) hpas(ctx context.Context, namespace string) ([]autoscalingv2.HorizontalPodAutoscaler, error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	err := a.cache.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	slices.SortFunc(list.Items, func(a, b autoscalingv2.HorizontalPodAutoscaler) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// targets reports whether an HPA or an ehpa targets the orchestrator.
func (a autoscalers) targets(ctx context.Context, ro *rollout.RolloutOrchestrator) (bool, error) {
	hpas, err := a.hpas(ctx, ro.Namespace)
	var refs []autoscalingv2.CrossVersionObjectReference
	for i := range hpas {
		refs = append(refs, hpas[i].Spec.ScaleTargetRef)
	}
	if err == nil && a.hasEHPA {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(ehpaKind.GroupVersion().WithKind(ehpaKind.Kind + "List"))
		err = a.cache.List(ctx, &list, client.InNamespace(ro.Namespace))
		for i := range list.Items {
			refs = append(refs, scaleTargetOf(&list.Items[i]))
		}
	}
	return slices.ContainsFunc(refs, func(ref autoscalingv2.CrossVersionObjectReference) bool {
		return ref.Kind == orchestratorKind && ref.Name == ro.Name
	}), err
}

// conflicts returns, for each Deployment that an HPA scales, a refusal with the
// one edit that ends it. An HPA that another autoscaler made is edited there.
func (a autoscalers) conflicts(ctx context.Context, ro *rollout.RolloutOrchestrator) (map[string]error, error) {
	hpas, err := a.hpas(ctx, ro.Namespace)
	conflicts := map[string]error{}
	for i := range hpas {
		hpa := &hpas[i]
		ref, edited := hpa.Spec.ScaleTargetRef, "hpa "+hpa.Name
		if ref.Kind != "Deployment" || conflicts[ref.Name] != nil {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(hpa); owner != nil {
			edited = strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + " " + owner.Name
		}
		patch := fmt.Sprintf(`{"spec":{"scaleTargetRef":{"apiVersion":%q,"kind":%q,"name":%q}}}`, rollout.GroupVersion, orchestratorKind, ro.Name)
		conflicts[ref.Name] = refuse(rollout.ReasonConflict, "HorizontalPodAutoscaler %s scales Deployment %s, and must scale the orchestrator instead: kubectl patch %s -n %s --type=merge -p '%s'",
			hpa.Name, ref.Name, edited, ro.Namespace, patch)
	}
	return conflicts, err
}
