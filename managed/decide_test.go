package managed

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
)

// thing is an Object that no API server ever sees.
type thing struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	spec   Spec
	status Status
}

func (t *thing) Managed() (*Spec, *Status)      { return &t.spec, &t.status }
func (t *thing) DeepCopyObject() runtime.Object { panic("deciding copies nothing") }

// A trait sets one part of a thing.
type trait func(*thing)

func thingWith(traits []trait) *thing {
	t := &thing{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "t", UID: "mine", Generation: 2}}
	for _, set := range traits {
		set(t)
	}
	return t
}

func deleted(t *thing)  { t.DeletionTimestamp = new(metav1.Now()) }
func observed(t *thing) { t.spec.ObserveOnly = true }

func policy(p DeletionPolicy) trait { return func(t *thing) { t.spec.DeletionPolicy = p } }

func annotated(name, value string) trait {
	return func(t *thing) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, name, value) }
}

func listing(resources ...ResourceStatus) trait {
	return func(t *thing) { t.status.Resources = resources }
}

func TestDecideCoversEveryPolicyAndOwner(t *testing.T) {
	a, b := ResourceStatus{Key: "a", Recorded: true}, ResourceStatus{Key: "b", Recorded: true}
	own, theirs := storedRecords{owner: "mine", hasGroup: true}, storedRecords{owner: "theirs", hasGroup: true}
	foreign := decision{refusal: &ForeignRecordError{Owner: "theirs"}}
	lost := func(resources ...ResourceStatus) error { return &LostRecordError{Resources: resources} }
	orphan, forgetA := policy(DeletionOrphan), annotated(AnnotationForget, " a ,")

	for name, c := range map[string]struct {
		is     []trait
		stored storedRecords
		want   decision
	}{
		"new":                     {want: decision{action: actionApply}},
		"made":                    {[]trait{listing(a)}, own, decision{action: actionApply}},
		"observed":                {[]trait{observed}, own, decision{action: actionPreview}},
		"deleted":                 {[]trait{deleted}, own, decision{action: actionDestroy}},
		"deleted, by policy":      {[]trait{deleted, policy(DeletionDelete)}, own, decision{action: actionDestroy}},
		"orphaned":                {[]trait{deleted, orphan}, own, decision{action: actionOrphan}},
		"observed and deleted":    {[]trait{deleted, observed, policy(DeletionDelete)}, own, decision{action: actionOrphan}},
		"unknown policy":          {[]trait{policy("Keep")}, own, decision{action: actionApply}},
		"unknown policy, deleted": {[]trait{deleted, policy("Keep")}, own, decision{refusal: errs.Invalidf(`the deletionPolicy is "Keep", and must be Delete or Orphan`)}},

		"foreign":                       {nil, theirs, foreign},
		"foreign, observed":             {[]trait{observed}, theirs, foreign},
		"foreign, to be forgotten":      {[]trait{forgetA}, theirs, foreign},
		"a foreign owner with no group": {nil, storedRecords{owner: "theirs"}, foreign},
		"a group with no owner":         {nil, storedRecords{hasGroup: true}, decision{refusal: &ForeignRecordError{}}},
		"taken over":                    {[]trait{annotated(AnnotationTakeOver, " mine")}, theirs, decision{action: actionApply}},
		"taken over by another":         {[]trait{annotated(AnnotationTakeOver, "theirs")}, theirs, foreign},
		"taken over and deleted":        {[]trait{deleted, annotated(AnnotationTakeOver, "mine")}, theirs, decision{action: actionDestroy}},
		"foreign, deleted":              {[]trait{deleted}, theirs, decision{action: actionLeave}},
		"restored, deleted":             {[]trait{deleted, listing(a)}, theirs, foreign},
		"restored, orphaned":            {[]trait{deleted, listing(a), orphan}, theirs, decision{action: actionLeave}},

		"never recorded":         {is: []trait{listing(ResourceStatus{Key: "a"})}, want: decision{action: actionApply}},
		"lost":                   {is: []trait{listing(a, b)}, want: decision{refusal: lost(a, b)}},
		"lost, deleted":          {is: []trait{listing(a), deleted}, want: decision{refusal: lost(a)}},
		"lost, orphaned":         {is: []trait{listing(a), deleted, orphan, forgetA}, want: decision{action: actionOrphan}},
		"forgotten":              {is: []trait{listing(a), forgetA}, want: decision{forget: []string{"a"}, action: actionApply}},
		"forgotten, deleted":     {is: []trait{listing(a), forgetA, deleted}, want: decision{forget: []string{"a"}, action: actionDestroy}},
		"forgotten in part":      {is: []trait{listing(a, b), forgetA}, want: decision{forget: []string{"a"}, refusal: lost(b)}},
		"observing forgets none": {is: []trait{listing(a), forgetA, observed}, want: decision{refusal: lost(a)}},
	} {
		t.Run(name, func(t *testing.T) {
			obj := thingWith(c.is)
			before := obj.status.DeepCopy()
			assert.Equal(t, c.want, decide(obj, c.stored))
			assert.Equal(t, *before, obj.status)
		})
	}
}

