package host

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

func TestSettings(t *testing.T) {
	for _, test := range []struct {
		check          func(sysfs.Tree) Check
		file           string
		good, bad, fix string
	}{
		{privileges, "proc/self/status", "CapEff: 000000c000000000", "CapEff: 0000004000000000", "sudo"},
		{lockdown, "sys/kernel/security/lockdown", "none [integrity] confidentiality", "none integrity [confidentiality]", "lockdown=integrity"},
		{watchdog, "proc/sys/kernel/nmi_watchdog", "0", "1", "kernel.nmi_watchdog=0"},
		{hugePages, hugePageMode, "always [madvise] never", "always madvise [never]", "echo madvise > /sys/"},
		{balancing, "proc/sys/kernel/numa_balancing", "0", "1", "kernel.numa_balancing=0"},
		{governor, cpuDir + "/cpu17/cpufreq/scaling_governor", "performance", "powersave", "-g performance"},
		{turbo, cpuDir + "/intel_pstate/no_turbo", "1", "0", "echo 1 > /sys/devices/system/cpu/intel_pstate/no_turbo"},
		{turbo, cpuDir + "/cpufreq/boost", "0", "1", "echo 0 > /sys/devices/system/cpu/cpufreq/boost"},
		{smt, cpuDir + "/smt/active", "0", "1", "smt/control"},
	} {
		if c := test.check(sysfs.Files{test.file: test.good}.Tree()); c.Status != OK || c.Fix != "" {
			t.Errorf("%s of %q: got %+v", test.file, test.good, c)
		}
		if c := test.check(sysfs.Files{test.file: test.bad}.Tree()); c.Status == OK || !strings.Contains(c.Fix, test.fix) {
			t.Errorf("%s of %q: got %+v", test.file, test.bad, c)
		}
	}
}

func TestDataCaches(t *testing.T) {
	files := sysfs.Files{}
	for index, cache := range map[string][2]string{"0": {"Data", "48K"}, "1": {"Instruction", "32K"}, "2": {"Unified", "2048K"}} {
		files[cpuDir+"/cpu0/cache/index"+index+"/type"], files[cpuDir+"/cpu0/cache/index"+index+"/size"] = cache[0], cache[1]
	}
	if got := dataCaches(files.Tree()); !slices.Equal(got, []int64{48 << 10, 2 << 20}) {
		t.Errorf("got %v", got)
	}
}

func TestLoadWarning(t *testing.T) {
	const s = time.Second
	for _, test := range []struct {
		elapsed time.Duration
		used    usage
		want    string
	}{
		{10 * s, usage{busy: 41 * s, ours: 40 * s}, ""},
		{10 * s, usage{busy: 30 * s, ours: 10 * s}, "other processes kept 2.0 CPUs busy"},
		{10 * s, usage{stolen: 3 * s}, "the hypervisor gave 0.3"},
		{tick, usage{busy: 2 * tick}, ""},
	} {
		test.used.at = time.Time{}.Add(test.elapsed)
		if got := test.used.warning(usage{}); !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%+v: got %q, want %q", test.used, got, test.want)
		}
	}
}
