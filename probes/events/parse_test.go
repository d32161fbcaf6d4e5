package events

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSpellings(t *testing.T) {
	xeon, zen, n1 := intel(0x8f), amd(25, 1), arm(0xd0c, neoverseEvents)
	for _, test := range []struct {
		m          machine
		list, want string
	}{
		{xeon, "cycles,instructions", "cycles=0:0 instructions=0:1"},
		{xeon, " CYCLES , llc-Load-Misses,,cycles\r\n", "cycles=0:0 LLC-load-misses=4:20d1p"},
		{xeon, "faults,cs,task-clock", "faults=1:2 cs=1:3 task-clock=1:1"},
		{xeon, "L1-dcache-load-misses,dTLB-stores,node-load-misses", "L1-dcache-load-misses=3:10000 dTLB-stores=3:103 node-load-misses=3:10006"},
		{xeon, "r0843,R1D3:pp", "r0843=4:843 r1d3:pp=4:1d3p"},
		{xeon, "cpu/event=0xA3,umask=20,cmask=010,inv/,cycles", "cpu/event=0xA3,umask=20,cmask=010,inv/=4:a8014a3 cycles=0:0"},
		{xeon, "cpu/event=0x2a, umask=1, offcore_rsp=0x10001, name=Reads/", "Reads=4:12a:10001"},
		{xeon, "cpu/name=x,config=0x1234,config1=5/", "x=4:1234:5"},
		{xeon, "mem-loads,cpu/mem-loads,ldlat=30/P", "mem-loads=4:1cd:3 cpu/mem-loads,ldlat=30/P=4:1cd:1ep"},
		{zen, "cpu/event=0x18e,umask=0x1f/", "cpu/event=0x18e,umask=0x1f/=4:100001f8e"},
		{n1, "ll_cache_rd,r4005,armv8_pmuv3_0/event=0x11,long/", "ll_cache_rd=8:36 r4005=8:4005 armv8_pmuv3_0/event=0x11,long/=8:11:1"},
		{hybrid(0x97), "r3c,cpu_atom/event=0x3c/", "r3c=10:3c+4:3c cpu_atom/event=0x3c/=10:3c"},
	} {
		evs, err := test.m.parse(test.list)
		var got []string
		for _, e := range evs {
			got = append(got, e.Name+"="+attrs(e))
		}
		if got := strings.Join(got, " "); got != test.want || err != nil {
			t.Errorf("%q:\n got %s, %v\nwant %s", test.list, got, err, test.want)
		}
	}
}

func TestPrivilegeLevels(t *testing.T) {
	for spec, want := range map[string]uint64{
		"cycles":           0,
		"cycles:u":         unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
		"cycles:uk":        unix.PerfBitExcludeHv,
		"cpu/event=0xc0/k": unix.PerfBitExcludeUser | unix.PerfBitExcludeHv,
	} {
		evs, err := intel(0x8f).parse(spec)
		if err != nil || evs[0].Codes[0].Exclude != want {
			t.Errorf("%s: got %+v, %v", spec, evs, err)
		}
	}
}

func TestPreciseEventsAskForAnAddress(t *testing.T) {
	for spec, want := range map[string]bool{"r1d3": false, "r1d3:pp": true, "cpu/mem-loads/P": true, "cycles:pp": false} {
		evs, err := intel(0x8f).parse(spec)
		if err != nil || evs[0].HasAddress() != want {
			t.Errorf("%s: got %+v, %v", spec, evs, err)
		}
	}
}

func TestNamesThatMeanNothing(t *testing.T) {
	for list, want := range map[string]string{
		"":                        "empty",
		"cyclez":                  "no such event",
		"rxyz":                    "no such event",
		"sched:sched_switch":      "no such event",
		"cycles:z":                "unknown modifier",
		"{cycles,instructions}":   "braces",
		"cpu/event=1":             "write it like",
		"cpu/evnt=1/":             "its terms are config, cmask, edge, event",
		"cpu/event=0x100/":        "does not fit in 8 bits",
		"cpu/event=one/":          "not a number",
		"cpu/event=1,name=r2/,r2": "two different events",
	} {
		if _, err := intel(0x8f).parse(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
	if _, err := intel(0x8f).parse(strings.Repeat("cycles,", maxEvents+1)); err == nil {
		t.Error("no limit on the number of events")
	}
}

func TestEventsThatAHostLacks(t *testing.T) {
	vm := machineOf(strings.Replace(x86Info("AuthenticAMD", 25, 1), "fpu", "fpu hypervisor", 1), nil)
	for _, test := range []struct {
		m          machine
		spec, want string
	}{
		{vm, "cycles", "the hypervisor exposes no PMU"},
		{vm, "LLC-loads", "the hypervisor exposes no PMU"},
		{vm, "r0843", "the hypervisor exposes no PMU"},
		{vm, "cpu/event=0x43,umask=0x08/", "the hypervisor exposes no PMU"},
		{intel(0x8f), "cpu_atom/event=1/", "no PMU called cpu_atom"},
		{intel(0x8f), "uncore_imc_0/event=4/", "whole socket"},
		{intel(0x3f), "sw-prefetches", "no such event is known for Intel Haswell"},
		{arm(0xd0c, neoverseEvents), "r17", "does not implement event 0x17"},
	} {
		evs, err := test.m.parse(test.spec)
		if err != nil {
			t.Fatalf("%s: %v", test.spec, err)
		}
		for _, err := range []error{evs[0].Check(), evs[0].CheckSampling(), evs[0].CheckZero()} {
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s: got %v, want %q", test.spec, err, test.want)
			}
		}
	}
}

func TestSidesOfARatio(t *testing.T) {
	ratios := []string{
		"cycles,instructions", "LLC-loads,LLC-load-misses", "local-dram-loads,remote-dram-loads", "branch-instructions,branch-misses",
		"cache-references,cache-misses", "dTLB-loads,dTLB-load-misses", "LLC-prefetches,LLC-prefetch-misses", "task-clock", "r1", "r2",
	}
	seen := map[string]bool{}
	for _, list := range ratios {
		evs, err := intel(0x8f).parse(list)
		if err != nil {
			t.Fatal(err)
		}
		if ratio := evs[0].Ratio(); seen[ratio] || ratio != evs[len(evs)-1].Ratio() {
			t.Errorf("%s is not one ratio of its own", list)
		}
		seen[evs[0].Ratio()] = true
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"cycles:u,r0843", "cpu/event=0x43,umask=8,name=x/pp", "cpu_atom/mem-loads/", "cpu/../", "LLC-loads"} {
		f.Add(seed)
	}
	m := hybrid(0x97)
	f.Fuzz(func(t *testing.T, list string) {
		evs, _ := m.parse(list)
		for _, e := range evs {
			if e.Name == "" || (e.Missing == nil) == (len(e.Codes) == 0) {
				t.Errorf("%q gives %+v", list, e)
			}
		}
	})
}
