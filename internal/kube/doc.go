// Package kube holds the conventions that every controller in this module
// follows: for settings, schemes, patches, conditions, status and events.
package kube
