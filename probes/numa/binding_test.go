package numa

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func local(t *testing.T, cpu int) Binding {
	t.Helper()
	b, err := Resolve(Local, cpu)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestStartPinsTheChildAlone(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b, before := local(t, local(t, -1).CPU), sysfs.Affinity()

	var out strings.Builder
	cmd := exec.Command("grep", "Cpus_allowed_list", "/proc/self/status")
	cmd.Stdout = &out
	if err := errors.Join(b.Start(cmd), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", b.CPU); out.String() != want || !slices.Equal(sysfs.Affinity(), before) {
		t.Errorf("the child has %q, and this thread went from CPUs %v to %v", out.String(), before, sysfs.Affinity())
	}
}
