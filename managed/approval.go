package managed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/errs"
)

// ApprovalPolicy says which plans wait for a person. The zero value is ApprovalNever.
// +kubebuilder:validation:Enum=Never;Destructive;Always
type ApprovalPolicy string

const (
	// ApprovalNever makes each change as it is found.
	ApprovalNever ApprovalPolicy = "Never"
	// ApprovalDestructive holds back a plan that deletes or replaces a resource. That
	// includes the deletion of the object itself.
	ApprovalDestructive ApprovalPolicy = "Destructive"
	// ApprovalAlways holds back every plan, even one that repairs drift.
	ApprovalAlways ApprovalPolicy = "Always"
)

// AnnotationApprove approves the [PendingPlan] whose digest it is set to. It is removed
// once that plan has been begun, or another has taken its place.
const AnnotationApprove = "settle.dev/approve"

// PendingPlan is a plan that waits for approval.
// +kubebuilder:object:generate=true
type PendingPlan struct {
	// Digest identifies the whole plan, however much of it is shown.
	Digest string `json:"digest"`
	// Command approves it.
	Command string `json:"command"`
	// Changes describes it, with deletions and replacements first and sensitive values
	// masked. It is cut short at about 100 lines of 200 bytes.
	// +optional
	// +listType=atomic
	Changes []string `json:"changes,omitempty"`
}

// strictest returns the one of policies that holds back the most.
func strictest(policies ...ApprovalPolicy) (ApprovalPolicy, error) {
	order, rank := []ApprovalPolicy{ApprovalNever, ApprovalDestructive, ApprovalAlways}, 0
	for _, policy := range policies {
		i := slices.Index(order, policy)
		if i < 0 && policy != "" {
			return "", errs.Invalidf("the approval policy is %q, and must be %s, %s or %s", policy, ApprovalNever, ApprovalDestructive, ApprovalAlways)
		}
		rank = max(rank, i)
	}
	return order[rank], nil
}

func (p ApprovalPolicy) holdsBack(plan settle.GroupPlan) bool {
	return p == ApprovalAlways && len(plan.Members) > 0 || p == ApprovalDestructive && plan.Deletes() > 0
}

// An approver is the [settle.GroupGate] of one pass. The store records a plan that it
// lets through, and does not ask again while what remains lies within that.
type approver struct {
	policy ApprovalPolicy
	// digest is the value of [AnnotationApprove].
	digest string
	// asked means that a plan has come up, and used that one had that digest.
	asked, used bool
}

func newApprover(ofKind ApprovalPolicy, obj Object) (approver, error) {
	spec, _ := obj.Managed()
	policy, err := strictest(ofKind, spec.ApprovalPolicy)
	return approver{policy: policy, digest: strings.ToLower(annotation(obj, AnnotationApprove))}, err
}

// option returns nil if no plan can wait, so that Ensure need not run twice.
func (a *approver) option() settle.WorkspaceOption {
	if a.policy == ApprovalNever {
		return nil
	}
	return settle.WithGroupGate(a.gate)
}

func (a *approver) gate(ctx context.Context, plan settle.GroupPlan) error {
	if a.asked = true; plan.Digest == a.digest && !a.used {
		a.used = true
		log.FromContext(ctx).Info("carrying out an approved plan", "digest", plan.Digest, "plan", summarize(plan))
		return nil
	}
	if a.policy.holdsBack(plan) {
		return &unapprovedError{plan}
	}
	return nil
}

// unapprovedError is an approver's refusal.
type unapprovedError struct{ plan settle.GroupPlan }

func (e *unapprovedError) Error() string {
	return fmt.Sprintf("the plan %s waits for approval", e.plan.Digest)
}
