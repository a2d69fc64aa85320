package managed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle"
)

// Pass is one reconcile of one object, for [Reconciler.ReconcileWith]. Call
// Finalize if the object is being deleted, and otherwise Converge and then
// WriteConnection. Steps of your own may come between them.
type Pass[T Object] struct {
	// A Pass only puts the steps in order. An object writes the custom resource,
	// records reach the storage, decide says what to do, and judge what to report.
	r        *Reconciler[T]
	object   *object[T]
	records  records
	reads    *reads
	secrets  *Secrets
	links    *links[T]
	seats    *seats
	approver approver

	// began is what the pass found when it began: the object's revision and, once they have
	// been read, its records. A routine pass starts with the records that the last one found.
	began settledPass
	// wasInSync means that no earlier pass has left anything to do, or running.
	wasInSync bool

	// These are what the steps have come to.
	outcomes []settle.Outcome
	members  []memberResult
	changes  changeLog
	// begun has the keys of the records whose changes have passed the gate.
	begun   sync.Map
	details map[string]settle.Value
	// converged means that every resource is as the spec has it.
	converged bool
	// released means that the object no longer has the finalizer.
	released bool
}

func (r *Reconciler[T]) newPass(ctx context.Context, obj T, seats *seats) *Pass[T] {
	name := client.ObjectKeyFromObject(obj)
	watch := func(input objectID) { r.watcher.watch(name, input) }
	p := &Pass[T]{
		r: r, object: newObject(r.client, r.gvk, obj), seats: seats, changes: changeLog{},
		records: records{group: groupKey(GroupKey(r.gvk.GroupKind(), name)), store: r.store, storage: r.storage},
	}
	last := r.history.routine(obj)
	if p.began.object = revision(obj); last != nil {
		p.began.stored = *last
	}
	p.reads = newReads(ctx, r.client, r.watcher.secrets, last != nil)
	p.links = &links[T]{
		resolver: newResolver(r.client, r.kind, obj, watch), self: objectID{r.gvk.GroupKind(), name},
		object: p.object, watcher: r.watcher, namespaces: r.settings.namespaces, asked: sets.New[objectID](),
	}
	p.secrets = newSecrets(p.reads.secret, name.Namespace, r.namespace, watch, p.links.use)
	if !conditionHolds(obj, ConditionSynced) {
		seats.hurry()
	} else {
		p.wasInSync = !r.history.foundWork(name)
	}
	return p
}

func (p *Pass[T]) run(ctx context.Context, steps func(context.Context, *Pass[T]) error) (err error) {
	defer recoverInto(ctx, &err, "a step of the pass")
	if err = steps(ctx, p); err != nil && !has[*queuedError](err) {
		_ = p.reads.confirm(ctx) // if that fails too, err stands
	}
	if p.reads.isStale() {
		return errOutdated
	}
	return p.records.markUnreadable(ctx, err)
}

// Object returns the object. Whatever is changed in its status is saved when the
// pass ends.
func (p *Pass[T]) Object() T { return p.object.current }

// Outcomes returns what Converge or Finalize did to each resource that it
// reached, or under observeOnly, what it would have done.
func (p *Pass[T]) Outcomes() []settle.Outcome { return p.outcomes }

// Converge adds the finalizer, checks that the records are the object's, and
// runs the Kind's Ensure. While a change goes on in the background and no other
// has failed, its error matches [settle.ErrPending].
func (p *Pass[T]) Converge(ctx context.Context) error {
	obj := p.object.current
	if obj.GetDeletionTimestamp() != nil {
		return errors.New("the object is being deleted, so it is to be finalized and not converged")
	}
	if err := checkPaused(obj); err != nil {
		return err
	}

	// 1. Add the finalizer, before there is anything to leave behind.
	if !controllerutil.ContainsFinalizer(obj, Finalizer) {
		if err := p.object.patch(ctx, func(obj T) { controllerutil.AddFinalizer(obj, Finalizer) }); err != nil {
			return err
		}
	}

	// 2. Decide from what is stored under the object's name, and become its owner.
	stored, action, err := p.chooseAction(ctx)
	if err != nil {
		return err
	}
	defer p.r.storage.guard(&guard{group: p.records.group, afterFirstSave: p.object.fence.checkWanted})()
	run := p.r.store.PreviewGroup
	if action == actionApply {
		run = p.r.store.Converge
	}
	if action == actionApply && stored.owner != obj.GetUID() {
		if stored.ownerVersion, err = p.records.setOwner(ctx, stored, obj.GetUID()); err != nil {
			return err
		}
	}
	if watch := p.r.watcher.secrets; !stored.hasGroup && watch.isAlive(ctx) {
		ctx = context.WithValue(ctx, absencesKey{}, newAbsences(watch, p.records.group, stored.ownerVersion))
	}

	// 3. Run Ensure, after which the store destroys what was not ensured.
	err = p.callStore(ctx, func(ctx context.Context, opts ...settle.WorkspaceOption) (result groupResult) {
		result.outcomes, result.err = run(ctx, string(p.records.group), func(group *settle.Group) error {
			return p.ensure(ctx, group, action, &result)
		}, opts...)
		return result
	})
	p.converged = err == nil && len(p.report(nil).differences()) == 0
	if action != actionApply && !p.converged {
		return err
	}

	// 4. Remove the annotations and the links that have served their turn.
	return p.tidy(ctx, err)
}

