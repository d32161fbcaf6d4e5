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
