package cacheprof_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

const module = "github.com/cacheprof/cacheprof/"

// layers run from the top down. A package may import its own part, and the layers below.
// Whatever is in none is a helper, which any package may import and which imports no layer.
var layers = [][]string{
	{"cmd"},
	{"internal/postgres"},
	{"internal/lab", "internal/compare"},
	{"internal/experiment"},
	{"agent"},
	{"scanlab", "probes", "bpf", "results"},
}

// A part keeps what it shares with the layers above, but not with other modules, in internal/PART.
func layerOf(pkg string) (depth int, part string) {
	for depth, parts := range layers {
		if i := slices.IndexFunc(parts, func(part string) bool {
			return strings.HasPrefix(pkg+"/", part+"/") || strings.HasPrefix(pkg+"/", "internal/"+part+"/")
		}); i >= 0 {
			return depth, parts[i]
		}
	}
	return len(layers), "helpers"
}

func TestImportsPointDown(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	checked := 0
	for line := range strings.Lines(testbed.Capture(t, list).Succeeded(t).Stdout) {
		packages := strings.Fields(line)
		depth, part := layerOf(strings.TrimPrefix(packages[0], module))
		for _, imported := range packages[1:] {
			name, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			checked++
			if below, other := layerOf(name); other != part && below <= depth || part == "agent" && other == "scanlab" {
				t.Errorf("%s imports %s", packages[0], name)
			}
		}
	}
	if checked == 0 {
		t.Error("go list showed no import of ours")
	}
}
