// Package tools pins what the project needs only to develop itself. It is a
// module of its own so that none of this raises a version in a caller's build.
//
// The generator is a tool line in go.mod, which "make generate" runs, and
// apicheck guards the API.
package tools

import _ "knative.dev/serving/config/core/300-resources" // tests install the CRDs in its directory
