package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

// maxNote is the longest event note that the API server accepts. It drops an
// event with a longer one.
const maxNote = 1024

// Event records an event about obj, of corev1.EventTypeNormal or
// corev1.EventTypeWarning. The message is text, never a format. A nil recorder
// records nothing.
//
// It needs the verbs create and patch on events in the group events.k8s.io.
func Event(recorder events.EventRecorder, obj runtime.Object, eventType, reason, message string) {
	if recorder != nil {
		recorder.Eventf(obj, nil, eventType, reason, "Reconcile", "%s", truncate(message, maxNote))
	}
}
