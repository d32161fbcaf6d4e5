package report

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cacheprof/cacheprof/results"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func printed(t testing.TB, format Format, runs ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, runs...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	vm, sockets := labRun(false), labRun(true)
	vm.Dir, sockets.Dir = "vm", "sockets"
	for name, got := range map[string]string{
		"vm.txt":      printed(t, Text, vm),
		"vm.md":       printed(t, Markdown, vm),
		"sockets.txt": printed(t, Text, sockets),
		"email.txt":   printed(t, Email, sockets),
		"both.txt":    printed(t, Text, vm, sockets),
		"compare.txt": printed(t, Text, compareRun()),
		"sweep.txt":   printed(t, Text, sweepRun()),
		"stat.txt":    printed(t, Text, statRun()),
	} {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), got); diff != "" {
			t.Errorf("%s differs (-want +got; -update accepts it):\n%s", name, diff)
		}
	}
}
