package symbols

import (
	"os"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/bpf"
)

// Kernel returns the kernel's function at each address. If it fails, they are all "[kernel]".
func Kernel(addrs []uint64) ([][]Frame, error) {
	names, err := bpf.KernelNames(addrs)
	frames := make([][]Frame, len(addrs))
	for i := range frames {
		name := "[kernel]"
		if err == nil && names[i] != "" {
			name = readable(names[i])
		}
		frames[i] = []Frame{{Name: name, SystemName: name}}
	}
	return frames, err
}

// KernelBuildID returns the running kernel's build ID in hex, or "".
func KernelBuildID() string {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	return elffile.NoteBuildID(notes)
}
