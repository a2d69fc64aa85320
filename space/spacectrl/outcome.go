package spacectrl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

// errStale means that a Space or set changed under a pass. That is no failure
// to show: the pass is repeated.
var errStale = errors.New("changed meanwhile")

// orStale marks the error of a write that lost a race.
func orStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w: %w", errStale, err)
	}
	return err
}

// outcome gathers what keeps an object from being ready. The first reason
// becomes that of the Ready condition, and every message is shown.
type outcome struct {
	reason   string
	messages []string
	retry    error
	recheck  time.Duration
}

// hold records a cause that an event will end.
func (o *outcome) hold(reason, message string) {
	o.reason = cmp.Or(o.reason, reason)
	if !slices.Contains(o.messages, message) {
		o.messages = append(o.messages, message)
	}
}

// fail records a cause that trying again may end.
func (o *outcome) fail(reason string, err error) {
	o.hold(reason, err.Error())
	if !errors.Is(err, errUnreachable) {
		o.retry = errors.Join(o.retry, err)
	}
}

// isClear reports whether nothing so far keeps the object from being ready.
func (o *outcome) isClear() bool { return o.reason == "" }

func (o *outcome) stale() bool { return errors.Is(o.retry, errStale) }

func (o *outcome) readyReason() string { return cmp.Or(o.reason, space.ReasonProvisioned) }

func (o *outcome) message() string { return summarize(o.messages) }

func (o *outcome) result(resync time.Duration) (reconcile.Result, error) {
	switch {
	case o.stale():
		return reconcile.Result{RequeueAfter: kube.RetryDelay}, nil
	case o.retry != nil:
		return reconcile.Result{}, o.retry
	default:
		return reconcile.Result{RequeueAfter: cmp.Or(o.recheck, resync), Priority: new(priorityBulk)}, nil
	}
}

// summarize joins the first few of any number of messages.
func summarize(messages []string) string {
	const shown = 10
	if len(messages) > shown {
		return fmt.Sprintf("%s; and %d more", strings.Join(messages[:shown], "; "), len(messages)-shown)
	}
	return strings.Join(messages, "; ")
}

// isFailure reports whether a reason of Ready says that something could not be
// applied. An object that has drifted was applied.
func isFailure(reason string) bool {
	return reason != "" && reason != space.ReasonProvisioned && reason != space.ReasonDrifted && !inProgress(reason)
}

// inProgress reports whether a reason of Ready needs nothing but time.
func inProgress(reason string) bool {
	return slices.Contains([]string{space.ReasonProvisioning, space.ReasonUpdating, space.ReasonRetargeting,
		space.ReasonTerminating, space.ReasonTerminated, space.ReasonProvisioningPending}, reason)
}
