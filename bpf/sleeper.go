package bpf

import (
	"encoding/binary"
	"io"
	"runtime"
)

// A Sleeper is a thread in the middle of a wait. Its sample has no time, no weight, and nothing of
// the user's memory, which the kernel can copy only while the thread runs.
type Sleeper struct {
	Sample
	threadPointer, stackEnd uint64
	task, switches          uint64
}

// These are MAX_STACK and CHUNK.
const maxStack, chunk = 64 << 10, 4096

// ReadStacks gives a sample the user's stacks, from the thread's memory, as copy_user_stacks would.
// The sleeper must have Regs.
func (s *Sleeper) ReadStacks(into *Sample, memory io.ReaderAt) {
	sp := s.Regs[stackPointer]
	into.Stack = readStack(memory, sp, s.stackEnd)
	if g, found := findGoroutine(memory, s.threadPointer); found && (sp < g.Low || sp >= g.High) {
		into.Goroutine.SP, into.Goroutine.Base = g.SavedSP, g.High-min(g.High-g.Low, maxStack)
		into.Goroutine.Stack = readStack(memory, into.Goroutine.Base, g.High)
	}
}

// readStack is append_user.
func readStack(memory io.ReaderAt, from, to uint64) []byte {
	stack := make([]byte, min(to-from, maxStack))
	size := 0
	for offset := 0; offset < len(stack); {
		at := from + uint64(offset)
		end := min(offset+int(chunk-at%chunk), len(stack))
		if _, err := memory.ReadAt(stack[offset:end], int64(at)); err == nil {
			size = end
		}
		offset = end
	}
	return stack[:size]
}

// A goroutine is a struct go_g.
type goroutine struct {
	Low, High  uint64
	_          [4]uint64
	M, SavedSP uint64
}

// These are GO_CURG_OFFSET and GO_TLS_WORDS.
const goCurgOffset, goTLSWords = 184, 24

// goTLSStart is GO_TLS_START.
var goTLSStart = map[string]int64{"amd64": -8 * goTLSWords, "arm64": 16, "ppc64le": -0x7000}[runtime.GOARCH]

// findGoroutine returns the goroutine that a thread works for. See goroutine.h.
//
// It does not look in the registers. Only a program without C has its goroutine nowhere else, and
// that leaves a goroutine's stack only for the runtime's own work.
func findGoroutine(memory io.ReaderAt, threadPointer uint64) (g goroutine, found bool) {
	read := func(address uint64, into any) bool {
		section := io.NewSectionReader(memory, int64(address), chunk)
		return address >= 0x10000 && address>>52 == 0 && binary.Read(section, binary.NativeEndian, into) == nil
	}
	var words [goTLSWords]uint64
	if !read(threadPointer+uint64(goTLSStart), &words) {
		return g, false
	}
	for _, word := range words {
		var running, system goroutine
		var g0 uint64
		if !read(word, &running) || running.Low >= running.High ||
			!read(running.M, &g0) || !read(g0, &system) || system.M != running.M {
			continue
		}
		var choices [2]uint64
		read(running.M+goCurgOffset, &choices)
		for _, curg := range choices {
			if read(curg, &g) && g.M == running.M && g.Low < g.High {
				return g, true
			}
		}
	}
	return g, false
}
