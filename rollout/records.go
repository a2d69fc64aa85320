package rollout

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Knative's annotations for a revision's scales. It also reads them spelled
// minScale and maxScale, and so does this package.
const (
	AnnotationMinScale = "autoscaling.knative.dev/min-scale"
	AnnotationMaxScale = "autoscaling.knative.dev/max-scale"
)

// RevisionRecord holds the scales of a revision that exists.
type RevisionRecord struct {
	Name               string
	MinScale, MaxScale *int32
}

// NewRevisionRecord reads a revision's scales from its annotations. One that is
// not a count is an error that wraps [ErrInvalidConfig].
func NewRevisionRecord(revision *Revision) (RevisionRecord, error) {
	return readRecord("Revision "+revision.Name, revision)
}

// readRecord leaves a bad scale nil, besides reporting it.
func readRecord(source string, revision *Revision) (RevisionRecord, error) {
	read := func(key string) (*int32, error) {
		for _, key := range []string{key, strings.Replace(key, "-scale", "Scale", 1)} {
			if value, ok := revision.Annotations[key]; ok {
				if n := ReadIntAnnotation(revision, key); n != nil && *n >= 0 {
					return n, nil
				}
				return nil, fmt.Errorf("%w: %s: %s is %q, and must be a whole number of pods", ErrInvalidConfig, source, key, value)
			}
		}
		return nil, nil
	}
	low, lowErr := read(AnnotationMinScale)
	high, highErr := read(AnnotationMaxScale)
	return RevisionRecord{Name: revision.Name, MinScale: low, MaxScale: high}, cmp.Or(lowErr, highErr)
}

// ReadIntRevisionRecord returns copies of a record's scales. Nil stays nil.
func ReadIntRevisionRecord(record RevisionRecord) (minScale, maxScale *int32) {
	if record.MinScale != nil {
		minScale = new(*record.MinScale)
	}
	if record.MaxScale != nil {
		maxScale = new(*record.MaxScale)
	}
	return minScale, maxScale
}

// ReadIntAnnotation returns the decimal int32 in a revision's annotation, or
// nil if it is absent, malformed or out of range. [ReadSettings] and
// [NewRevisionRecord] tell those cases apart.
func ReadIntAnnotation(revision *Revision, key string) *int32 {
	if revision == nil {
		return nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(revision.Annotations[key]), 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(n))
}

// ReadIntServiceAnnotation is [ReadIntAnnotation] for a Service's template.
func ReadIntServiceAnnotation(service *Service, key string) *int32 {
	if service == nil {
		return nil
	}
	return ReadIntAnnotation(&service.Spec.Template, key)
}
