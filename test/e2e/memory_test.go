package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func needMemoryWait(t *testing.T) {
	testbed.NeedRoot(t)
	wait, err := events.Parse(profiles.MemoryWait)
	if err != nil {
		t.Fatal(err)
	}
	if err := wait[0].CheckSampling(); err != nil {
		testbed.Skip(t, "needs memory-wait, but "+err.Error())
	}
}

func memoryProgram(t testing.TB, arch testbed.Arch, name string, flags ...string) string {
	return testbed.CC(t, arch, "testdata/memory/"+name+".c", append(flags, "-g", "-pthread")...)
}

func (c column) having(key string) column {
	return c.where("with "+key, func(s *profile.Sample) bool { return len(s.Label[key]) > 0 })
}

// values returns the distinct values of a label, in order and with blanks between.
func (c column) values(key string) string {
	var values []string
	for _, s := range c.samples {
		values = append(values, s.Label[key]...)
	}
	slices.Sort(values)
	return strings.Join(slices.Compact(values), " ")
}

func memoryFacts(t *testing.T, path string) profiles.Facts {
	p, err := profiles.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return profiles.FactsOf(p)[profiles.MemoryWait]
}

// recordWaits returns a profile of some scenes of waits.c, and the share of its time that each says it waited.
func recordWaits(t *testing.T, program string, scenes ...string) (path, stderr string, truth map[string]float64) {
	path = filepath.Join(t.TempDir(), "profile.pb.gz")
	args := append([]string{"record", "-F", "4000", "-o", path, "--", program, "250", "128"}, scenes...)
	result := testbed.Run(t, args...).Succeeded(t)
	t.Log(result.Stdout, result.Stderr)
	truth = map[string]float64{}
	for line := range strings.Lines(result.Stdout) {
		var scene string
		var cpu, wait float64
		if _, err := fmt.Sscan(line, &scene, &cpu, &wait); err != nil {
			t.Fatal(err)
		}
		truth[scene] = wait / cpu
	}
	return path, result.Stderr, truth
}

func TestMemoryWaitOfKnownLoops(t *testing.T) {
	needMemoryWait(t)
	// In these the CPU can do nothing while it waits, so the time that a step takes longer is all of the wait.
	serial := map[string]string{"dependent": "first", "chase": "[heap]", "lookup": "second", "vectors": "first"}
	// In these it also waits while it works, so that time is only the least.
	overlapped := map[string]string{"independent": "second", "probe": "first", "stores": "second", "scan": "second"}
	resident := []string{"arithmetic", "in_l1", "in_l2", "slow_scan"}
	scenes := append(strings.Fields("dependent chase lookup vectors independent probe stores scan mixed"), resident...)

	path, stderr, truth := recordWaits(t, memoryProgram(t, testbed.Native, "waits"), scenes...)
	clock := readColumn(t, path, "cpu-clock").where("in user code", inProgram)
	wait := readColumn(t, path, profiles.MemoryWait)
	for scene, data := range serial {
		wait.under(scene).labelled("data", data).wantShare(clock.under(scene), 0.9*truth[scene], 1.1*truth[scene])
	}
	for scene, data := range overlapped {
		wait.under(scene).labelled("data", data).wantShare(clock.under(scene), 0.9*truth[scene], 1)
	}
	for _, scene := range resident {
		wait.under(scene).wantShare(clock.under(scene), 0, 0.05)
	}
	// The scene's own figure counts the interrupts as waiting, and is as noisy as the host. Counting every
	// sample at its load would give over 70%.
	hot := clock.under("mixed").having("data").total() - wait.under("mixed").total()
	if cold := wait.under("mixed").total(); hot <= 0.05*cold || cold <= 0.2*hot {
		t.Errorf("mixed waited for %.0f ns, and spent %.0f ns at hits", cold, hot)
	}
	clock.under("in_l2").labelled("data", "medium").wantShare(clock.under("in_l2"), 0.2, 1)

	facts := memoryFacts(t, path)
	if facts.Source != "inferred" || facts.Decoded < 0.99 || facts.Located < 0.95 {
		t.Errorf("the facts are %+v", facts)
	}
	for data, size := range map[string]int64{"second": 128 << 20, "medium": 128 << 10, "small": 4 << 10} {
		if spread := facts.Spread[data]; spread < size*3/4 || spread > size*5/4 {
			t.Errorf("%s has %d bytes, and a spread of %d", data, size, spread)
		}
	}
	if !strings.Contains(stderr, "of the CPU time waited for memory (inferred)") || !strings.Contains(stderr, "second (") {
		t.Error("record does not end with its finding")
	}
}

