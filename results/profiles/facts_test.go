package profiles

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
)

func TestFactsSurviveWritingAndMerging(t *testing.T) {
	p := small()
	p.Comments = []string{"cycles: pmu, mean period 3"}
	const oddName = `cpu/event=0xc0,name="a b"/u`
	SetFacts(p, "cycles", Facts{Period: 1})
	SetFacts(p, oddName, Facts{Period: 1 << 60})
	SetFacts(p, "cycles", Facts{Period: 500})

	var rounds Rounds
	for range 2 {
		if err := rounds.Add(p); err != nil {
			t.Fatal(err)
		}
	}
	read, err := parse(bytes.NewReader(encode(t, rounds.Profile().Write)))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]Facts{"cycles": {Period: 500}, oddName: {Period: 1 << 60}}
	if got := FactsOf(read); !reflect.DeepEqual(got, want) || len(read.Comments) != 3 {
		t.Errorf("got %v from %q, want %v", got, read.Comments, want)
	}
	var text strings.Builder
	if err := Top(&text, read, TopOptions{}); err != nil || strings.Contains(text.String(), "500") {
		t.Errorf("the facts are shown as a comment (%v):\n%s", err, &text)
	}
}

// The first release recorded these profiles, and printed the figures of top.txt from them.
// Which figures it marks as doubtful depends on the periods.
func TestStoredProfilesGiveTheSameFigures(t *testing.T) {
	const folder = "testdata/first-release/"
	read := func(name string) *profile.Profile {
		p, err := Read(folder + name)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	before, after := read("before.pb.gz"), read("after.pb.gz")
	if facts := FactsOf(after); facts["cpu-clock"].Period != after.Period || facts["page-faults:u"].Period == 0 {
		t.Errorf("the facts are %v", facts)
	}
	want, err := os.ReadFile(folder + "top.txt")
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := Top(&got, after, TopOptions{Base: before, Limit: 6}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Error(diff)
	}
}
