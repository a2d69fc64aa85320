package ehpa

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These annotations list the keys that an HPA inherited. Without them, a key
// that left the autoscaler could not be told from one that someone else wrote.
const (
	inheritedLabels      = group + "/propagated-labels"
	inheritedAnnotations = group + "/propagated-annotations"
)

// PropagationConfig says which labels and annotations are copied from an
// autoscaler to its HPA. The zero value copies none.
type PropagationConfig struct {
	// Labels and Annotations are exact keys.
	Labels, Annotations []string
	// LabelPrefixes and AnnotationPrefixes match the start of a key.
	LabelPrefixes, AnnotationPrefixes []string
}

func (c PropagationConfig) propagate(from, to *metav1.ObjectMeta) {
	inherit := func(from, to map[string]string, keys, prefixes []string) (list string) {
		var copied []string
		for _, key := range slices.Sorted(maps.Keys(from)) {
			chosen := slices.Contains(keys, key) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(key, p) })
			if _, ours := to[key]; chosen && !ours && !reserved(key) {
				to[key] = from[key]
				copied = append(copied, key)
			}
		}
		return strings.Join(copied, ",")
	}
	if list := inherit(from.Labels, to.Labels, c.Labels, c.LabelPrefixes); list != "" {
		to.Annotations[inheritedLabels] = list
	}
	if list := inherit(from.Annotations, to.Annotations, c.Annotations, c.AnnotationPrefixes); list != "" {
		to.Annotations[inheritedAnnotations] = list
	}
}

// reserved keys would mislead whoever reads them on the HPA: this package,
// kubectl, or the API server, which keeps fields of autoscaling/v1 in some.
func reserved(key string) bool {
	return key == inheritedLabels || key == inheritedAnnotations || key == corev1.LastAppliedConfigAnnotation ||
		strings.HasPrefix(key, "autoscaling.alpha.kubernetes.io/")
}

// mergeMeta gives stored the labels and annotations of desired, and takes away
// those that it inherited earlier and no longer should.
func mergeMeta(stored, desired *metav1.ObjectMeta) (changed bool) {
	merge := func(stored *map[string]string, desired map[string]string, drop []string) {
		merged := map[string]string{}
		maps.Copy(merged, *stored)
		for _, key := range drop {
			delete(merged, key)
		}
		maps.Copy(merged, desired)
		changed = changed || !maps.Equal(merged, *stored)
		*stored = merged
	}
	inherited := func(record string) []string { return strings.Split(stored.Annotations[record], ",") }
	merge(&stored.Labels, desired.Labels, inherited(inheritedLabels))
	merge(&stored.Annotations, desired.Annotations, append(inherited(inheritedAnnotations), inheritedLabels, inheritedAnnotations))
	return changed
}
