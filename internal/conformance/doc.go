// Package conformance holds the tests that show the native engine to do what
// Terraform and OpenTofu do. They go through settle's public API.
//
// One suite runs on each engine with each scheduler. A differential test puts
// generated histories to the native engine and to a CLI, and compares every
// step. "make differential" runs 1,000 steps of it.
package conformance
