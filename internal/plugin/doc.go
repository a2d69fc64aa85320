// Package plugin speaks plugin protocols 5 and 6 to a provider, whether that
// is a child process or a server linked into this program.
//
// It has no generated code. The two protocols differ in method names and field
// numbers but agree on field names, so messages are filled and read by name,
// from the descriptors that terraform-plugin-go registers. Stubs of our own
// would register the same protobuf package a second time, which panics in any
// program that also links a provider.
package plugin
