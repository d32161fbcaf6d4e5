package scanlab_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

// prefetches says, for each engine beside the scan's, which of its functions must prefetch and which must not.
var prefetches = map[string]map[string]bool{
	"readahead": {
		"pin_next_block": false, "pin_next_stream": false, "pin_next_fast": false,
		"pin_next_prefetch": true, "pin_next_fast_prefetch": true,
	},
	"reset":   nil,
	"compact": {"prune_plain": false, "prune_prefetching": true, "defragment_plain": false, "defragment_prefetching": true},
	"walk":    {"walk_unaided": false, "walk_tuples": true},
	"extsort": {"write_run_baseline": false, "write_run_prefetch": true},
}

func TestOtherEnginesOnEveryArchitecture(t *testing.T) {
	instruction := regexp.MustCompile(`\t(prefetcht0|prfm|dcbt)`)
	for _, arch := range testbed.Arches {
		for name, functions := range prefetches {
			t.Run(string(arch)+"/"+name, func(t *testing.T) {
				t.Parallel()
				binary := testbed.GoTest(t, arch, "github.com/cacheprof/cacheprof/scanlab/internal/"+name)
				for function, want := range functions {
					listing := testbed.Capture(t, exec.Command(arch.Tool("objdump"), "--disassemble="+function, binary)).Succeeded(t).Stdout
					if !strings.Contains(listing, "<"+function+">:") || instruction.MatchString(listing) != want {
						t.Errorf("%s should prefetch: %v\n%s", function, want, listing)
					}
				}
				if arch != testbed.Native {
					words := append(arch.Emulator(), binary, "-test.short")
					testbed.Capture(t, exec.Command(words[0], words[1:]...)).Succeeded(t)
				}
			})
		}
	}
}
