package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Unready is a label. While a Pod has it, its containers wait with the label's
// value as their reason, such as "ImagePullBackOff". While an HTTPRoute has it,
// the gateway ignores its changes.
const Unready = "testbed.settle.dev/unready"

// startKubelet adds a Node, and does for its Pods what a kubelet would report:
// they become Ready, and they go when they are deleted.
func (c *Cluster) startKubelet(ctx context.Context, delay time.Duration) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1000"),
		corev1.ResourceMemory: resource.MustParse("1Ti"),
		corev1.ResourcePods:   resource.MustParse("5000"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node"},
		Status:     corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}
	if err := c.Client.Create(ctx, node); err != nil {
		return err
	}
	node.Spec.Taints = nil // admission marked it not ready
	if err := c.Client.Update(ctx, node); err != nil {
		return err
	}
	return standIn(ctx, c, &corev1.Pod{}, delay, c.syncPod)
}

// standIn calls sync with a copy of each object of a kind, delay after each
// change to it.
func standIn[T client.Object](ctx context.Context, c *Cluster, kind T, delay time.Duration, sync func(context.Context, T)) error {
	objects, err := cache.New(c.Config, cache.Options{Scheme: c.Client.Scheme()})
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	changed := func(obj any) {
		time.AfterFunc(delay, func() { sync(ctx, obj.(T).DeepCopyObject().(T)) })
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, obj any) { changed(obj) },
	})
	go func() { _ = objects.Start(ctx) }()
	return err
}

// syncPod ignores errors: they mean that the Pod has gone, or has changed and
// will be synced again.
func (c *Cluster) syncPod(ctx context.Context, pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil {
		_ = c.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		return
	}
	if pod.Spec.NodeName == "" {
		return
	}
	reason := pod.Labels[Unready]
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Reason == reason {
			return
		}
	}
	phase, ready, state := corev1.PodRunning, corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	if reason != "" {
		phase, ready, state = pod.Status.Phase, corev1.ConditionFalse, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	pod.Status.Phase = phase
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		{Type: corev1.PodReady, Status: ready, Reason: reason, LastTransitionTime: metav1.Now()},
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: reason == "", State: state})
	}
	_ = c.Client.Status().Update(ctx, pod)
}