// ensure is the group's function. Under an approval policy the store calls it more than once.
func (p *Pass[T]) ensure(ctx context.Context, group *settle.Group, action action, result *groupResult) error {
	obj, kind := p.object.current, p.r.kind
	if action == actionApply && p.approver.policy != ApprovalNever {
		// What Ensure has put in the status from a plan may never come true.
		undo := p.object.checkpoint()
		defer func() {
			if group.Planning() {
				undo()
			}
		}()
	}
	g := kind.newGroup(p.secrets)
	g.seats = p.seats
	err := kind.ensure(ctx, obj, g, group)
	ensured, details := g.results()
	result.ensured, p.details = result.ensured.Union(ensured), details

	// A resource that is to be pruned may have been the last to use its provider.
	prunes := dropsResources(obj, ensured)
	if err != nil || !prunes && conditionHolds(obj, ConditionSynced) {
		return err
	}
	setups, err := kind.setups(ctx, obj, p.secrets)
	if err == nil && prunes {
		_, err = p.seats.take(ctx, setups...) // it is kept until the pass ends
	}
	if err != nil {
		return err
	}
	return group.Provide(ctx, setups...)
}

// tidy follows a call of the store that has ended with err, which it returns. An approval
// or an answer that stayed would hold for a later change, which nobody has looked at.
func (p *Pass[T]) tidy(ctx context.Context, err error) error {
	if errors.Is(err, errOutdated) {
		return err
	}
	isSpent := func(key string) bool {
		_, begun := p.begun.Load(p.records.group.member(key))
		return err == nil || begun || slices.ContainsFunc(p.members, func(r memberResult) bool { return r.key == key && r.outcome.Err == nil })
	}
	tidying := p.object.patch(ctx, func(obj T) {
		dropAnswers(obj, isSpent)
		if err == nil || p.approver.asked {
			delete(obj.GetAnnotations(), AnnotationApprove)
		}
		if err == nil {
			p.links.dropUnasked(obj)
		}
	})
	return cmp.Or(tidying, err)
}

// WriteConnection makes the connection Secret hold what Ensure gave to
// [Group.Publish]. It does nothing unless Converge left every resource as the
// spec has it, and never touches a Secret that the object does not own.
func (p *Pass[T]) WriteConnection(ctx context.Context) error {
	if !p.converged {
		return nil
	}
	w := connectionWriter{client: p.r.client, secrets: p.secrets, owner: p.object.current, ownerKind: p.r.gvk, beforeWrite: p.reads.confirm}
	return w.write(ctx, p.details)
}

// Finalize destroys or orphans the resources of an object that is being deleted,
// deletes their records, and removes the finalizer. It does none of that while other
// objects use this one. Records that are another object's are left alone.
func (p *Pass[T]) Finalize(ctx context.Context) error {
	obj := p.object.current
	if obj.GetDeletionTimestamp() == nil {
		return errors.New("the object is not being deleted, so it is not to be finalized")
	}
	if !controllerutil.ContainsFinalizer(obj, Finalizer) {
		p.released = true
		return nil
	}
	if err := checkPaused(obj); err != nil {
		return err
	}

	// 1. Wait for those that use the object, and decide from what is stored under its name.
	if err := p.links.checkUnused(ctx); err != nil {
		return err
	}
	stored, action, err := p.chooseAction(ctx)
	if err != nil {
		return err
	}

	// 2. Destroy or orphan the resources, and delete the owner's record last.
	if action != actionLeave {
		found, err := p.records.anyLeft(ctx, stored, obj)
		if found && action == actionOrphan {
			err = p.records.orphanAll(ctx, stored, p.object.fence.checkPresent)
		} else if found {
			err = p.destroy(ctx)
		}
		if err != nil {
			return err
		}
		if err := p.records.deleteOwner(ctx, stored); err != nil {
			return err
		}
	}

	// 3. Let the object go.
	err = p.object.patch(ctx, func(obj T) {
		controllerutil.RemoveFinalizer(obj, Finalizer)
		keepLinks(obj, nil)
	})
	p.released = err == nil
	return err
}

// chooseAction reads what is stored under the object's name, and returns the action
// that [decide] chooses. It first carries out [AnnotationForget] and [AnnotationOrphan].
func (p *Pass[T]) chooseAction(ctx context.Context) (stored storedRecords, _ action, err error) {
	if stored = p.began.stored; !p.reads.mayReuseGroup(ctx, p.records.group, stored) {
		if stored, err = p.records.read(ctx); err != nil {
			return stored, actionNone, err
		}
		p.began.stored = stored
	}
	d := decide(p.object.current, stored)
	if d.forget != nil || d.orphan != nil {
		if err := p.letGo(ctx, d); err != nil {
			return stored, actionNone, err
		}
	}
	return stored, d.action, d.refusal
}

