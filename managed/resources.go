package managed

import (
	"cmp"
	"errors"
	"slices"

	"github.com/settle/settle"
)

// note puts the outcomes in the status. ensured has the result for each resource
// that was asked for, and the others were being pruned.
func (p *Pass[T]) note(ensured map[string]error, passErr error) {
	failure, _ := errors.AsType[*settle.Error](passErr)
	remaining := map[string]bool{}
	for _, outcome := range p.outcomes {
		key := p.memberOf(outcome.Plan.Key)
		if key == "" {
			continue
		}
		err, wanted := ensured[key]
		if !wanted && failure != nil && failure.Key == outcome.Plan.Key {
			err = passErr
		}
		resource := p.status.resource(key)
		resource.Type = cmp.Or(outcome.Plan.Type, resource.Type)
		resource.ID = cmp.Or(outcome.Attributes.ID(), resource.ID)
		resource.State = stateOf(outcome, err, wanted, p.spec.ObserveOnly)
		remaining[key] = true
		if err != nil || p.spec.ObserveOnly {
			continue
		}
		if resource.Recorded = true; !wanted {
			p.status.drop(key)
		}
		if outcome.Action != settle.ActionNone {
			p.changes[outcome.Action] = append(p.changes[outcome.Action], key)
		}
	}
	if passErr == nil {
		p.status.Resources = slices.DeleteFunc(p.status.Resources, func(r ResourceStatus) bool { return !remaining[r.Key] })
	}
}

func stateOf(outcome settle.Outcome, err error, wanted, observeOnly bool) ResourceState {
	waiting := errors.Is(err, settle.ErrPending) || errors.Is(err, settle.ErrBusy)
	switch {
	case waiting && wanted:
		return StatePending
	case waiting:
		return StateDeleting
	case err != nil:
		return StateFailed
	case !observeOnly || outcome.Plan.UpToDate():
		return StateReady
	case outcome.Plan.Action == settle.ActionCreate:
		return StateMissing
	}
	return StateDrifted
}

// resource returns the entry for key, which it adds if need be.
func (s *Status) resource(key string) *ResourceStatus {
	i := slices.IndexFunc(s.Resources, func(r ResourceStatus) bool { return r.Key == key })
	if i < 0 {
		i, s.Resources = len(s.Resources), append(s.Resources, ResourceStatus{Key: key})
	}
	return &s.Resources[i]
}

func (s *Status) drop(key string) {
	s.Resources = slices.DeleteFunc(s.Resources, func(r ResourceStatus) bool { return r.Key == key })
}

// recorded returns the resources that are known to have a record.
func (s *Status) recorded() []ResourceStatus {
	return slices.DeleteFunc(slices.Clone(s.Resources), func(r ResourceStatus) bool { return !r.Recorded })
}
