// Package tools pins what the project needs only to develop itself. It is a
// module of its own so that none of this raises a version in a caller's build.
//
// The generator is a tool line in go.mod, which "make generate" runs.
package tools

// Tests install Knative Serving's CRDs from this package's directory.
import _ "knative.dev/serving/config/core/300-resources"
