package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestAnnotate(t *testing.T) {
	program := testbed.CC(t, testbed.Native, "testdata/annotate.c", "-g", "-Wl,--build-id")
	path := recordTo(t, "--", program)

	hasSamples := func(text, line string) bool {
		return regexp.MustCompile(`(?m)^ *[\d.]+ m?s +[\d.]+%.*` + regexp.QuoteMeta(line)).MatchString(text)
	}
	text := testbed.Run(t, "annotate", path, "spin").Succeeded(t).Stdout
	if !hasSamples(text, "// the hot line") || !hasSamples(text, "annotate.c:7 (scramble)") {
		t.Errorf("spin is annotated as:\n%s", text)
	}
	if text := testbed.Run(t, "annotate", path, "scramble").Succeeded(t).Stdout; !hasSamples(text, "/ divisor);") {
		t.Errorf("scramble is annotated as:\n%s", text)
	}

	moved := filepath.Join(t.TempDir(), "moved")
	if err := os.Rename(program, moved); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(testbed.CC(t, testbed.Native, "testdata/annotate.c", "-O1", "-Wl,--build-id"), program); err != nil {
		t.Fatal(err)
	}
	if got := testbed.Run(t, "annotate", path, "spin"); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "build ID") {
		t.Errorf("after a rebuild: got %+v", got)
	}
	got := testbed.Run(t, "annotate", path, "spin", "--binary", moved, "--source", t.TempDir()).Succeeded(t).Stdout
	if !strings.Contains(got, "No source: ") || !strings.Contains(got, "annotate.c:7 (scramble)") {
		t.Errorf("without the source:\n%s", got)
	}
}
