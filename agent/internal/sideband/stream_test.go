package sideband

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/probes/topology"
)

func TestStreamWrapsAndOverflows(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread()
	binding, err := numa.Resolve(numa.Local, -1)
	must(err)
	must(binding.PinThread()) // so that one ring gets everything
	stream, err := Open(topology.Read().CPUs())
	must(err)
	defer stream.Close()
	must(stream.Watch([]counters.Scope{{PID: unix.Gettid()}}))

	path, err := os.Executable()
	must(err)
	file, err := os.Open(path)
	must(err)
	defer file.Close()
	page := os.Getpagesize()
	mapAndDrain := func(times int) (mapped, lost int) {
		for range times {
			memory, err := unix.Mmap(int(file.Fd()), int64(page), page, unix.PROT_EXEC, unix.MAP_PRIVATE)
			must(err)
			must(unix.Munmap(memory))
		}
		stream.Drain(func(c Change) {
			if c.Kind == Lost {
				lost++
			} else if c.Kind == Map && c.PID == os.Getpid() && c.Path == path && c.Offset == uint64(page) && c.End-c.Start == uint64(page) {
				mapped++
			}
		})
		return mapped, lost
	}

	const ringful = ringBudget / 80 // no record is smaller
	for range ringful / 100 {
		if mapped, lost := mapAndDrain(100); mapped != 100 || lost != 0 {
			t.Fatalf("100 mappings gave %d changes and %d losses", mapped, lost)
		}
	}
	mapAndDrain(ringful)
	if mapped, lost := mapAndDrain(1); mapped != 1 || lost != 1 {
		t.Errorf("after an overflow, one mapping gave %d changes and %d losses", mapped, lost)
	}
}
