package lab

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/results"
)

const (
	storedRun    = "../../results/current"
	findingsPage = "../../docs/findings.md"
)

var store = flag.String("store", "", "store the `lab all` in this folder, an absolute path, and rewrite the findings page")

func TestFindingsPageIsThatOfTheStoredRun(t *testing.T) {
	if *store != "" {
		storeRun(t, readWholeRun(t, *store))
	}
	run := readWholeRun(t, storedRun)
	page := writeFindings(t, run)
	if *store != "" {
		if err := os.WriteFile(findingsPage, page, 0o644); err != nil {
			t.Fatal(err)
		}
		t.Log("for the README:\n" + Summary(run.Claims))
	}
	if old, err := os.ReadFile(findingsPage); err != nil || !bytes.Equal(old, page) {
		t.Errorf("%s is not the page of the stored run (%v); docs/lab.md says how to write it", findingsPage, err)
	}
}

func readWholeRun(t *testing.T, dir string) *results.Run {
	t.Helper()
	run, err := results.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	if run.Interrupted || len(run.Claims) == 0 || len(run.Studies) < 2 {
		t.Fatalf("%s is not a whole run of lab all", dir)
	}
	return run
}

// storeRun leaves out the profiles and the indentation, to keep the repository small.
func storeRun(t *testing.T, run *results.Run) {
	t.Helper()
	for i := range run.Rows {
		run.Rows[i].Profile = ""
	}
	var indented, compact bytes.Buffer
	err := run.Write(&indented)
	if err == nil {
		err = json.Compact(&compact, indented.Bytes())
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(storedRun, results.FileName), append(compact.Bytes(), '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func writeFindings(t *testing.T, run *results.Run) []byte {
	t.Helper()
	page, err := template.New("findings.md.tmpl").Funcs(template.FuncMap{
		"summary": Summary,
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"cell":    strings.NewReplacer("time of ", "", "; ", "<br>", "|", `\|`).Replace,
		"claims": func(study string) []results.Claim {
			return slices.DeleteFunc(slices.Clone(run.Claims), func(c results.Claim) bool { return c.Study != study })
		},
		"rounds": func(study string) (most int) {
			for _, row := range run.Rows {
				if row.Study == study {
					most = max(most, len(row.Metrics[results.Time].Samples))
				}
			}
			return most
		},
	}).ParseFiles("testdata/findings.md.tmpl")
	var text bytes.Buffer
	if err == nil {
		err = page.Execute(&text, run)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}
