package mem

// This file has small pieces of work whose instructions, loads and misses are known.
// They take memory from outside Go's heap, such as a [Region]'s.

// #cgo CFLAGS: -O2
// #include "work.h"
import "C"

import (
	"math/rand/v2"
	"unsafe"
)

const (
	// Line is the size of a cache line.
	Line = C.WORK_LINE
	// Apart is a stride at which no line comes into a cache as another's neighbour.
	Apart = 512
	// LoopInstructions is the length of one turn of [Loop].
	LoopInstructions = 2
)

// Loop counts down from turns, which is at least 1.
func Loop(turns int) { C.work_loop(C.uint64_t(turns)) }

// Chain is a ring of pointers in random order, which no prefetcher can follow.
type Chain struct {
	Links int // loads in one lap

	memory []byte
	stride int
}

// NewChain writes a link every stride bytes.
func NewChain(memory []byte, stride int) Chain {
	c := Chain{Links: len(memory) / stride, memory: memory, stride: stride}
	link := func(i int) *uintptr { return (*uintptr)(unsafe.Pointer(&memory[i*stride])) }
	for i := range c.Links {
		*link(i) = uintptr(unsafe.Pointer(link(i)))
	}
	// Sattolo's shuffle gives one cycle through all of them.
	random := rand.New(rand.NewPCG(1, 2))
	for i := c.Links - 1; i > 0; i-- {
		a, b := link(i), link(random.IntN(i))
		*a, *b = *b, *a
	}
	return c
}

// Chase makes that many loads, each of which waits for the one before, and returns the link it ends on.
func (c Chain) Chase(loads int) int {
	first := unsafe.Pointer(&c.memory[0])
	return int(uintptr(C.work_chase(first, C.size_t(loads)))-uintptr(first)) / c.stride
}

// Prefetch runs one prefetch instruction for each link.
func (c Chain) Prefetch() {
	C.work_prefetch(start(c.memory), C.size_t(len(c.memory)), C.size_t(c.stride))
}

// Store writes once beside each link, and loads none. A large prime step keeps prefetchers out.
func (c Chain) Store() {
	const step, besideLink = 7919, 8
	for i := range c.Links {
		c.memory[i*step%c.Links*c.stride+besideLink] = 1
	}
}

// Stream loads from every line in order, as hardware prefetchers like it.
func Stream(memory []byte) { C.work_stream(unsafe.Pointer(&memory[0]), C.size_t(len(memory))) }

// Flush evicts one line in every stride bytes from every cache, so that the next
// load of it goes to DRAM however large the caches are.
func Flush(memory []byte, stride int) {
	C.work_flush(start(memory), C.size_t(len(memory)), C.size_t(stride))
}

// CauseEvents causes some of each event that cacheprof has a recipe for. It needs untouched memory.
func CauseEvents(memory []byte) {
	Loop(200_000)
	Stream(memory) // the first load from a page misses the TLB
	chain := NewChain(memory, Apart)
	Flush(memory, Apart)
	chain.Chase(chain.Links)
	Flush(memory, Apart)
	chain.Prefetch()
	Flush(memory, Line)
	Stream(memory)
}

func start(memory []byte) *C.char { return (*C.char)(unsafe.Pointer(&memory[0])) }
