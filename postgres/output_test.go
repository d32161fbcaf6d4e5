package postgres

import "testing"

func TestRowsAreComparedAsAMultiset(t *testing.T) {
	type row = [][]byte
	of := func(rows ...row) (o answer) {
		for _, r := range rows {
			o.Row(r)
		}
		return o
	}
	a, b := row{[]byte("a"), []byte("b")}, row{[]byte("ab"), {}}
	if got := of(a, a, b).difference(of(b, a, a), "base"); got != "" {
		t.Errorf("order made a difference: %q", got)
	}
	for name, pair := range map[string][2]answer{
		"count":          {of(a), of(a, a)},
		"repeats":        {of(a, a), of(b, b)},
		"column borders": {of(a), of(b)},
		"changed rows":   {{changed: 1}, {changed: 2}},
		"null and empty": {of(row{nil}), of(row{{}})},
	} {
		if pair[0].difference(pair[1], "base") == "" {
			t.Errorf("%s made no difference", name)
		}
	}
}

func TestPlansOfTwoVersionsDifferOnlyByTheirNodes(t *testing.T) {
	plan := func(major int, filter, scan string) *output {
		return &output{major: major, plan: []string{"Sort", "  ->  " + scan, "        Filter: " + filter}}
	}
	base := plan(15, "a > $0", "Seq Scan on t")
	for other, differs := range map[*output]bool{
		plan(18, "a > (InitPlan 1).col1", "Seq Scan on t"): false,
		plan(18, "a > $0", "Index Scan on t"):              true,
		plan(15, "b > $0", "Seq Scan on t"):                true,
	} {
		if got := other.planDifference(base, "new", "old"); (got != "") != differs {
			t.Errorf("%+v: got %q", other, got)
		}
	}
}
