package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const savedResults = "../../results/testdata/format1.json"

func TestReportPrintsEachFormat(t *testing.T) {
	for format, want := range map[string]string{
		"text":      "-7.0%*",
		"Email":     "cacheprof v1.0.0",
		"markdown":  "| reorder | 410.0 ms |",
		"csv":       "reorder,remote,table=large,time,kernel,s,0.41,",
		"json":      `"ratio": 0.93`,
		"benchstat": "/placement=remote/arm=reorder 1 0.41 sec/op",
		"html":      "<!doctype html>",
	} {
		if out := testbed.Run(t, "report", savedResults, "--format", format).Succeeded(t).Stdout; !strings.Contains(out, want) {
			t.Errorf("%s lacks %q:\n%s", format, want, out)
		}
	}
}

func TestReportSetsFoldersSideBySide(t *testing.T) {
	dir := t.TempDir()
	copied := filepath.Join(dir, "results.json")
	testbed.Run(t, "report", savedResults, "-o", copied).Succeeded(t)
	data, err := os.ReadFile(copied)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(copied, []byte(strings.NewReplacer("6.1.0", "6.12.0", "performance", "powersave").Replace(string(data))), 0o644); err != nil {
		t.Fatal(err)
	}

	out := testbed.Run(t, "report", savedResults, dir).Succeeded(t).Stdout
	for _, want := range []string{"The hosts differ in kernel and governor.", "run 1: wall time", "run 2: wall time", "no node 7", "v1.0.0"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
	var runs []struct{ Format int }
	out = testbed.Run(t, "report", savedResults, dir, "--format", "json").Succeeded(t).Stdout
	if err := json.Unmarshal([]byte(out), &runs); err != nil || len(runs) != 2 {
		t.Errorf("got %d runs and %v, want an array of two", len(runs), err)
	}
}

func TestReportTellsFilesOfOneFolderApart(t *testing.T) {
	dir := t.TempDir()
	a, b := filepath.Join(dir, "a.json"), filepath.Join(dir, "b.json")
	testbed.Run(t, "report", savedResults, "-o", a).Succeeded(t)
	testbed.Run(t, "report", a, "-o", b).Succeeded(t)
	if out := testbed.Run(t, "report", a, b, "--format", "csv").Succeeded(t).Stdout; !strings.Contains(out, a+",") || !strings.Contains(out, b+",") {
		t.Error(out)
	}
}

// The file is from before studies described their arms.
func TestReportKnowsTheFloorOfAStoredStudy(t *testing.T) {
	const stored = `{"format": 1, "studies": [{"id": "numa"}], "rows": [
		{"study": "numa", "arm": "baseline", "metrics": {"time": {"source": "kernel", "value": 9, "samples": [9, 9]}}},
		{"study": "numa", "arm": "tuned", "metrics": {"time": {"source": "kernel", "value": 2, "samples": [2, 2]}},
			"versus_baseline": {"time": {"ratio": 0.22, "low": 0.21, "high": 0.23, "verdict": "lower"}}},
		{"study": "numa", "arm": "stream", "metrics": {"time": {"source": "kernel", "value": 1, "samples": [1, 1]}},
			"versus_baseline": {"time": {"ratio": 0.11, "low": 0.1, "high": 0.12, "verdict": "lower"}}}]}`
	path := filepath.Join(t.TempDir(), "results.json")
	if err := os.WriteFile(path, []byte(stored), 0o644); err != nil {
		t.Fatal(err)
	}
	if out := testbed.Run(t, "report", path).Succeeded(t).Stdout; !strings.HasPrefix(out, "tuned is faster") || !strings.Contains(out, "stream (floor)") {
		t.Error(out)
	}
}

func TestReportRefuses(t *testing.T) {
	empty := t.TempDir()
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 2, "name a results folder"},
		{[]string{savedResults, "--format", "xml"}, 2, "choose from text, markdown"},
		{[]string{empty}, 1, filepath.Join(empty, "results.json") + " does not exist"},
		{[]string{savedResults, "report_test.go"}, 1, "report_test.go: damaged, or not a results file"},
	} {
		got := testbed.Run(t, append([]string{"report"}, test.args...)...)
		if got.Status != test.status || got.Stdout != "" || !strings.Contains(got.Stderr, test.want) {
			t.Errorf("report %v: got %+v, want status %d and %q", test.args, got, test.status, test.want)
		}
	}
}
