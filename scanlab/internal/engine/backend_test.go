package engine

import (
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

const thisPackage = "github.com/cacheprof/cacheprof/scanlab/internal/engine"

// TestBackends runs this package's other tests on each architecture, and reads its object code.
func TestBackends(t *testing.T) {
	if binary := os.Getenv(symbolsVariable); binary != "" {
		checkStacks(t, binary) // this is one of the programs started below
		return
	}
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			t.Parallel()
			binary := testbed.GoTest(t, arch, thisPackage)
			checkPrefetches(t, arch, binary)

			// The stacks need symbols, which "go test" leaves out of its own binary.
			tests := "Backends"
			if arch != testbed.Native {
				tests += "|Reference|Stream|Samples|Calibrate"
			}
			words := append(arch.Emulator(), binary, "-test.short", "-test.run", tests)
			cmd := exec.Command(words[0], words[1:]...)
			cmd.Env = append(os.Environ(), symbolsVariable+"="+binary)
			testbed.Capture(t, cmd).Succeeded(t)
		})
	}
}

var (
	functionPattern = regexp.MustCompile(`(?m)^[0-9a-f]+ <(\w+)[^>]*>:$`)
	prefetchPattern = map[testbed.Arch]*regexp.Regexp{
		testbed.AMD64:   regexp.MustCompile(`\tprefetcht0\s`),
		testbed.ARM64:   regexp.MustCompile(`\tprfm\s+pldl1keep`),
		testbed.PPC64LE: regexp.MustCompile(`\tdcbt(ct)?\s`),
	}
	vectorAdds = map[testbed.Arch]map[string]string{
		testbed.AMD64: {
			"tuned_scan_groups":        `\tpaddq\s.*xmm`,
			"tuned_scan_groups_avx2":   `\tvpaddq\s.*ymm`,
			"tuned_scan_groups_avx512": `\tvpaddq\s.*zmm`,
		},
		testbed.ARM64:   {"tuned_scan_groups": `\tadd\s+v\d+\.2d`},
		testbed.PPC64LE: {"tuned_scan_groups": `\tvaddudm\s`},
	}
)

// disassemble returns the code of each C function of the engine, both copies together.
func disassemble(t *testing.T, arch testbed.Arch, binary string) map[string]string {
	symbols := functionSymbols(t, binary)
	goEnd := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.etext" })]
	listing := testbed.Capture(t, exec.Command(arch.Tool("objdump"), "-d", "--no-show-raw-insn",
		"--start-address", strconv.FormatUint(goEnd.Value, 10), binary)).Succeeded(t).Stdout

	code := map[string]string{}
	bodies := functionPattern.Split(listing, -1)[1:]
	for i, header := range functionPattern.FindAllStringSubmatch(listing, -1) {
		code[header[1]] += bodies[i]
	}
	return code
}

func checkPrefetches(t *testing.T, arch testbed.Arch, binary string) {
	code := disassemble(t, arch, binary)
	prefetches := map[string]bool{
		// All that baseline and reorder run.
		"scan_pages": false, "executor_run": false, "execute_scan": false, "fetch_tuple": false,
		"next_tuple_plain": false, "next_page": false, "pin_block": false, "unpin_buffer": false,
		"lock_buffer": false, "unlock_buffer": false, "collect_baseline": false, "collect_reorder": false,
		"check_visibility": false, "slot_store": false, "slot_fetch_columns": false, "deform_tuple": false,
		"interpret_expr": false, "integer_equal": false, "text_equal": false, "padded_text_equal": false,
		"detoast_text": false, "advance_aggregates": false, "aggregate_count": false, "aggregate_sum": false,
		"context_reset": false,

		"next_tuple_prefetch":  true,
		"collect_early":        true,
		"next_tuple_lookahead": true,
		"tuned_scan_items":     true,
	}
	for name, pattern := range vectorAdds[arch] {
		prefetches[name] = true
		if !regexp.MustCompile(pattern).MatchString(code[name]) {
			t.Errorf("%s has no %s", name, pattern)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(prefetches)) {
		if code[name] == "" {
			t.Errorf("there is no function %s", name)
		} else if got := prefetchPattern[arch].MatchString(code[name]); got != prefetches[name] {
			t.Errorf("%s prefetches: %t, want %t", name, got, prefetches[name])
		}
	}
}

func functionSymbols(t *testing.T, binary string) []elf.Symbol {
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC })
}

const symbolsVariable = "ENGINE_TEST_BINARY"

// The stacks of timed loads also show that each variant runs the functions that it should.
func checkStacks(t *testing.T, binary string) {
	symbols := functionSymbols(t, binary)
	const fetch = "scan_pages executor_run execute_scan fetch_tuple "
	for variant, paths := range map[string][]string{
		"baseline": {
			fetch + "next_tuple_plain next_page collect_baseline check_visibility",
			"scan_pages executor_run advance_aggregates interpret_expr slot_fetch_columns deform_tuple",
		},
		"prefetch":         {fetch + "next_tuple_prefetch next_page collect_baseline"},
		"reorder":          {fetch + "next_tuple_plain next_page collect_reorder check_visibility"},
		"reorder+prefetch": {fetch + "next_tuple_prefetch next_page collect_reorder"},
		"early":            {fetch + "next_tuple_plain next_page collect_early"},
		"lookahead":        {fetch + "next_tuple_lookahead next_page collect_baseline"},
		"tuned":            {"scan_pages tuned_scan tuned_scan_groups"},
		Stream:             {"scan_pages stream_pages"},
	} {
		_, stacks, _ := timedScan(t, variant, 100)
		var got []string
		for _, stack := range stacks {
			var names []string
			for _, pc := range slices.Backward(stack.PCs) {
				i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return pc-s.Value < s.Size })
				if i < 0 {
					t.Fatalf("variant %s: %#x is in no function", variant, pc)
				}
				name, _, _ := strings.Cut(symbols[i].Name, "_avx")
				names = append(names, name)
			}
			got = append(got, strings.Join(names, " "))
		}
		for _, path := range paths {
			if !slices.Contains(got, path) {
				t.Errorf("variant %s: no stack is %q in %q", variant, path, slices.Compact(slices.Sorted(slices.Values(got))))
			}
		}
	}
}
