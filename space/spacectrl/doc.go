// Package spacectrl runs the controllers for package space.
//
// The host controller, added by [Setup], keeps one NSTemplateSet for each Space
// on that Space's member cluster. The member controller, added by
// [SetupMember] to a manager on each member, turns the sets into namespaces,
// the tier's objects and role bindings. Host and member may be one cluster, and
// one manager.
//
// Both follow three rules. A revocation goes first, and waits for no tier update,
// broken chain of parents or bad template. Nothing is deleted because a read has
// failed, and nothing that does not belong to the Space. A namespace is deleted only
// when its Space is deleted, moved or told to prune it, and never because the
// controllers are uninstalled or an NSTemplateSet is deleted.
//
// Every cluster needs the CRDs of space.settle.dev from config/crd, and the
// managers need the roles in config/rbac/space.yaml.
package spacectrl
