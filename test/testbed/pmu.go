package testbed

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// PMU is the CPU that an amd64 [Guest] claims to be. The guest then has a scripted PMU: a kernel
// module that counts and samples that CPU's events as the program [Loads] dictates. Recipes, groups,
// multiplexing, BPF programs and page placement are all real. The figures are not measurements.
//
// A guest's script changes the PMU with the command "pmu SETTING VALUE", while no event is open:
//
//	counters 8                  events that a CPU can count at once, up to 16; more take turns
//	precise 1                   0 refuses precise sampling, as Zen4 always does
//	cycles_only 0               1 refuses every other event
//	overcount 1                 a lie: each event counts this many times
//	overflows_per_interrupt 1   a lie: only one overflow in this many gives a sample
type PMU string

// The CPUs whose events the scripted PMU knows.
const (
	SapphireRapids PMU = "vendor=GenuineIntel,family=6,model=143"
	Zen4           PMU = "vendor=AuthenticAMD,family=25,model=17"
)

// What the scripted PMU counts in each tick of a [Phase]. A tick takes at least half a millisecond.
// Outside the phases, a busy tick has as many cycles, each of one instruction, and a few loads.
const (
	CyclesPerTick   = 3_000_000
	LLCLoadsPerTick = 10_000
)

// Phase is a stretch of work with known hardware events.
type Phase struct {
	// Function is where the events happen. Their right stacks end in:
	//
	//	main;scan, main;probe and main;sort
	//	main;enter_kernel;...;kernel_copy     in the kernel, on the user's memory
	//	main;skid_to_caller;load_and_return   the interrupt comes after the return
	//	main;load_and_call                    the interrupt comes in its callee, skid_to_callee
	Function string
	// Memory is what serves the misses: "local" (node 0), "remote" (node 1), "remote-cache" (the
	// other socket's cache, for pages on node 1) or "policy" (wherever the process's policy puts
	// pages). All but the last move the process to CPU 0.
	Memory      string
	Ticks       int
	MissPercent int // of the LLC loads
	IPCPercent  int // instructions in 100 cycles
}

// Misses returns the number of LLC misses in the phase.
func (p Phase) Misses() float64 { return float64(p.Ticks * LLCLoadsPerTick * p.MissPercent / 100) }

// Loads returns the command that runs the phases, one after another, in a guest with a [PMU].
func Loads(phases ...Phase) string {
	words := []string{"loads"}
	for _, p := range phases {
		words = append(words, fmt.Sprintf("%s,%s,%d,%d,%d", p.Function, p.Memory, p.Ticks, p.MissPercent, p.IPCPercent))
	}
	return strings.Join(words, " ")
}

//go:embed testdata/pmu
var pmuSources embed.FS

// addPMU adds the module, which init loads, and the programs loads and pmu.
func (root rootFS) addPMU(t testing.TB, kernel string) {
	t.Helper()
	dir := buildPMU(t, kernel)
	root.copy(t, "/modules/scripted_pmu.ko", filepath.Join(dir, "scripted_pmu.ko"))
	root.copyProgram(t, AMD64, filepath.Join(dir, "loads"))
	root["/bin/pmu"] = []byte("#!/bin/sh\necho \"$2\" >\"/sys/module/scripted_pmu/parameters/$1\"\n")
}

// buildPMU returns a cached folder with the module for a kernel, and the program loads.
func buildPMU(t testing.TB, kernel string) string {
	t.Helper()
	if Native != AMD64 {
		Skip(t, "needs an amd64 host, to run the build tools of the guest's kernel")
	}
	Need(t, "make", AMD64.Tool("gcc"))
	sources, err := fs.Sub(pmuSources, "testdata/pmu")
	must(t, err)
	names, err := fs.Glob(sources, "*")
	must(t, err)
	digest := sha256.New()
	for _, name := range names {
		content, err := fs.ReadFile(sources, name)
		must(t, err)
		digest.Write(content)
	}

	return cached(t, filepath.Join(kernel, fmt.Sprintf("pmu-%.8x", digest.Sum(nil))), func(dir string) {
		must(t, os.CopyFS(dir, sources))
		must(t, os.WriteFile(filepath.Join(dir, "Kbuild"), []byte("obj-m := scripted_pmu.o\nccflags-y := -Werror\n"), 0o644))
		output(t, kbuild(t, kernel, "M="+dir, "modules"))
		loads := CC(t, AMD64, filepath.Join(dir, "loads.c"), "-g", "-fno-optimize-sibling-calls")
		output(t, exec.Command("cp", loads, dir))
	})
}
