package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// EnsureScheme calls add unless scheme has the types of version. A scheme is not
// safe to write while it is in use, so one that has them is left alone.
func EnsureScheme(scheme *runtime.Scheme, version schema.GroupVersion, add func(*runtime.Scheme) error) error {
	if scheme.IsVersionRegistered(version) {
		return nil
	}
	return add(scheme)
}
