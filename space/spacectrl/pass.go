package spacectrl

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/internal/kube"
	"github.com/settle/settle/space"
)

// terminationPatience is how long a deletion may last before it is reported as
// stuck. It goes on regardless.
const terminationPatience = time.Minute

// pass is what one reconcile of a Space and one of a set have in common: an
// outcome, and the writes to the object's own metadata and status.
type pass[S any] struct {
	outcome

	client   client.Client
	recorder events.EventRecorder
	object   client.Object

	status     status[S]           // in object
	conditions *[]metav1.Condition // in status
	stored     *S
	news       []metav1.Condition // to announce once they are stored
}

type status[S any] interface{ DeepCopy() *S }

// setReady sets the Ready condition, in memory.
func (p *pass[S]) setReady(reason, message string) {
	ready := reason == space.ReasonProvisioned
	if kube.SetCondition(p.conditions, p.object, space.ConditionReady, ready, reason, message) && !inProgress(reason) {
		p.news = append(p.news, metav1.Condition{Reason: reason, Message: message})
	}
}

// warn sets a condition that is present only while there is a message.
func (p *pass[S]) warn(conditionType, message string) {
	if message == "" {
		meta.RemoveStatusCondition(p.conditions, conditionType)
	} else if kube.SetCondition(p.conditions, p.object, conditionType, true, conditionType, message) {
		p.news = append(p.news, metav1.Condition{Reason: conditionType, Message: message})
	}
}

// store writes the status if it changed, and sends an event for each piece of
// news in it. Tying events to the status is what keeps them from repeating.
func (p *pass[S]) store(ctx context.Context) error {
	if err := kube.UpdateStatus(ctx, p.client, p.object, p.stored, p.status.DeepCopy()); err != nil {
		return orStale(err)
	}
	for _, news := range p.news {
		if news.Reason == space.ReasonProvisioned {
			kube.Event(p.recorder, p.object, corev1.EventTypeNormal, news.Reason, "everything is applied")
		} else {
			kube.Event(p.recorder, p.object, corev1.EventTypeWarning, news.Reason, news.Message)
		}
	}
	p.stored, p.news = p.status.DeepCopy(), nil
	return nil
}

// finish stores the outcome.
func (p *pass[S]) finish(ctx context.Context) {
	if p.stale() {
		return
	}
	p.setReady(p.readyReason(), p.message())
	if err := p.store(ctx); client.IgnoreNotFound(err) != nil {
		p.fail(p.readyReason(), err)
	}
}

// release removes the finalizer, if the object has it.
func (p *pass[S]) release(ctx context.Context) {
	err := p.editMetadata(ctx, func(obj client.Object) { controllerutil.RemoveFinalizer(obj, space.Finalizer) })
	if client.IgnoreNotFound(err) != nil {
		p.fail(space.ReasonUnableToTerminate, err)
	}
}

// editMetadata writes a change to labels or finalizers, if edit makes one.
func (p *pass[S]) editMetadata(ctx context.Context, edit func(client.Object)) error {
	edited := p.object.DeepCopyObject().(client.Object)
	edit(edited)
	if equality.Semantic.DeepEqual(edited, p.object) {
		return nil
	}
	// The reply lands in the copy, since it would undo the status in memory.
	if err := p.client.Patch(ctx, edited, kube.LockedPatch(p.object)); err != nil {
		return orStale(fmt.Errorf("update the metadata of %s: %w", p.object.GetName(), err))
	}
	p.object.SetLabels(edited.GetLabels())
	p.object.SetFinalizers(edited.GetFinalizers())
	p.object.SetResourceVersion(edited.GetResourceVersion())
	return nil
}

// terminationReason is the reason for a deletion that is still waiting. It
// arranges a pass for when the wait will have lasted too long.
func (p *pass[S]) terminationReason(began time.Time) string {
	if left := terminationPatience - time.Since(began); left > 0 {
		p.recheck = left
		return space.ReasonTerminating
	}
	p.recheck = terminationPatience
	return space.ReasonUnableToTerminate
}
