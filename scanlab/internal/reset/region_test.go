//go:build asan

package reset

import (
	"os/exec"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// Like the other sanitizer runs, this is left to go test -asan.
func TestAllocatorUnderSanitizers(t *testing.T) {
	stress := testbed.CC(t, testbed.Native, "testdata/stress.c", "-I../engine", "-fsanitize=address,undefined", "-fno-sanitize-recover")
	testbed.Capture(t, exec.Command(stress)).Succeeded(t)
}