// letGo drops the members that a person has named, and then the annotations that name them.
func (p *Pass[T]) letGo(ctx context.Context, d decision) error {
	// If another replica has done this already, the record may be that of a new resource.
	defer p.r.storage.guard(&guard{group: p.records.group, beforeDelete: p.object.checkUntouched})()
	_, status := p.object.current.Managed()
	if err := p.records.forget(ctx, d.forget, status); err != nil {
		return err
	}
	before := slices.Clone(status.Resources)
	if err := p.records.orphan(ctx, d.orphan, status); err != nil {
		return err
	}
	for _, resource := range before {
		if slices.Contains(d.orphan, resource.Key) { // a key may be mistyped
			p.changes[settle.ActionOrphan] = append(p.changes[settle.ActionOrphan], resource.Key)
		}
	}
	if err := p.object.saveStatus(ctx); err != nil {
		return err
	}
	return p.object.patch(ctx, func(obj T) {
		delete(obj.GetAnnotations(), AnnotationForget)
		delete(obj.GetAnnotations(), AnnotationOrphan)
	})
}

// destroy destroys the object's resources, and deletes their records.
func (p *Pass[T]) destroy(ctx context.Context) error {
	obj := p.object.current
	// The status must stop vouching for records before they go, or a crash would
	// leave them looking lost.
	if _, status := obj.Managed(); len(status.recorded()) > 0 {
		status.markDeleting()
		setConditions(obj, verdictDeleting)
		if err := p.object.saveStatus(ctx); err != nil {
			return err
		}
	}
	setups, setupsErr := p.r.kind.setups(ctx, obj, p.secrets)
	release, err := p.seats.take(ctx, setups...)
	if err != nil {
		return err
	}
	defer release()
	err = p.callStore(ctx, func(ctx context.Context, opts ...settle.WorkspaceOption) (result groupResult) {
		result.outcomes, result.err = p.r.store.DestroyGroup(ctx, string(p.records.group), setups, opts...)
		return result
	})
	// Missing credentials hold up a deletion only if there is something that needs them.
	if setupsErr != nil && errors.Is(err, settle.ErrInvalid) {
		return setupsErr
	} else if err != nil {
		return p.tidy(ctx, err)
	}
	return nil
}

// callStore makes the pass's one call that reaches providers, with the context and
// the options that converging and destroying share. It puts the outcomes in the
// status, and returns the error that best says why the call did not succeed.
func (p *Pass[T]) callStore(ctx context.Context, call func(context.Context, ...settle.WorkspaceOption) groupResult) error {
	obj, name, watcher := p.object.current, p.object.fence.name, p.r.watcher
	resolution, err := parseResolution(obj)
	if err != nil {
		return err
	}
	if p.approver, err = newApprover(p.r.kind.ApprovalPolicy, obj); err != nil {
		return err
	}
	defer p.object.catchUp()
	// A manager that stops must not interrupt a create until the drain is over.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ctx = p.seats.observe(context.WithValue(ctx, readsKey{}, p.reads))
	defer cancel()
	defer context.AfterFunc(p.r.drained, cancel)()

	result := call(ctx,
		resolution,
		settle.WithGate(p.gate),
		p.approver.option(),
		settle.WithAsync(p.r.settings.asyncAfter, func(context.Context, error) error {
			watcher.wake(name, true)
			return nil
		}),
	)

	spec, status := obj.Managed()
	p.outcomes, p.members = result.outcomes, result.members(p.records.group)
	status.noteResults(p.members, result.err == nil, p.wasInSync, spec.ObserveOnly)
	if !spec.ObserveOnly {
		p.changes.add(p.members)
	}

	err = result.failure()
	if unchecked, ok := errors.AsType[uncheckedError](err); ok {
		return unchecked
	}
	if key, lost := p.records.lostMember(ctx, err); lost {
		resource := status.resource(key)
		resource.State = StateFailed
		return &LostRecordError{Resources: []ResourceStatus{*resource}}
	}
	return err
}

// gate lets a change begin if the Kind allows it, and all is still as this pass read it.
func (p *Pass[T]) gate(ctx context.Context, plan settle.PlanResult) error {
	if err := p.reads.confirm(ctx); err != nil {
		return err
	}
	if err := p.r.kind.gate(ctx, p.object.current, plan); err != nil {
		return err
	}
	var atIntent check
	if plan.Action == settle.ActionCreate {
		atIntent = p.object.fence.checkUnchanged
	} else if err := p.object.fence.checkUnchanged(ctx); err != nil {
		return err
	}
	p.r.storage.guardCreate(plan.Key, atIntent)
	p.begun.Store(plan.Key, true)
	return nil
}

// report returns what [judge] needs to know of a pass that ends with err.
func (p *Pass[T]) report(err error) report {
	return report{obj: p.object.current, kind: p.r.gvk.GroupKind(), home: p.r.namespace, group: p.records.group, outcomes: p.outcomes, err: err, wasInSync: p.wasInSync}
}
