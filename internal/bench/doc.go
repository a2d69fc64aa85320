// Package bench measures the engines against the protocol's floor and against
// the CLI, and judges the results by the project's targets. It is all in
// benchmarks, which "make bench" runs, on Linux; docs/performance.md has the method.
package bench
