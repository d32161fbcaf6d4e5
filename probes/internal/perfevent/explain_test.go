package perfevent

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

const (
	root      = "CapEff:\t000001ffffffffff"
	user      = "CapEff:\t0000000000000000"
	container = "CapEff:\t00000000a80425fb\nSeccomp:\t2"
	unlocked  = "[none] integrity confidentiality"
	locked    = "none integrity [confidentiality]"
)

func machine(status, paranoid, lockdown string) sysfs.Files {
	return sysfs.Files{
		"proc/self/status": status, "proc/sys/kernel/perf_event_paranoid": paranoid, "sys/kernel/security/lockdown": lockdown,
	}
}

func TestExplainOpen(t *testing.T) {
	for _, test := range []struct {
		machine sysfs.Files
		errno   unix.Errno
		pid     int
		want    string
	}{
		{machine(user, "3", unlocked), unix.EACCES, 0, "perf_event_paranoid is 3, which forbids counting: run as root, or sysctl"},
		{machine(user, "2", unlocked), unix.EACCES, 0, "counting in the kernel"},
		{machine(user, "2", unlocked), unix.EACCES, -1, "watching whole CPUs: run as root, or sysctl kernel.perf_event_paranoid=0"},
		{machine(user, "2", unlocked), unix.EACCES, 1, "process 1 belongs to another user"},
		{machine(container, "2", unlocked), unix.EPERM, 0, "container"},
		{machine(root, "2", unlocked), unix.EACCES, 0, "security policy"},
		{machine(root, "2", locked), unix.EPERM, 0, "lockdown"},
		{machine(root, "2", unlocked), unix.EMFILE, 0, "ulimit"},
		{machine(root, "2", unlocked), unix.ESRCH, 77, "there is no process 77"},
	} {
		if err := ExplainOpen(test.machine.Tree(), test.errno, test.pid); !strings.Contains(err.Error(), test.want) || !errors.Is(err, test.errno) {
			t.Errorf("%v: got %q, want %q", test.errno, err, test.want)
		}
	}
}

func TestExplainBPF(t *testing.T) {
	denied := fmt.Errorf("map create: %w", unix.EPERM)
	for want, m := range map[string]sysfs.Files{
		"needs root":      machine(user, "2", unlocked),
		"lockdown":        machine(root, "2", locked),
		"security policy": machine(root, "2", "none [integrity] confidentiality"),
	} {
		if p := ExplainBPF(m.Tree(), denied); p == nil || !strings.Contains(p.Cause, want) || p.Fix == "" {
			t.Errorf("got %v, want %q", p, want)
		}
	}
	// The verifier's verdict on a program is not the host's fault, and must not be hidden.
	if p := ExplainBPF(machine(root, "2", unlocked).Tree(), unix.EACCES); p != nil {
		t.Errorf("got %v", p)
	}
}
