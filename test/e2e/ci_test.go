package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// saveChange saves a run in which patched takes from low to high times as long as head.
func saveChange(t *testing.T, low, high float64, edit func(*results.Run)) string {
	t.Helper()
	timed := func(arm string, seconds ...float64) results.Row {
		return results.Row{Arm: arm, Placement: "local", Metrics: map[string]results.Metric{
			results.Time: results.Measured(results.Kernel, results.Seconds, seconds),
		}}
	}
	run := &results.Run{Rows: []results.Row{timed("head", 1, 1), timed("patched", low, high)}}
	change := results.Comparison{Ratio: (low + high) / 2, Low: low, High: high, Verdict: results.Unclear}
	if low > 1 {
		change.Verdict = results.Higher
	}
	run.Rows[1].VersusBaseline = map[string]results.Comparison{results.Time: change}
	if edit != nil {
		edit(run)
	}
	path := filepath.Join(t.TempDir(), results.FileName)
	if err := safefile.Write(path, run.Write); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFailIfJudgesSavedResults(t *testing.T) {
	lacking := func(named ...string) func(*results.Run) {
		return func(run *results.Run) {
			run.Placements = named
			run.Rows = append(run.Rows, results.Row{Arm: "head", Placement: "remote", Error: "no room", Skipped: true})
		}
	}
	otherRows := func(run *results.Run) { run.Rows[1].Error = "different rows" }
	floor := func(run *results.Run) {
		run.Studies = []results.Study{{Arms: map[string]results.Arm{"patched": {Role: results.Floor}}}}
	}
	for name, test := range map[string]struct {
		condition, path string
		status          int
		stderr          string
	}{
		"past the threshold": {"slower>3%", saveChange(t, 1.04, 1.06, nil), 3, "patched (local) is slower: +5.0%"},
		"loosely typed":      {" Slower > 0 % ", saveChange(t, 1.01, 1.02, nil), 3, "is slower"},
		"within it":          {"slower>3%", saveChange(t, 1.01, 1.02, nil), 0, ""},
		"perhaps past it":    {"slower>3%", saveChange(t, 1.01, 1.09, nil), 0, "not clearly slower>3%"},
		"only failures":      {"failed", saveChange(t, 1.5, 1.6, nil), 0, ""},
		"different rows":     {"slower>3%", saveChange(t, 1, 1, otherRows), 3, "has no result: different rows"},
		"lacking placement":  {"slower>3%", saveChange(t, 1, 1, lacking("local")), 0, ""},
		"named placement":    {"failed", saveChange(t, 1, 1, lacking("remote")), 3, "head (remote) has no result"},
		"no contender":       {"slower>3%", saveChange(t, 2, 2, floor), 1, "nothing to judge"},
		"unquoted":           {"slower", savedResults, 2, "in quotes"},
		"no unit":            {"slower>0.03", savedResults, 2, "percentage"},
		"no number":          {"slower>NaN%", savedResults, 2, "percentage"},
	} {
		got := testbed.Run(t, "report", test.path, "--fail-if", test.condition)
		printed := got.Stdout != "" || got.Status == 2
		if got.Status != test.status || !printed || !strings.Contains(got.Stderr, test.stderr) || test.stderr == "" && got.Stderr != "" {
			t.Errorf("%s: got %+v, want status %d and %q", name, got, test.status, test.stderr)
		}
	}
}

func TestFailIfSavesTheResultsFirst(t *testing.T) {
	dir := t.TempDir()
	got := testbed.Run(t, "compare", "-r", "2", "-i", "--fail-if", "slower>3%", "--label", "commit=1a2b", "--label", "db=postgres://u:hunter2@h",
		"--placement", "default", "-o", dir, "true", "false")
	if got.Status != 3 || !strings.HasPrefix(got.Stdout, "false has no result.") {
		t.Errorf("got %+v", got)
	}
	if run := savedRun(t, dir); run.Labels["commit"] != "1a2b" || strings.Contains(run.Labels["db"]+run.Command, "hunter2") {
		t.Errorf("saved %q with the labels %v", run.Command, run.Labels)
	}
	got = testbed.Run(t, "compare", "-r", "2", "--fail-if", "failed", "--placement", "default,node:63", "-o", dir, "true")
	if got.Status != 3 || !strings.Contains(got.Stderr, "true (node:63) has no result") {
		t.Errorf("got %+v", got)
	}

	for args, want := range map[string]string{
		"--label commit=": "a name and a value", "--label a=1 --label a=2": "already has", "-r 1 --fail-if slower>1%": "more --rounds",
	} {
		if got := testbed.Run(t, strings.Fields("compare true "+args)...); got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestHistoryIsInOrderOfTimeAndJudgesTheLatest(t *testing.T) {
	on := func(day int, commit, kernel string) func(*results.Run) {
		return func(run *results.Run) {
			run.Started = time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC)
			run.Labels, run.Host.Kernel = map[string]string{"commit": commit}, kernel
		}
	}
	broken, mended := saveChange(t, 1.2, 1.3, on(1, "aaa", "6.1")), saveChange(t, 0.99, 1.01, on(2, "bbb", "6.12"))
	out := testbed.Run(t, "report", "--history", "--fail-if", "slower>3%", mended, broken).Succeeded(t).Stdout
	if !regexp.MustCompile(`\ncommit=aaa .*\+25.0%\*.*\nThe host changed: kernel from 6.1 to 6.12\ncommit=bbb `).MatchString(out) {
		t.Error(out)
	}
	if got := testbed.Run(t, "report", "--fail-if", "slower>3%", mended, broken); got.Status != 3 {
		t.Errorf("without --history, every run is judged; got %+v", got)
	}
}

func TestTheAnswerFitsAScreen(t *testing.T) {
	for args, limit := range map[string]int{"compare -r 3 true :": 15, "lab numa --quick --rows 20000 --profile=false": 45} {
		run, result := runExperiment(t, strings.Fields(args)...)
		lines := 0
		for line := range strings.Lines(result.Stdout + result.Stderr) {
			// A busy host adds warnings, and progress if it is slow enough.
			if !strings.HasPrefix(line, "warning:") && !strings.Contains(line, ": round ") {
				lines++
			}
		}
		if run.Host.Nodes == 1 && lines > limit || strings.Count(result.Stdout+result.Stderr, "PMU") > 1 {
			t.Errorf("%s printed %d lines:\n%s%s", args, lines, result.Stdout, result.Stderr)
		}
		if verbose := testbed.Run(t, "report", "--verbose", run.Dir).Succeeded(t).Stdout; !strings.Contains(verbose, "paired by round") {
			t.Errorf("no footnotes in:\n%s", verbose)
		}
	}
}

func TestErrorsShowNoPassword(t *testing.T) {
	for _, args := range [][]string{{"stat", "--", "PGPASSWORD=hunter2", "psql"}, {"report", "postgres://me:hunter2@db/x"}} {
		if got := testbed.Run(t, args...); got.Status == 0 || strings.Contains(got.Stderr, "hunter2") {
			t.Errorf("%q: got %+v", args, got)
		}
	}
}
