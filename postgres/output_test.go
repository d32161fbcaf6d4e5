package postgres

import "testing"

func TestRowsAreComparedAsAMultiset(t *testing.T) {
	type row = [][]byte
	of := func(rows ...row) (o output) {
		for _, r := range rows {
			o.addRow(r)
		}
		return o
	}
	a, b := row{[]byte("a"), []byte("b")}, row{[]byte("ab"), {}}
	if got := of(a, a, b).differences(of(b, a, a), "x", "y"); got != nil {
		t.Errorf("order made a difference: %q", got)
	}
	for name, pair := range map[string][2]output{
		"count":          {of(a), of(a, a)},
		"repeats":        {of(a, a), of(b, b)},
		"column borders": {of(a), of(b)},
		"null and empty": {of(row{nil}), of(row{{}})},
	} {
		if len(pair[0].differences(pair[1], "x", "y")) != 1 {
			t.Errorf("%s made no difference", name)
		}
	}
}
