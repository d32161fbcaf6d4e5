package ratios

import (
	"fmt"
	"strings"
	"testing"
)

func TestAmong(t *testing.T) {
	for events, want := range map[string]string{
		"cycles instructions":                             "ipc instructions [cycles]",
		"cpu-cycles:u instructions:upp":                   "ipc instructions:upp [cpu-cycles:u]",
		"cycles:uk instructions:ku":                       "ipc instructions:ku [cycles:uk]",
		"cycles instructions:u":                           "",
		"cycles:k cycles:u instructions:u":                "ipc instructions:u [cycles:u]",
		"cycles:u instructions:u cycles instructions":     "ipc instructions [cycles]",
		"llc-loads LLC-load-misses:P":                     "llc-miss-ratio LLC-load-misses:P [llc-loads]",
		"remote-dram-loads":                               "",
		"remote-dram-loads:u local-dram-loads:u cycles:u": "remote-share remote-dram-loads:u [local-dram-loads:u remote-dram-loads:u]",
	} {
		var got []string
		for _, ratio := range Among(strings.Fields(events)) {
			got = append(got, fmt.Sprint(ratio.Name, " ", ratio.Numerator, " ", ratio.Denominator))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s give %q, want %q", events, got, want)
		}
	}
}
