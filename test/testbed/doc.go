// Package testbed gives tests real things to run against: the built binary,
// compiled workloads, PostgreSQL servers and emulated machines with several
// NUMA nodes.
//
// A tool that is missing fails the test, it never skips it. "make test"
// installs them all.
package testbed
