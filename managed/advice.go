package managed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle"
	"github.com/settle/settle/internal/journal"
)

// advice continues the message of a pass's error with the way out, as a kubectl command.
// The error itself speaks to whoever wrote the Kind, and that is not who reads a status.
func (r report) advice() string {
	spec, _ := r.obj.Managed()
	var member string
	failure, _ := errors.AsType[*settle.Error](r.err)
	if failure != nil {
		member = r.group.memberOf(failure.Key)
	}
	if unconfirmed, ok := errors.AsType[*settle.UnconfirmedCreateError](r.err); ok {
		return fmt.Sprintf(". If it does not exist: %s. If it does: %s",
			r.annotate(AnnotationResolve, unconfirmed.Intent+"=absent"),
			r.annotate(AnnotationResolve, unconfirmed.Intent+"=created:ID"))
	}
	if busy, ok := errors.AsType[*journal.BusyError](r.err); ok {
		return ". If you know that the replica has ended: " + r.annotate(AnnotationResolve, busy.Intent.Nonce+"=stopped")
	}
	if lost, ok := errors.AsType[*LostRecordError](r.err); ok {
		keys := make([]string, len(lost.Resources))
		for i, resource := range lost.Resources {
			keys[i] = resource.Key
		}
		return ". Restore them, or to go on as if they had never been made: " + r.list(AnnotationForget, keys...)
	}
	if inUse, ok := errors.AsType[*inUseError](r.err); ok {
		user := inUse.users[0]
		return fmt.Sprintf(". Delete or edit those, or to disregard one: kubectl label %s %s-", user.argument(), inUse.label)
	}
	if unreadable, ok := errors.AsType[*unreadableError](r.err); ok {
		return r.toDelete(unreadable.key)
	}
	if refused, ok := errors.AsType[*settle.ReplacementError](r.err); ok && !spec.ObserveOnly {
		return r.adviceOnReplacement(member, refused.Plan)
	}

	const toOrphan = ". To leave the resource as it is, and go on without its record: "
	switch {
	case has[*ForeignRecordError](r.err):
		return fmt.Sprintf(`. After a restore, for all objects at once: kubectl annotate --overwrite %s --all --all-namespaces "%s=$(date -u +%%FT%%TZ)". For this one alone: %s`,
			strings.ToLower(r.kind.String()), AnnotationTakeOver, r.annotate(AnnotationTakeOver, string(r.obj.GetUID())))
	case errors.Is(r.err, settle.ErrProviderNotFound):
		return ". The spec is not at fault: the controller says where its providers are with managed.WithStoreOptions"
	case strings.Contains(r.err.Error(), "kubectl "), errors.Is(r.err, settle.ErrBusy):
		return ""
	case errors.Is(r.err, settle.ErrUnsaved):
		if strings.Contains(r.err.Error(), ErrTooLarge.Error()) { // the store does not wrap the cause
			return ". Note the ID. " + r.toGiveUp()
		}
		return ""
	case spec.ObserveOnly:
	case errors.Is(r.err, settle.ErrNotFound) && r.hasVanished(member):
		return ". To make another: " + r.list(AnnotationAllowRecreate, member)
	case member != "" && (failure.Op == settle.OpDestroy || errors.Is(r.err, settle.ErrBadRecord)):
		return toOrphan + r.list(AnnotationOrphan, member)
	case has[*settle.AdoptionError](r.err) && slices.ContainsFunc(r.recorded(), func(s ResourceStatus) bool { return s.Key == member }):
		return ". Edit the spec to match" + toOrphan + r.list(AnnotationOrphan, member)
	case r.obj.GetDeletionTimestamp() != nil && spec.DeletionPolicy != DeletionOrphan, errors.Is(r.err, settle.ErrBadRecord):
		return ". " + r.toGiveUp()
	}
	if settle.Retryable(r.err) && !has[*cycleError](r.err) && !has[*settle.NotConvergingError](r.err) {
		return ""
	}
	return ". If the spec is at fault: kubectl edit " + r.id().argument()
}

func (r report) adviceOnReplacement(member string, plan settle.PlanResult) string {
	var instead string // to undo the edit, as the error has said
	if plan.Tainted {
		instead = ". To keep it and finish it: " + r.list(AnnotationKeepTainted, member)
	}
	if slices.Contains(listed(r.obj, AnnotationAllowReplace), member) {
		return instead + ". Its Deletion policy keeps it from being destroyed. To leave it as it is, and make another: " + r.list(AnnotationOrphan, member)
	}
	return instead + ". To destroy it and make another: " + r.list(AnnotationAllowReplace, member)
}

// toGiveUp says how to be rid of the object, whatever is wrong with its resources.
func (r report) toGiveUp() string {
	return fmt.Sprintf(`To have the object's deletion leave its resources as they are: kubectl patch %s --type=merge -p '{"spec":{"deletionPolicy":"Orphan"}}'`, r.id().argument())
}

// toDelete says how to be rid of a record. The next pass finds it lost, and asks about that.
func (r report) toDelete(key string) string {
	return fmt.Sprintf(". Restore the record, or run a build that can read it. Only if it is lost for good, and is kept in a Secret: kubectl delete secret %s -n %s",
		recordName(key), r.home)
}

func (r report) hasVanished(member string) bool {
	return slices.ContainsFunc(r.outcomes, func(o settle.Outcome) bool { return o.Plan.Vanished && o.Plan.Key == r.group.member(member) })
}

func (r report) recorded() []ResourceStatus {
	_, status := r.obj.Managed()
	return status.recorded()
}

// annotate returns the command that sets an annotation on the object.
func (r report) annotate(name, value string) string {
	return fmt.Sprintf("kubectl annotate --overwrite %s '%s=%s'", r.id().argument(), name, strings.ReplaceAll(value, "'", `'\''`))
}

// list returns the command that adds keys to an annotation that is a list.
func (r report) list(name string, keys ...string) string {
	others := slices.DeleteFunc(listed(r.obj, name), func(key string) bool { return slices.Contains(keys, key) })
	return r.annotate(name, joinListed(append(others, keys...)))
}

func (r report) id() objectID { return idOf(r.kind, r.obj) }
