package bpf

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestKernelNamesAgreeWithKallsyms(t *testing.T) {
	testbed.NeedRoot(t)
	kallsyms, err := os.ReadFile("/proc/kallsyms")
	must(t, err)
	addresses, want := []uint64{1}, []string{""}
	for line := range strings.Lines(string(kallsyms)) {
		if strings.HasSuffix(line, " T vfs_read\n") || strings.HasSuffix(line, " T schedule\n") {
			var address uint64
			var name string
			_, err := fmt.Sscanf(line, "%x T %s", &address, &name)
			must(t, err)
			addresses, want = append(addresses, address, address+8), append(want, name, name)
		}
	}
	if got, err := KernelNames(addresses); err != nil || len(got) != 5 || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
