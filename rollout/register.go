package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of [RolloutOrchestrator].
var GroupVersion = schema.GroupVersion{Group: "rollout.settle.dev", Version: "v1alpha1"}

// AddToScheme adds this package's custom resource to a scheme.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &RolloutOrchestrator{}, &RolloutOrchestratorList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
