package ehpa

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// +groupName=autoscaling.settle.dev
// +versionName=v1alpha1

const group = "autoscaling.settle.dev"

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: group, Version: "v1alpha1"}

// AddToScheme adds this package's kinds to a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&EffectiveHorizontalPodAutoscaler{}, &EffectiveHorizontalPodAutoscalerList{},
		&Substitute{}, &SubstituteList{},
		&TimeSeriesPrediction{}, &TimeSeriesPredictionList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
