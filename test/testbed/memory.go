package testbed

import (
	"testing"

	"golang.org/x/sys/unix"
)

// Memory returns zeroed memory outside Go's heap, which C may keep pointers to until the test ends.
func Memory(t testing.TB, bytes int64) []byte {
	t.Helper()
	memory, err := unix.Mmap(-1, 0, int(bytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	return memory
}
