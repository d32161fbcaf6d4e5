package explain

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs/sysfstest"
)

const (
	root      = "CapEff:\t000001ffffffffff"
	user      = "CapEff:\t0000000000000000"
	container = "CapEff:\t00000000a80425fb\nSeccomp:\t2"
	open      = "[none] integrity confidentiality"
	locked    = "none integrity [confidentiality]"
)

func machine(status, paranoid, lockdown string) sysfstest.Files {
	return sysfstest.Files{
		"proc/self/status": status, "proc/sys/kernel/perf_event_paranoid": paranoid, "sys/kernel/security/lockdown": lockdown,
	}
}

func TestPerf(t *testing.T) {
	for _, test := range []struct {
		machine sysfstest.Files
		errno   unix.Errno
		pid     int
		want    string
	}{
		{machine(user, "3", open), unix.EACCES, 0, "perf_event_paranoid is 3, which forbids counting: run as root, or sysctl"},
		{machine(user, "2", open), unix.EACCES, 0, "counting in the kernel"},
		{machine(user, "2", open), unix.EACCES, -1, "watching whole CPUs: run as root, or sysctl kernel.perf_event_paranoid=0"},
		{machine(user, "2", open), unix.EACCES, 1, "process 1 belongs to another user"},
		{machine(container, "2", open), unix.EPERM, 0, "container"},
		{machine(root, "2", open), unix.EACCES, 0, "security policy"},
		{machine(root, "2", locked), unix.EPERM, 0, "lockdown"},
		{machine(root, "2", open), unix.EMFILE, 0, "ulimit"},
		{machine(root, "2", open), unix.ESRCH, 77, "there is no process 77"},
	} {
		if err := Perf(test.machine.Tree(), test.errno, test.pid); !strings.Contains(err.Error(), test.want) || !errors.Is(err, test.errno) {
			t.Errorf("%v: got %q, want %q", test.errno, err, test.want)
		}
	}
}

func TestBPF(t *testing.T) {
	denied := fmt.Errorf("map create: %w", unix.EPERM)
	for want, m := range map[string]sysfstest.Files{
		"needs root":      machine(user, "2", open),
		"lockdown":        machine(root, "2", locked),
		"security policy": machine(root, "2", "none [integrity] confidentiality"),
	} {
		if p := BPF(m.Tree(), denied); p == nil || !strings.Contains(p.Cause, want) || p.Fix == "" {
			t.Errorf("got %v, want %q", p, want)
		}
	}
	// The verifier's verdict on a program is not the host's fault, and must not be hidden.
	if p := BPF(machine(root, "2", open).Tree(), unix.EACCES); p != nil {
		t.Errorf("got %v", p)
	}
}
