// +groupName=aws.example.settle.dev
// +versionName=v1alpha1

package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/managed"
)

// +kubebuilder:rbac:groups=aws.example.settle.dev,resources=teams,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=aws.example.settle.dev,resources=teams/status,verbs=update

// Team is a VPC, a bucket, a secret and a role. It has no namespace, since its name must be
// unique in the AWS account.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
type Team struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TeamSpec       `json:"spec"`
	Status managed.Status `json:"status,omitempty"`
}

// Managed implements [managed.Object].
func (t *Team) Managed() (*managed.Spec, *managed.Status) { return &t.Spec.Spec, &t.Status }

// TeamSpec is what a Team asks for.
//
// +kubebuilder:object:generate=true
type TeamSpec struct {
	managed.Spec `json:",inline"`

	// CIDR is the VPC's range of addresses. A new one replaces the VPC, once that is approved.
	CIDR string `json:"cidr"`
}

// TeamList is a list of Teams.
//
// +kubebuilder:object:root=true
type TeamList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Team `json:"items"`
}

func addToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "aws.example.settle.dev", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Team{}, &TeamList{})
	metav1.AddToGroupVersion(scheme, version)
}
