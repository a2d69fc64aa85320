package managed

import (
	"context"
	"errors"
	"strings"

	"github.com/settle/settle"
)

// checkLoss notices that a whole group has gone. While its record is there, the
// store itself notices the loss of a member.
func (p *Pass[T]) checkLoss(ctx context.Context, h holdings) error {
	if err := p.forget(ctx); err != nil || h.hasGroup {
		return err
	}
	if lost := p.status.recorded(); len(lost) > 0 {
		return &LostRecordError{Resources: lost}
	}
	return nil
}

// explainLoss gives the store's error about a lost member its type.
func (p *Pass[T]) explainLoss(ctx context.Context, err error) error {
	failure, ok := errors.AsType[*settle.Error](err)
	if !ok || !errors.Is(failure, settle.ErrBadRecord) || p.memberOf(failure.Key) == "" {
		return err
	}
	if record, loadErr := p.load(ctx, failure.Key); loadErr != nil || record.Version != "" {
		return err
	}
	resource := p.status.resource(p.memberOf(failure.Key))
	resource.State = StateFailed
	return &LostRecordError{Resources: []ResourceStatus{*resource}}
}

// mayHaveStrays reports whether members may have outlived their group's record.
// Only a list of every record can find them all, so that is kept for an object
// whose status names one, or which has another's records and not its status.
func (p *Pass[T]) mayHaveStrays(ctx context.Context, h holdings) (bool, error) {
	if h.owner != "" && h.owner != p.uid {
		return true, nil
	}
	for _, resource := range p.status.Resources {
		if record, err := p.load(ctx, p.memberKey(resource.Key)); err != nil || record.Version != "" {
			return err == nil, err
		}
	}
	return false, nil
}

// forget carries out [AnnotationForget]. A record that does exist is kept.
func (p *Pass[T]) forget(ctx context.Context) error {
	text := p.annotation(AnnotationForget)
	if text == "" || p.spec.ObserveOnly {
		return nil
	}
	errDone := errors.New("a pass that fails prunes nothing")
	_, err := p.r.store.Converge(ctx, p.key, func(g *settle.Group) error {
		for key := range strings.SplitSeq(text, ",") {
			if err := p.forgetMember(ctx, g, strings.TrimSpace(key)); err != nil {
				return err
			}
		}
		return errDone
	})
	if !errors.Is(err, errDone) {
		return err
	}
	if err := p.saveStatus(ctx); err != nil {
		return err
	}
	return p.patch(ctx, func(obj T) { delete(obj.GetAnnotations(), AnnotationForget) })
}

func (p *Pass[T]) forgetMember(ctx context.Context, g *settle.Group, key string) error {
	switch record, err := p.load(ctx, p.memberKey(key)); {
	case err != nil:
		return err
	case record.Version != "":
		// The entry stays, as the way to a record that no group may list.
		resource := p.status.resource(key)
		resource.State, resource.Recorded = StatePending, false
		return nil
	}
	if err := g.Orphan(ctx, key); err != nil {
		return err
	}
	p.status.drop(key)
	return nil
}
