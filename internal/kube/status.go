package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// UpdateStatus writes obj's status unless it equals before, a deep copy taken
// when obj was read. The write carries obj's resourceVersion, so a status that
// was worked out from a stale read fails with a conflict.
//
//	before := thing.Status.DeepCopy()
//	...
//	err := kube.UpdateStatus(ctx, c, thing, before, &thing.Status)
func UpdateStatus[S any](ctx context.Context, c client.StatusClient, obj client.Object, before, after *S) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	if err := c.Status().Update(ctx, obj); err != nil {
		return fmt.Errorf("update status of %s: %w", client.ObjectKeyFromObject(obj), err)
	}
	return nil
}
