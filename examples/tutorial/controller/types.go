package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/managed"
)

// Site is a host that needs a certificate.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SiteSpec       `json:"spec"`
	Status managed.Status `json:"status,omitempty"`
}

// SiteSpec is what a Site asks for.
type SiteSpec struct {
	managed.Spec `json:",inline"`

	Host string `json:"host"`
}

// Managed implements [managed.Object].
func (s *Site) Managed() (*managed.Spec, *managed.Status) { return &s.Spec.Spec, &s.Status }

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Site `json:"items"`
}

// DeepCopy returns a copy that shares nothing with s. The spec has no pointer, slice or map.
func (s *Site) DeepCopy() *Site {
	return &Site{s.TypeMeta, *s.ObjectMeta.DeepCopy(), s.Spec, *s.Status.DeepCopy()}
}

// DeepCopyObject implements [runtime.Object].
func (s *Site) DeepCopyObject() runtime.Object { return s.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *SiteList) DeepCopyObject() runtime.Object {
	list := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, site := range l.Items {
		list.Items = append(list.Items, *site.DeepCopy())
	}
	return list
}

func addToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "tutorial.settle.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
}
