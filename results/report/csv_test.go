package report

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

func csvRecords(t *testing.T, run *results.Run) [][]string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(printed(t, CSV, run))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestCSV(t *testing.T) {
	run, err := results.Read("../testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	run.Labels = map[string]string{"commit": "1a"}
	got := each(csvRecords(t, run), func(record []string) string { return strings.Join(record[2:], ",") })
	for _, want := range []string{
		"reorder,remote,table=large,time,kernel,s,0.41,0.4,0.43,2,,0.93,0.91,0.96,lower,1.01,0.99,1.03,unclear,0.95,,,projected,30.907,,commit=1a",
		"reorder,remote,table=large,major-faults,kernel,,0,0,0,2,,,,,,,,,,,,,,,,commit=1a",
		"reorder,remote,table=large,LLC-loads,unavailable,,,,,,,,,,,,,,,,,,,,the hypervisor exposes no PMU,commit=1a",
		"baseline,node:7,table=large,,unavailable,,,,,,,,,,,,,,,,,,,,this host has no node 7,commit=1a",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("no record %s in\n%s", want, strings.Join(got, "\n"))
		}
	}
}

func TestCSVHasNoFormulas(t *testing.T) {
	for _, formula := range []string{"=A1", " +A1", "-A1", "@A1", "\t=A1", "\r=A1"} {
		for _, field := range slices.Concat(csvRecords(t, everywhere(compareRun(), formula))...) {
			if strings.IndexAny(strings.TrimSpace(field), "=+-@") == 0 {
				t.Fatalf("a spreadsheet would run %q", field)
			}
		}
	}
}