// inProgram leaves out the time in interrupts, which a loaded host makes long.
func inProgram(s *profile.Sample) bool {
	m := s.Location[0].Mapping
	return m != nil && !strings.HasPrefix(m.File, "[kernel")
}

// Unoptimised code keeps every variable on the stack, and overwrites the register of every address.
func TestMemoryWaitOfUnoptimisedCode(t *testing.T) {
	needMemoryWait(t)
	path, _, truth := recordWaits(t, memoryProgram(t, testbed.Native, "waits", "-O0"), "dependent", "chase", "in_l1")
	clock := readColumn(t, path, "cpu-clock").where("in user code", inProgram)
	wait := readColumn(t, path, profiles.MemoryWait)
	for scene, data := range map[string]string{"dependent": "first", "chase": "[heap]"} {
		wait.under(scene).labelled("data", data).wantShare(clock.under(scene), 0.85*truth[scene], 1)
	}
	wait.under("in_l1").wantShare(clock.under("in_l1"), 0, 0.05)
}

func TestContendedLines(t *testing.T) {
	needMemoryWait(t)
	if runtime.NumCPU() < 2 {
		testbed.Skip(t, "needs two CPUs")
	}
	scenes := strings.Fields("false plain bystander true padded read-only processes private")
	path := recordTo(t, append([]string{"--", memoryProgram(t, testbed.Native, "sharing"), "150"}, scenes...)...)
	clock, wait := readColumn(t, path, "cpu-clock"), readColumn(t, path, profiles.MemoryWait)
	for data, want := range map[string][5]string{
		"adjacent":     {"false", "adjacent+0x0", "0-7 8-15", "adjacent.hits adjacent.misses", "write"},
		"plain":        {"false", "plain+0x0", "0-7 8-15", "plain.slots[0].count plain.slots[1].count", "write"},
		"bystander":    {"false", "bystander+0x0", "0-7 8-15", "bystander.limit bystander.stamp", "read write"},
		"common":       {"true", "common+0x0", "0-7", "common[0]", "write"},
		"memfd:shared": {"false", "memfd:shared+0x100", "0-7 8-15", "", "write"},
	} {
		used := clock.labelled("data", data)
		var got [5]string
		for i, key := range []string{"sharing", "cache_line", "line_bytes", "field", "access"} {
			got[i] = used.values(key)
		}
		if got != want {
			t.Errorf("%s has %q, want %q", data, got, want)
		}
		wait.labelled("data", data).wantShare(used, 1, 1)
	}
	for _, data := range []string{"padded", "constants", "memfd:private"} {
		used := clock.labelled("data", data)
		used.having("sharing").wantShare(used, 0, 0)
		wait.labelled("data", data).wantShare(used, 0, 0)
	}
}

func TestPageFaultsNameTheirData(t *testing.T) {
	program := memoryProgram(t, testbed.Native, "waits")
	faults := readColumn(t, recordTo(t, "-e", "page-faults:u", "--", program, "1", "16", "in_l1"), "page-faults:u")
	for _, data := range []string{"first", "second", "[heap]"} {
		if faults.labelled("data", data).total() == 0 {
			t.Errorf("no fault is in %s, only in %s", data, faults.values("data"))
		}
	}
	faults.having("data").wantShare(faults, 0.95, 1)
}
