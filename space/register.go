package space

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// +groupName=space.settle.dev
// +versionName=v1alpha1

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "space.settle.dev", Version: "v1alpha1"}

// AddToScheme adds this package's kinds to a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Space{}, &SpaceList{},
		&SpaceBinding{}, &SpaceBindingList{},
		&NSTemplateTier{}, &NSTemplateTierList{},
		&TierTemplate{}, &TierTemplateList{},
		&NSTemplateSet{}, &NSTemplateSetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
