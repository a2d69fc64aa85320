package ehpactrl

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// scale is the scale subresource of a workload of any kind.
type scale struct {
	autoscalingv1.Scale
	workload, body *unstructured.Unstructured
}

func (s *scale) String() string { return s.workload.GetKind() + " " + s.workload.GetName() }

func getScale(ctx context.Context, c client.Client, namespace string, ref autoscalingv2.CrossVersionObjectReference) (*scale, error) {
	s := &scale{workload: &unstructured.Unstructured{}, body: &unstructured.Unstructured{}}
	s.workload.SetAPIVersion(ref.APIVersion)
	s.workload.SetKind(ref.Kind)
	s.workload.SetNamespace(namespace)
	s.workload.SetName(ref.Name)

	namespaced, err := c.IsObjectNamespaced(s.workload)
	if err == nil && !namespaced {
		// The client would drop the namespace, and let a tenant reach outside it.
		return nil, fmt.Errorf("%s is not in a namespace", s)
	}
	if err == nil {
		err = c.SubResource("scale").Get(ctx, s.workload, s.body)
	}
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(s.body.Object, &s.Scale)
	}
	if err != nil {
		return nil, fmt.Errorf("get the scale of %s: %w", s, err)
	}
	return s, nil
}

// set fails with a conflict if the workload has changed since it was read.
func (s *scale) set(ctx context.Context, c client.Client, replicas int32) error {
	s.body.Object["spec"] = map[string]any{"replicas": int64(replicas)}
	if err := c.SubResource("scale").Update(ctx, s.workload, client.WithSubResourceBody(s.body)); err != nil {
		return fmt.Errorf("scale %s to %d: %w", s, replicas, err)
	}
	s.Spec.Replicas = replicas
	return nil
}
