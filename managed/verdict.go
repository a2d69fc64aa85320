package managed

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/settle/settle"
)

var deleting = verdict{reason: ReasonDeleting, message: "the resources are being destroyed"}

// verdict is what a pass makes of its error.
type verdict struct {
	reason, message string
	// retry means that the next pass is due after a back-off. Otherwise only a
	// change, or the resync, brings one.
	retry bool
	// notBefore, if set, is when the next pass is due.
	notBefore time.Time
	warning   bool
}

// reasons are in order of precedence.
var reasons = []struct {
	name    string
	matches func(error) bool
}{
	{ReasonUnsaved, is(settle.ErrUnsaved)},
	{ReasonRefused, is(settle.ErrRefused)},
	{ReasonUnconfirmedCreate, has[*settle.UnconfirmedCreateError]},
	{ReasonForeignRecord, has[*ForeignRecordError]},
	{ReasonLostRecord, has[*LostRecordError]},
	{ReasonBadRecord, is(settle.ErrBadRecord)},
	{ReasonReplacementRefused, has[*settle.ReplacementError]},
	{ReasonAdoptionRefused, has[*settle.AdoptionError]},
	{ReasonNotConverging, has[*settle.NotConvergingError]},
	{ReasonInvalid, is(settle.ErrInvalid)},
	{ReasonProviderNotFound, is(settle.ErrProviderNotFound)},
	{ReasonNotFound, is(settle.ErrNotFound)},
	{ReasonAlreadyExists, is(settle.ErrExists)},
	{ReasonBusy, is(settle.ErrBusy)},
}

func (p *Pass[T]) judge(err error) verdict {
	last := meta.FindStatusCondition(p.status.Conditions, ConditionSynced)
	switch drift := p.drift(); {
	case errors.Is(err, errPaused):
		return verdict{reason: ReasonPaused, message: err.Error()}
	case errors.Is(err, settle.ErrPending) && !has[*settle.Error](err):
		// The wait is the caller's own, so no change will end and wake the object.
		return verdict{reason: ReasonPending, message: p.describe(err), retry: true}
	case errors.Is(err, settle.ErrPending) && p.obj.GetDeletionTimestamp() != nil:
		return deleting
	case errors.Is(err, settle.ErrPending):
		return verdict{reason: ReasonPending, message: p.describe(err)}
	case errors.Is(err, settle.ErrBusy) && last != nil && last.Reason == ReasonUnsaved:
		// The store is trying that save again, and only the message has the ID.
		return verdict{reason: last.Reason, message: last.Message, retry: true, warning: true}
	case err == nil && len(drift) > 0:
		return verdict{reason: ReasonDrifted, message: strings.Join(drift, "\n"), warning: true}
	case err == nil:
		return verdict{reason: ReasonReconciled, message: "the resources are as the spec has them"}
	}
	v := verdict{reason: ReasonFailed, message: p.describe(err) + p.advice(err), retry: settle.Retryable(err), warning: true}
	for _, reason := range reasons {
		if reason.matches(err) {
			v.reason = reason.name
			break
		}
	}
	if stuck, ok := errors.AsType[*settle.NotConvergingError](err); ok {
		v.retry, v.notBefore = false, stuck.NotBefore
	}
	return v
}

// describe leaves out the object's own key, which its reader knows.
func (p *Pass[T]) describe(text any) string {
	return strings.ReplaceAll(fmt.Sprint(text), p.key+"/", "")
}

// advice tells a person the way on, where the error cannot know it.
func (p *Pass[T]) advice(err error) string {
	if unconfirmed, ok := errors.AsType[*settle.UnconfirmedCreateError](err); ok {
		return fmt.Sprintf(". If it does not exist: %s. If it does: %s",
			p.annotateCommand(AnnotationResolve, unconfirmed.Intent+"=absent"),
			p.annotateCommand(AnnotationResolve, unconfirmed.Intent+"=created:ID"))
	}
	if lost, ok := errors.AsType[*LostRecordError](err); ok {
		keys := make([]string, len(lost.Resources))
		for i, r := range lost.Resources {
			keys[i] = r.Key
		}
		return ". Restore them, or to go on as if they had never been made: " + p.annotateCommand(AnnotationForget, strings.Join(keys, ","))
	}
	if has[*ForeignRecordError](err) {
		return ". If they should be this object's: " + p.annotateCommand(AnnotationTakeOver, string(p.uid))
	}
	if errors.Is(err, settle.ErrProviderNotFound) {
		return ". The spec is not at fault: the controller says where its providers are with managed.WithStoreOptions"
	}
	return ""
}

// drift describes each change that an observing pass would have made.
func (p *Pass[T]) drift() (plans []string) {
	for _, outcome := range p.outcomes {
		switch plan := outcome.Plan; {
		case !p.spec.ObserveOnly || plan.UpToDate():
		case plan.Action == settle.ActionCreate:
			// Every attribute would be listed, and bury the resources that do exist.
			plans = append(plans, fmt.Sprintf("create %s %q", plan.Type, p.memberOf(plan.Key)))
		default:
			plans = append(plans, p.describe(plan))
		}
	}
	return plans
}
