package sql

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const attributes = `[
 {"attnum": 2, "attname": "........pg.dropped.2........", "atttype": null, "attlen": 8, "attalign": "d", "attisdropped": true},
 {"attnum": -1, "attname": "ctid", "atttype": "tid", "attlen": 6, "attalign": "s"},
 {"attnum": 1, "attname": "A", "atttype": "bigint", "attlen": 8, "attalign": "d", "attmissingval": [9223372036854775807]},
 {"attnum": 3, "attname": "c", "atttype": "character(3)", "attlen": -1, "attalign": "i", "attmissingval": ["é  "]},
 {"attnum": 4, "attname": "d", "atttype": "mood", "attlen": 4, "attalign": "i", "attmissingval": null}
]`

func TestParseAttributes(t *testing.T) {
	want := []Column{
		{Name: "A", Type: Type{"bigint", 8, 8, Integer}, Missing: &Value{Int: 1<<63 - 1}},
		{Type: Type{"", 8, 8, Opaque}},
		{Name: "c", Type: Type{"character(3)", Varlena, 4, PaddedText}, Missing: &Value{Text: "é  "}},
		{Name: "d", Type: Type{"mood", 4, 4, Opaque}},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(attributes)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{attributes, "\ufeff" + strings.ReplaceAll(attributes, "\n", "\r\n"), utf16} {
		got, err := ParseAttributes([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%.20q: %v\n%s", text, err, diff)
		}
	}
}

func TestParseAttributesRefuses(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(attributes, from, to, 1) }
	for text, want := range map[string]string{
		"":                                   "not JSON",
		" json_agg\n----\n" + attributes:     "-At",
		"null":                               "expected a JSON array",
		`{"attributes": []}`:                 "expected a JSON array",
		edit(`"attnum": 4`, `"attnum": 5`):   "attnum 5 stands where 4 should",
		edit(`"attlen": 4`, `"attlen": "4"`): "attlen can't be a JSON string",
		edit(`"attlen": 4`, `"attlen": -2`):  "attlen is -2",
		edit(`"attalign": "d"`, `"attalign": "x"`):     `attalign is "x"`,
		edit(`"bigint"`, `"integer"`):                  "not those of integer",
		edit(`"mood"`, `null`):                         "needs attname, and atttype",
		edit(`775807`, `775808`):                       "not a value of type bigint",
		edit(`["é  "]`, `[]`):                          "0 elements",
		edit(`"attname": "d"`, `"attname": "c"`):       "given twice",
		strings.Repeat(" ", MaxAttributesBytes) + "[]": "longer than",
		"[" + strings.Repeat(`{"attlen": 1, "attalign": "c", "attisdropped": true},`, 9999) + "{}]": "at most 1600",
	} {
		_, err := ParseAttributes([]byte(text))
		wantError(t, text, err, want)
	}
}

func FuzzParseAttributes(f *testing.F) {
	f.Add([]byte(attributes))
	f.Fuzz(func(t *testing.T, data []byte) {
		if columns, err := ParseAttributes(data); err == nil {
			checkLayout(t, columns)
		}
	})
}
