package rollout

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"
)

// PodsFor returns how many pods carry percent of the traffic, if n carry all of
// it. The minority is never short of pods and the majority by under one point,
// so that two revisions can share exactly n.
func PodsFor(n int32, percent int64) int32 {
	full := int64(n)
	if percent < 50 || n == 0 {
		return int32((full*percent + 99) / 100)
	}
	return int32(max(full*percent/100, full*(percent-1)/100+1))
}

// scale bounds a revision's pods. Zero is no bound.
type scale struct{ min, max int32 }

func (s scale) setOn(e *TargetRevision) {
	e.MinScale, e.MaxScale = nil, nil
	if s.min != 0 {
		e.MinScale = &s.min
	}
	if s.max != 0 {
		e.MaxScale = &s.max
	}
}

// scalesOf returns each revision's bounds, from the first list that names it.
func scalesOf(lists ...[]TargetRevision) map[string]scale {
	scales, source := map[string]scale{}, map[string]int{}
	for i, list := range lists {
		for _, e := range list {
			if first, ok := source[e.RevisionName]; ok && first != i {
				continue
			}
			s := scales[e.RevisionName]
			scales[e.RevisionName] = scale{cmp.Or(s.min, ptr.Deref(e.MinScale, 0)), cmp.Or(s.max, ptr.Deref(e.MaxScale, 0))}
			source[e.RevisionName] = i
		}
	}
	return scales
}

// withScales gives each of entries the scales that known has for its revision.
func withScales(entries []TargetRevision, known ...[]TargetRevision) []TargetRevision {
	scales := scalesOf(append(known, entries)...)
	for i := range entries {
		scales[entries[i].RevisionName].setOn(&entries[i])
	}
	return entries
}

// sizer turns percents into pods.
type sizer struct {
	fleet  int32
	scales map[string]scale
}

// full returns the pods with which a revision carries all traffic. It is at
// least one, so that an idle service still proves a new revision.
func (z sizer) full(name string) int32 {
	s := z.scales[name]
	return max(1, s.min, min(z.fleet, cmp.Or(s.max, math.MaxInt32)))
}

func (z sizer) pods(name string, s Split) int32 {
	return PodsFor(z.full(name), s[name])
}

func (z sizer) total(s Split) (pods int64) {
	for name := range s {
		pods += int64(z.pods(name, s))
	}
	return pods
}

// largest returns the greatest full size among revisions that have traffic.
func (z sizer) largest(splits ...Split) (n int64) {
	for _, s := range splits {
		for name := range s {
			n = max(n, int64(z.full(name)))
		}
	}
	return n
}
