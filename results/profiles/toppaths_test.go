package profiles

import (
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestTopMatchesPathsAcrossBuilds(t *testing.T) {
	for baseBuild, listsAddresses := range map[string]bool{"same": true, "other": false} {
		p := testbed.Profile("cycles", testbed.Stacks{"main;middle;leaf": {710}, "main;sort": {900}, "main;sort;server+0x20": {500}})
		base := testbed.Profile("cycles", testbed.Stacks{"main;mid;leaf": {1000}, "main;sort": {900}, "main;sort;server+0x10": {500}})
		p.Mapping[0].BuildID, base.Mapping[0].BuildID = "same", baseBuild
		var page strings.Builder
		if err := Top(&page, p, TopOptions{Base: base}); err != nil {
			t.Fatal(err)
		}
		for phrase, want := range map[string]bool{
			"-290 -29% main > middle > leaf": true, "mid to middle": true, "main > mid >": false, "new server+0x20": listsAddresses,
		} {
			if strings.Contains(strings.Join(strings.Fields(page.String()), " "), phrase) != want {
				t.Errorf("against the %s build, want %q: %v, in\n%s", baseBuild, phrase, want, &page)
			}
		}
	}
}

// The profiles are of one query, which joins, sorts and groups, on conda-forge's builds of PostgreSQL 15 and 18.
// 18 starts a backend through two new callers, so that no stack of the one is a stack of the other.
func TestPostgres15Against18(t *testing.T) {
	before, err := Read("testdata/postgres/15.folded.gz")
	if err != nil {
		t.Fatal(err)
	}
	after, err := Read("testdata/postgres/18.folded.gz")
	if err != nil {
		t.Fatal(err)
	}
	pair := calltree.MatchProfiles(after, before)
	arm, base := pair.Arm[0].Events[0], pair.Base[0].Events[0]

	matched := 0.0
	for stack, value := range arm.Values {
		if base.Values[stack] > 0 {
			matched += value
		}
	}
	if share := matched / arm.Total(); share < 0.75 {
		t.Errorf("%.0f%% of the samples are on stacks that the base has too, want 75%%", 100*share)
	}
	for _, want := range []calltree.Frame{
		{Name: "BackendMain", New: true}, {Name: "heap_getattr", Gone: true}, {Name: "PostgresMain"},
		{Name: "ExecSeqScanWithQualProject", Was: "ExecScan"}, {Name: "heap_prepare_pagescan", Was: "heapgetpage"},
		{Name: "ExecJustHashInnerVar", New: true},
	} {
		got := pair.Table.Frames[slices.IndexFunc(pair.Table.Frames, func(f calltree.Frame) bool { return f.Name == want.Name })]
		if got.New != want.New || got.Gone != want.Gone || got.Was != want.Was {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	t.Logf("%.0f%% matched", 100*matched/arm.Total())
}
