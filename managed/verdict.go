package managed

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/journal"
	"github.com/settle/settle/internal/kube"
)

// A report is all that [judge] knows of a pass that has ended.
type report struct {
	// obj has the conditions of the pass before, and this one's resources.
	obj  Object
	kind schema.GroupKind
	// home is the controller's namespace.
	home     string
	group    groupKey
	outcomes []settle.Outcome
	err      error
	// wasInSync is as the [Pass] has it.
	wasInSync bool
}

// A verdict says what a pass tells people, and when the next one is due.
type verdict struct {
	// reason and message are those of the conditions, and of the event.
	reason, message string
	// warning means that the event is a Warning, and that an error is logged.
	warning bool
	// ready is the status of the Ready condition, unless keepReady leaves it as it was.
	ready, keepReady bool
	// retry means that the next pass is due after a back-off. Otherwise only a
	// change, or the resync, brings one.
	retry bool
	// notBefore, if set, is when the next pass is due.
	notBefore time.Time
	// notAfter, if set, cuts the back-off short.
	notAfter time.Time
	// plan is the one that waits for approval, if any.
	plan *PendingPlan
	// silent means that the pass has learnt nothing, and leaves the conditions as they are.
	silent bool
	// slowCheck leaves the conditions as they are too, but shows in the metrics.
	slowCheck bool
}

var verdictDeleting = verdict{reason: ReasonDeleting, message: "the resources are being destroyed"}

