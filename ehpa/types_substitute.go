package ehpa

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=subs,categories=settle
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.labelSelector
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.substituteTargetRef.name`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`

// Substitute is what an HPA scales under Preview. It shows the HPA the real
// workload's pods, and scaling it has no effect.
type Substitute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SubstituteSpec `json:"spec"`
	// +optional
	Status SubstituteStatus `json:"status,omitzero"`
}

// SubstituteSpec says what a Substitute stands in for.
type SubstituteSpec struct {
	// SubstituteTargetRef names the real workload.
	SubstituteTargetRef autoscalingv2.CrossVersionObjectReference `json:"substituteTargetRef"`
	// Replicas is set by the HPA, and regularly reset to the workload's count.
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
}

// SubstituteStatus is a copy of the status of the workload's scale.
type SubstituteStatus struct {
	// Replicas is how many pods the workload has.
	// +optional
	Replicas int32 `json:"replicas"`
	// LabelSelector finds them.
	LabelSelector string `json:"labelSelector,omitempty"`
}

// +kubebuilder:object:root=true

// SubstituteList is a list of Substitutes.
type SubstituteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Substitute `json:"items"`
}
