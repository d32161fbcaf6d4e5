// Package testbed gives tests real things to run against: the built binary,
// compiled workloads, PostgreSQL servers and emulated machines with several
// NUMA nodes.
//
// A test that needs root or a tool that is missing is skipped, with the reason.
// "make test" installs the tools, and in CI a skip is a failure: see [Skip].
package testbed
