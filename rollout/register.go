package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// +groupName=rollout.settle.dev
// +versionName=v1alpha1

// GroupVersion is the API group and version of this package's kind.
var GroupVersion = schema.GroupVersion{Group: "rollout.settle.dev", Version: "v1alpha1"}

// AddToScheme adds this package's kind to a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RolloutOrchestrator{}, &RolloutOrchestratorList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
