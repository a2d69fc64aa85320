// Package space decides who gets into which namespace.
//
// A [Space] names a tier, which says what a tenant gets, and the member cluster
// where they get it. A [SpaceBinding] gives a user or a group a role in a Space
// and in all its descendants. This package holds those types and every decision
// about them, as functions with no client, clock or log. Package spacectrl acts
// on the decisions.
//
// From the bindings to the objects on a cluster:
//
//   - [Resolve] walks up a Space's parents to find its grants, and [Explain]
//     says why a user has theirs. Both read a [Directory], such as a [Tree].
//   - [Subtree] and [Tree.OnTier] find the Spaces that a change affects.
//   - [NewNSTemplateSet] joins the grants with an [NSTemplateTier] into the one
//     object that a member cluster is sent. [UpdateAccess] changes only who
//     has access in such a set, so a revocation need not wait for a tier update that
//     a [Pacer] holds back.
//   - [Render] turns a set and its [TierTemplate] objects into a [Rendering]:
//     what to apply, in order, and what to prune.
//   - [Preview] does all of that for two states of the host, and says what a
//     change from one to the other would do.
//
// If a Space's chain of parents is broken, Resolve returns grants beside its error.
// Apply them all the same, or nobody could be revoked until the chain was mended:
//
//	grants, err := space.Resolve(tree, s)
//	if broken, ok := errors.AsType[*space.ChainError](err); ok {
//		report(broken) // and go on
//	} else if err != nil {
//		return err
//	}
package space
