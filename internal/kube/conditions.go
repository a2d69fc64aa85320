package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ready is the type of the condition that sums up an object.
const Ready = "Ready"

// maxMessage is the longest condition message that the API server accepts.
const maxMessage = 32768

// SetCondition records a condition as seen at obj's current generation. Its
// lastTransitionTime moves only with its status, and Ready is kept first. It
// reports whether the status, reason or message changed, which is when an
// event is worth sending.
func SetCondition(conditions *[]metav1.Condition, obj metav1.Object, conditionType string, holds bool, reason, message string) bool {
	next := metav1.Condition{
		Type:               conditionType,
		Status:             metav1.ConditionFalse,
		Reason:             reason,
		Message:            truncate(message, maxMessage),
		ObservedGeneration: obj.GetGeneration(),
	}
	if holds {
		next.Status = metav1.ConditionTrue
	}
	last := meta.FindStatusCondition(*conditions, conditionType)
	changed := last == nil || last.Status != next.Status || last.Reason != next.Reason || last.Message != next.Message
	meta.SetStatusCondition(conditions, next)

	if i := slices.IndexFunc(*conditions, func(c metav1.Condition) bool { return c.Type == Ready }); i > 0 {
		ready := (*conditions)[i]
		*conditions = slices.Insert(slices.Delete(*conditions, i, i+1), 0, ready)
	}
	return changed
}

// CurrentCondition returns a condition only if it was set at obj's current
// generation. An older one says nothing about the present spec.
func CurrentCondition(conditions []metav1.Condition, obj metav1.Object, conditionType string) *metav1.Condition {
	c := meta.FindStatusCondition(conditions, conditionType)
	if c == nil || c.ObservedGeneration != obj.GetGeneration() {
		return nil
	}
	return c
}

// truncate cuts text to limit bytes of valid UTF-8. The API server would
// replace an invalid byte, and the text would then differ on every pass.
func truncate(text string, limit int) string {
	const ellipsis = "..."
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
