package report

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/results"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func printed(t testing.TB, format Format, runs ...*results.Run) string {
	t.Helper()
	return printedWith(t, Options{}, format, runs...)
}

var inFull, asHistory = Options{Verbose: true}, Options{History: true}

func printedWith(t testing.TB, o Options, format Format, runs ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := o.Write(&out, format, runs...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	vm, sockets := labRun(false), labRun(true)
	vm.Name, sockets.Name = "vm", "sockets"
	for name, got := range map[string]string{
		"vm.txt":      printed(t, Text, vm),
		"vm.md":       printed(t, Markdown, vm),
		"sockets.txt": printed(t, Text, sockets),
		"email.txt":   printed(t, Email, sockets),
		"both.txt":    printed(t, Text, vm, sockets),
		"compare.txt": printed(t, Text, compareRun()),
		"sweep.txt":   printed(t, Text, sweepRun()),
		"verbose.txt": printedWith(t, inFull, Text, vm),
		"queries.txt": printed(t, Text, queriesRun()),
		"pgbench.txt": printed(t, Text, pgbenchRun()),
		"history.txt": printedWith(t, asHistory, Text, historyRuns()...),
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

// hostile is markup, a formula or a control sequence in one format or another.
const hostile = "=1+1 <img src=x onerror=alert(1)></script></svg> \x1b[2J\u202e\n| *a* [b](c) \\"

// everywhere replaces each name in run with one that starts with text.
func everywhere(run *results.Run, text string) *results.Run {
	run.Command, run.Host.CPU, run.Host.Settings, run.Warnings = text, text, map[string]string{text: text}, []string{text}
	run.Labels = map[string]string{text: text}
	for i := range run.Studies {
		s := &run.Studies[i]
		s.Title, s.Published, s.Notes, s.Findings, s.Metrics = text, text, []string{text}, []string{text}, []string{text}
		s.Arms = map[string]results.Arm{text + run.Rows[1].Arm: {Description: text, Role: results.Role(text)}}
		s.Tables = []results.Table{{Title: text, Header: []string{text, text, text}, Rows: [][]string{{text, text, text}}}}
	}
	for i := range run.Rows {
		row := &run.Rows[i]
		row.Arm, row.Placement = text+row.Arm, text+row.Placement
		if row.Error != "" {
			row.Error = text
			continue
		}
		row.Metrics[text] = results.Measured(results.Source(text), text, []float64{1, 2})
		row.Metrics["gone"] = results.Unavailable(text)
	}
	run.Claims = append(run.Claims, results.Claim{ID: text, Verdict: results.Verdict(text), Evidence: text})
	return run
}

func TestTextFitsItsWidth(t *testing.T) {
	for _, name := range []string{"", "表", hostile, strings.Repeat("x", 300), strings.Repeat("数据 库", 40)} {
		runs := []*results.Run{labRun(false), labRun(true), compareRun(), sweepRun(), statRun(), pgbenchRun()}
		for _, run := range runs {
			if name != "" {
				everywhere(run, name)
			}
		}
		for format, width := range map[Format]int{Text: 100, Email: 72} {
			all := printed(t, format, runs[:3]...) + printedWith(t, asHistory, format, runs[:3]...)
			for _, run := range runs {
				all += printed(t, format, run) + printedWith(t, inFull, format, run)
			}
			for line := range strings.Lines(all) {
				if line = strings.TrimSuffix(line, "\n"); text.StringWidth(line) > width || strings.HasSuffix(line, " ") {
					t.Fatalf("%s has the line %q after\n%s", format, line, all[max(0, strings.Index(all, line)-400):strings.Index(all, line)])
				}
			}
		}
	}
}

func TestNamesStayText(t *testing.T) {
	for _, run := range []*results.Run{compareRun(), statRun(), sweepRun()} {
		everywhere(run, hostile)
		for _, format := range Formats() {
			// JSON is for programs, which want a name as it is.
			if out := printed(t, format, run, run) + printedWith(t, asHistory, format, run) + printed(t, format, run); format != JSON && strings.ContainsAny(out, "\x1b\u202e") {
				t.Errorf("%s has a control character", format)
			}
		}
		if markup := regexp.MustCompile(`[^\\](<|\]\(|\*a\*)`).FindString(printed(t, Markdown, run)); markup != "" {
			t.Errorf("Markdown has the markup %q", markup)
		}
	}
}

func TestProjectionsLookDifferentInEveryFormat(t *testing.T) {
	marks := map[Format]string{
		Text: "~449.3 ms", Email: "~449.3 ms", Markdown: `_\~449.3 ms_`, HTML: `class="projected">~449.3 ms`,
		CSV: "time,projected,", JSON: `"source": "projected"`, Benchstat: " projected-sec/op",
	}
	for _, format := range Formats() {
		mark := marks[format]
		if mark == "" {
			t.Fatalf("say how %s marks a projected figure", format)
		}
		if !strings.Contains(printed(t, format, labRun(false)), mark) {
			t.Errorf("%s lacks %q", format, mark)
		}
		if strings.Contains(printed(t, format, labRun(true)), mark) {
			t.Errorf("%s has %q for a measured run", format, mark)
		}
	}
}

func TestPublishedFiguresStayBesideWideOnes(t *testing.T) {
	run := labRun(false)
	run.Rows[1].Metrics[results.SlowLoadRatio] = results.Measured(results.TimedLoads, results.Share, []float64{0.000084})
	run.Rows[1].Metrics[results.SlowLoads] = results.Measured(results.TimedLoads, "", []float64{16560})
	if out := printedWith(t, inFull, Text, run); !regexp.MustCompile(`prefetch .* 0.0084% +0.00092 +32.034 s`).MatchString(out) {
		t.Error(out)
	}
}

func TestAFailedRowShowsNoFigures(t *testing.T) {
	run := labRun(true)
	run.Find("numa", "baseline", "remote", run.Rows[0].Params).Error = "pages on the wrong node"
	run.Judge()
	out := printed(t, Text, run)
	if strings.Contains(out, "449.3 ms") || !strings.Contains(out, "no result  baseline, remote: pages on the wrong node") {
		t.Error(out)
	}
}

func TestAMetricThatOneRowLacksIsNotCalledUnavailableInAll(t *testing.T) {
	run := labRun(false)
	run.Rows[1].Metrics[results.SlowLoads] = results.Unavailable("too short")
	if out := printedWith(t, inFull, Text, run); !strings.Contains(out, "Unavailable under local in part (slow-loads): too short") {
		t.Error(out)
	}
}

func TestSideBySideSaysWhyARowFailed(t *testing.T) {
	for _, format := range []Format{Text, Email, Markdown, HTML} {
		if out := printed(t, format, labRun(true), compareRun()); !strings.Contains(out, "run 2: 3 rows under node:7: this host has no node 7") {
			t.Errorf("%s:\n%s", format, out)
		}
	}
}

func TestColumnsLeaveOutTheSettingThatAllArmsShare(t *testing.T) {
	run := pgbenchRun()
	for i := range run.Rows {
		run.Rows[i].Arm = "enable_indexscan=" + []string{"on", "off"}[i%2]
	}
	out := oneLine(printed(t, Text, run))
	if !strings.Contains(out, "By the value of enable_indexscan:") || strings.Count(out, "clients on off change") != 1 {
		t.Error(out)
	}
}

func TestPostsSayHowToRepeatTheRun(t *testing.T) {
	run := queriesRun()
	run.Labels = map[string]string{"commit": "1a2b3c"}
	for _, want := range []string{run.Command, run.Host.CPU, "Linux 6.1.0", "gcc 12", "commit=1a2b3c", "paired by round"} {
		for format, has := range map[Format]bool{Text: false, Email: true, Markdown: true, HTML: true} {
			if out := printed(t, format, run); strings.Contains(oneLine(out), want) != has {
				t.Errorf("%s: want %q: %v, in\n%s", format, want, has, out)
			}
		}
	}
}

func TestAMissingPMUIsSaidOnce(t *testing.T) {
	run := labRun(false)
	for _, row := range labRun(false).Rows {
		row.Study = "another"
		run.Rows = append(run.Rows, row)
	}
	for _, out := range []string{printed(t, Text, run), printed(t, Email, run), printedWith(t, inFull, Text, run)} {
		if strings.Count(out, "PMU") != 1 {
			t.Error(out)
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestEveryFormatIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/formats.md")
	check(t, err)
	for _, format := range Formats() {
		if !strings.Contains(string(manual), "| `"+string(format)+"` |") {
			t.Errorf("docs/formats.md has no row for %s", format)
		}
	}
}

func TestALongSweepIsAGrid(t *testing.T) {
	run := sweepRun()
	run.Studies[0].Charts = []results.Chart{{Kind: results.Line, X: "stride"}}
	if out := printedWith(t, inFull, Text, run); strings.Contains(out, "\nlocal, distance=0, stride=") || !strings.Contains(out, `stride \ arm`) {
		t.Error(out)
	}
}

func TestSweepsStayGridsSideBySide(t *testing.T) {
	out := printed(t, Text, sweepRun(), sweepRun())
	if strings.Contains(out, "\nlocal, distance=0, stride=") || !strings.Contains(out, "run 2: Stride and distance") || !strings.Contains(out, "Backward walks") {
		t.Error(out)
	}
}

func FuzzWrite(f *testing.F) {
	data, err := os.ReadFile("../testdata/format1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Add([]byte(`{"format":1}`))
	f.Add([]byte(`{"format":1,"studies":[{"charts":[{"kind":"line"},{"kind":"heatmap"},{"kind":"intervals"}],"tables":[{"rows":[[]]}]}],
		"rows":[{"arm":"a","paths":{},"metrics":{"time":{"source":"pmu","value":-1e308,"low":1,"high":0,"samples":[1,2]}}}]}`))
	path := filepath.Join(f.TempDir(), results.FileName)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
		if run, err := results.Read(path); err == nil {
			for _, format := range Formats() {
				printed(t, format, run)
			}
			printed(t, Text, run, statRun())
			printedWith(t, inFull, Text, run)
			printedWith(t, asHistory, HTML, run, statRun(), run)
		}
	})
}

func TestThePageKeepsTheLinesOfAWarningsPlans(t *testing.T) {
	run := queriesRun()
	run.Warnings = []string{"different plans.\n  Sort\n    Limit", "a busy host"}
	if out := printed(t, HTML, run); !strings.Contains(out, "  Sort\n    Limit") || !strings.Contains(out, "a busy host") {
		t.Error(out)
	}
}

func TestLongListingsFollowTheTable(t *testing.T) {
	run := queriesRun()
	run.Studies[0].Listings = []results.Listing{
		{Title: "Short", Lines: []string{"x"}}, {Title: "Long", Lines: slices.Repeat([]string{"y"}, 60)},
	}
	for _, format := range []Format{Email, HTML} {
		out := printed(t, format, run)
		if table := strings.LastIndex(out, "q22"); strings.Index(out, "Short:") > table || strings.Index(out, "Long:") < table {
			t.Errorf("%s: the table is not between the listings:\n%s", format, out)
		}
	}
}
