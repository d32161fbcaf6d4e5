// Mixed spends time in Go, in C, in Go called from C and on Go's system stack.
package main

// long c_outer(long n);
// void c_calls_go(void);
import "C"

import (
	"runtime"
	"syscall"
	"time"
)

var sink int

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(work func()) {
	for end := cpuTime() + 250*time.Millisecond; cpuTime() < end; {
		for range 1000 {
			work()
		}
	}
}

func inlinedLoop() {
	for i := range 1000 {
		sink += i
	}
}

//go:noinline
func inGo() { inlinedLoop() }

//go:noinline
func inC() { C.c_outer(1000) }

//export calledFromC
func calledFromC() { repeat(calledBack) }

//go:noinline
func calledBack() {
	for i := range 1000 {
		sink -= i
	}
}

//go:noinline
func inVDSO() { sink += time.Now().Nanosecond() }

var callers [32]uintptr

//go:noinline
func onSystemStack() { runtime.Callers(0, callers[:]) }

// grow is called 100 times, and starts again whenever its stack has to move.
//
//go:noinline
func grow(depth int) byte {
	var frame [1000]byte
	if depth > 1 {
		frame[depth] = grow(depth - 1)
	}
	return frame[sink]
}

func main() {
	grow(100)
	repeat(inGo)
	repeat(inC)
	C.c_calls_go()
	repeat(inVDSO)
	repeat(onSystemStack)
}
