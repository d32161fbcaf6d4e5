package cacheprof_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const module = "github.com/cacheprof/cacheprof/"

// parts are the top-level folders. A package may import its own part, and those further down.
var parts = []string{"test", "cmd", "postgres", "scanlab", "experiment", "agent", "probes", "results", "bpf", "internal"}

func TestImportsPointDown(t *testing.T) {
	depth := func(pkg string) int {
		folder, _, _ := strings.Cut(strings.TrimPrefix(pkg, module), "/")
		if !slices.Contains(parts, folder) {
			t.Errorf("%s is in no part; add its folder here and to docs/architecture.md", pkg)
		}
		return slices.Index(parts, folder)
	}
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	checked := 0
	for line := range strings.Lines(testbed.Capture(t, list).Succeeded(t).Stdout) {
		packages := strings.Fields(line)
		importer := packages[0]
		for _, imported := range packages[1:] {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			checked++
			// The helpers in internal import nothing of ours, not even each other.
			if depth(imported) < depth(importer) || strings.HasPrefix(importer, module+"internal/") {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
	if checked == 0 {
		t.Error("go list showed no import of ours")
	}
}
