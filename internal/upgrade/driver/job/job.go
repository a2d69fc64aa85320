// Package job has what a test tells the driver, and what the driver answers.
package job

// A Job is the desired state of some workspaces, groups and loops, by key. A zero
// value asks for a destroy.
type Job struct {
	Workspaces map[string]Resource
	// Groups have their members in order. A ledger's entry takes the ID of the
	// member before it as its value.
	Groups map[string][]Resource
	// Loops have the directories of their modules.
	Loops map[string]string
	// Created has, by intent, the ID of the object that an unconfirmed create made.
	Created map[string]string

	Engine, CLI string
	Mirrors     []string
	// These are directories. Ledger is that of the provider of that name.
	Records, LoopRecords, Ledger string
}

// A Resource is a part of settle.Resource. Key is for a group's member.
type Resource struct {
	Key, Type, ID string
	Parameters    map[string]any
}

// A Result is what became of one key.
type Result struct {
	// Objects has for each object a text that a second create would not give again.
	Objects map[string]string
	Changes []string
	// Unconfirmed has a workspace's intent, or a loop's addresses.
	Unconfirmed []string
	Error       string
}