// reasons gives errors their reasons. The first that matches counts.
var reasons = []struct {
	name    string
	matches func(error) bool
}{
	{ReasonUnsaved, is(settle.ErrUnsaved)},
	{ReasonPanicked, has[*panicError]},
	{ReasonReferenceCycle, has[*cycleError]},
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

func reasonOf(err error) string {
	for _, reason := range reasons {
		if reason.matches(err) {
			return reason.name
		}
	}
	return ReasonFailed
}

// judge returns the verdict on a pass. It reads and changes nothing else.
func judge(r report) verdict {
	_, status := r.obj.Managed()
	err, differences := r.err, r.differences()
	last := meta.FindStatusCondition(status.Conditions, ConditionSynced)
	// A check that is slow, or that fails in passing, says nothing against what was last seen.
	sawDifference := slices.ContainsFunc(r.outcomes, func(o settle.Outcome) bool { return !o.Plan.UpToDate() })
	staysReady := !sawDifference && conditionHolds(r.obj, ConditionReady)
	switch {
	case err == nil && len(differences) == 0:
		return verdict{reason: ReasonReconciled, message: "the resources are as the spec has them", ready: true}
	case err == nil:
		missing := slices.ContainsFunc(status.Resources, func(r ResourceStatus) bool { return r.State == StateMissing })
		return verdict{reason: ReasonDrifted, message: strings.Join(differences, "\n"), warning: true, ready: !missing}
	case errors.Is(err, errPaused):
		return verdict{reason: ReasonPaused, message: err.Error(), keepReady: meta.FindStatusCondition(status.Conditions, ConditionReady) != nil}
	case has[*unapprovedError](err):
		return r.awaitApproval()
	case has[*inUseError](err):
		// Those that use the object go on doing so for as long as it is Ready.
		return verdict{reason: ReasonInUse, message: err.Error() + r.advice(), keepReady: true, retry: true}
	case has[*queuedError](err):
		// The account will call the object. Whatever was last said of this spec still stands.
		return verdict{reason: ReasonPending, message: err.Error(), silent: kube.CurrentCondition(status.Conditions, r.obj, ConditionSynced) != nil}
	case has[*waitingError](err):
		return verdict{reason: ReasonPending, message: r.shorten(err.Error()), keepReady: staysReady, retry: true}
	case errors.Is(err, settle.ErrPending) && !has[*settle.Error](err):
		// The wait is the caller's own, so no change will end and wake the object.
		return verdict{reason: ReasonPending, message: r.shorten(err.Error()), retry: true}
	case errors.Is(err, settle.ErrPending) && r.obj.GetDeletionTimestamp() != nil:
		return verdictDeleting
	case errors.Is(err, settle.ErrPending):
		// A check is slow whenever a large provider has to be started, and will wake the object.
		return verdict{reason: ReasonPending, message: r.shorten(err.Error()), keepReady: staysReady, slowCheck: r.wasInSync && !sawDifference}
	}

	v := verdict{reason: reasonOf(err), message: r.shorten(err.Error()) + r.advice(), retry: settle.Retryable(err) || has[*panicError](err), warning: true}
	if errors.Is(err, settle.ErrBusy) && last != nil && last.Reason == ReasonUnsaved {
		// The store is trying that save again, and only the earlier message has the ID.
		v.reason, v.message, v.retry = last.Reason, last.Message, true
	} else if stuck, ok := errors.AsType[*settle.NotConvergingError](err); ok {
		v.retry, v.notBefore = false, stuck.NotBefore
	} else if busy, ok := errors.AsType[*journal.BusyError](err); ok {
		v.notAfter = busy.Standing.Expires
	}
	v.keepReady = v.retry && staysReady
	return v
}

// awaitApproval is the verdict on a plan that waits. Its message has enough to go by
// under a CRD of the first release, which drops the status's pendingPlan.
func (r report) awaitApproval() verdict {
	unapproved, _ := errors.AsType[*unapprovedError](r.err)
	plan := &PendingPlan{Digest: unapproved.plan.Digest, Command: r.annotate(AnnotationApprove, unapproved.plan.Digest), Changes: describePlan(unapproved.plan)}
	return verdict{reason: ReasonAwaitingApproval, message: fmt.Sprintf("the plan is to %s. To approve it: %s", summarize(unapproved.plan), plan.Command), plan: plan}
}

// shorten leaves the object's own key out of a message, since its reader knows that.
func (r report) shorten(message string) string {
	return strings.ReplaceAll(message, string(r.group)+"/", "")
}

// differences describes each change that an observing pass would have made.
func (r report) differences() (plans []string) {
	spec, _ := r.obj.Managed()
	for _, outcome := range r.outcomes {
		switch plan := outcome.Plan; {
		case !spec.ObserveOnly || plan.UpToDate():
		case plan.Action == settle.ActionCreate:
			// Every attribute would be listed, and bury the resources that do exist.
			plans = append(plans, fmt.Sprintf("create %s %q", plan.Type, r.group.memberOf(plan.Key)))
		default:
			plans = append(plans, r.shorten(plan.String()))
		}
	}
	return plans
}

// duplicates describes the objects that creates have left beside the recorded ones, if any.
func (r report) duplicates() string {
	var lines []string
	for _, outcome := range r.outcomes {
		if plan := outcome.Plan; len(outcome.Duplicates) > 0 {
			lines = append(lines, r.shorten(fmt.Sprintf("a create of %s %q has also made %q, which nothing manages: delete that", plan.Type, plan.Key, outcome.Duplicates)))
		}
	}
	return strings.Join(lines, "\n")
}

// firstRetry is the wait after a first failure. It doubles with each further one, up
// to the resync period.
const firstRetry = time.Second

// nextPass returns how long it is until the next pass if nothing brings that forward,
// and its priority in the queue. retries counts the verdicts in a row that have
// called for a retry, this one included.
func (v verdict) nextPass(resync time.Duration, retries int, now time.Time) (wait time.Duration, priority int) {
	// A person's edit should not wait behind thousands of routine checks.
	switch {
	case v.retry:
		if wait = min(resync, firstRetry<<min(retries-1, 20)); !v.notAfter.IsZero() {
			wait = min(wait, max(v.notAfter.Sub(now), firstRetry))
		}
		return wait, 0
	case !v.notBefore.IsZero():
		return min(resync, max(v.notBefore.Sub(now), firstRetry)), handler.LowPriority
	}
	return resync, handler.LowPriority
}