func TestJudgeGivesEachEndingItsVerdict(t *testing.T) {
	was := func(conditionType, reason string, generation int64) trait {
		return func(t *thing) {
			t.status.Conditions = append(t.status.Conditions, metav1.Condition{
				Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: "as before", ObservedGeneration: generation,
			})
		}
	}
	ready, readyBeforeAnEdit := was(ConditionReady, ReasonReconciled, 2), was(ConditionReady, ReasonReconciled, 1)
	synced := was(ConditionSynced, ReasonReconciled, 2)
	failed := func(err error) error { return &settle.Error{Op: settle.OpReconcile, Key: "g/disk", Err: err} }
	down, later := failed(errors.New("down")), time.Now().Add(time.Minute)

	for name, c := range map[string]struct {
		is   []trait
		plan settle.Action
		err  error
		want verdict
		says string
	}{
		"quiet":    {want: verdict{reason: ReasonReconciled, ready: true}},
		"repaired": {plan: settle.ActionUpdate, want: verdict{reason: ReasonReconciled, ready: true}},
		"drifted":  {is: []trait{observed}, plan: settle.ActionUpdate, want: verdict{reason: ReasonDrifted, warning: true, ready: true}},
		"missing": {
			is: []trait{observed, listing(ResourceStatus{State: StateMissing})}, plan: settle.ActionCreate,
			want: verdict{reason: ReasonDrifted, warning: true}, says: `create test_disk "disk"`,
		},

		"paused":          {is: []trait{readyBeforeAnEdit}, err: errPaused, want: verdict{reason: ReasonPaused, keepReady: true}},
		"paused when new": {err: errPaused, want: verdict{reason: ReasonPaused}},
		"a slow check":    {is: []trait{ready}, err: failed(settle.ErrPending), want: verdict{reason: ReasonPending, keepReady: true}},
		"a slow routine check": {
			is: []trait{ready, synced}, err: failed(settle.ErrPending), want: verdict{reason: ReasonPending, keepReady: true, slowCheck: true},
		},
		"a slow repair":    {is: []trait{ready, synced}, plan: settle.ActionUpdate, err: failed(settle.ErrPending), want: verdict{reason: ReasonPending}},
		"a slow change":    {is: []trait{ready}, plan: settle.ActionUpdate, err: failed(settle.ErrPending), want: verdict{reason: ReasonPending}},
		"a slow deletion":  {is: []trait{deleted}, err: failed(settle.ErrPending), want: verdict{reason: ReasonDeleting}},
		"Ensure's waiting": {is: []trait{ready}, err: fmt.Errorf("no network: %w", settle.ErrPending), want: verdict{reason: ReasonPending, retry: true}},

		"a failed check":          {is: []trait{ready}, err: down, want: verdict{reason: ReasonFailed, warning: true, retry: true, keepReady: true}, says: `reconcile "disk": down`},
		"a failed check of edits": {is: []trait{readyBeforeAnEdit}, err: down, want: verdict{reason: ReasonFailed, warning: true, retry: true}},
		"a failed repair":         {is: []trait{ready}, plan: settle.ActionUpdate, err: down, want: verdict{reason: ReasonFailed, warning: true, retry: true}},
		"invalid":                 {is: []trait{ready}, err: failed(settle.ErrInvalid), want: verdict{reason: ReasonInvalid, warning: true}},
		"busy":                    {err: failed(settle.ErrBusy), want: verdict{reason: ReasonBusy, warning: true, retry: true}},
		"busy saving": {
			is: []trait{was(ConditionSynced, ReasonUnsaved, 2)}, err: failed(settle.ErrBusy),
			want: verdict{reason: ReasonUnsaved, warning: true, retry: true}, says: "as before",
		},
		"not converging": {err: failed(&settle.NotConvergingError{NotBefore: later}), want: verdict{reason: ReasonNotConverging, warning: true, notBefore: later}},
		"foreign": {
			err: &ForeignRecordError{}, want: verdict{reason: ReasonForeignRecord, warning: true},
			says: "kubectl annotate --overwrite thing.example.dev/t -n ns 'settle.dev/take-over=mine'",
		},
		"lost": {
			err: &LostRecordError{Resources: []ResourceStatus{{Key: "a"}, {Key: "it's"}}}, want: verdict{reason: ReasonLostRecord, warning: true},
			says: `'settle.dev/forget=a,it'\''s'`,
		},
		"unconfirmed": {
			err: failed(&settle.UnconfirmedCreateError{Intent: "X"}), want: verdict{reason: ReasonUnconfirmedCreate, warning: true},
			says: "'settle.dev/resolve=X=absent'",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := report{obj: thingWith(c.is), kind: schema.GroupKind{Group: "example.dev", Kind: "Thing"}, group: "g", err: c.err}
			r.wasInSync = conditionHolds(r.obj, ConditionSynced)
			if c.plan != "" {
				r.outcomes = []settle.Outcome{{Plan: settle.PlanResult{Key: "g/disk", Type: "test_disk", Action: c.plan}}}
			}
			got := judge(r)
			assert.NotEmpty(t, got.message)
			assert.Contains(t, got.message, c.says)
			got.message = ""
			assert.Equal(t, c.want, got)
		})
	}
}

func TestNextPassIsABackOffADeadlineOrTheResync(t *testing.T) {
	const resync = 10 * time.Minute
	now := time.Now()
	for _, c := range []struct {
		verdict  verdict
		retries  int
		wait     time.Duration
		priority int
	}{
		{verdict{}, 3, resync, handler.LowPriority},
		{verdict{retry: true}, 1, time.Second, 0},
		{verdict{retry: true}, 4, 8 * time.Second, 0},
		{verdict{retry: true}, 1000, resync, 0},
		{verdict{notBefore: now.Add(time.Minute)}, 0, time.Minute, handler.LowPriority},
		{verdict{notBefore: now.Add(-time.Minute)}, 0, time.Second, handler.LowPriority},
		{verdict{notBefore: now.Add(time.Hour)}, 0, resync, handler.LowPriority},
	} {
		wait, priority := c.verdict.nextPass(resync, c.retries, now)
		assert.Equal(t, c.wait, wait, "%+v", c)
		assert.Equal(t, c.priority, priority, "%+v", c)
	}
}
