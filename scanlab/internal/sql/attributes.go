package sql

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UseAttributes is the advice for a table that its definition doesn't describe well enough.
const UseAttributes = "give the table's pg_attribute rows with `cacheprof scan --attributes` (its --help shows how)"

// MaxAttributesBytes is many times what MaxColumns whole pg_attribute rows take.
const MaxAttributesBytes = 8 << 20

// firstUserOID is the lowest that an object gets if initdb did not make it.
const firstUserOID = 16384

// attribute is a row of pg_attribute, with what docs/scan.md's query adds to it.
type attribute struct {
	Number    *int              `json:"attnum"`
	Name      string            `json:"attname"`
	Type      string            `json:"atttype"`
	Length    int               `json:"attlen"`
	Align     string            `json:"attalign"`
	Dropped   bool              `json:"attisdropped"`
	Generated string            `json:"attgenerated"`
	Missing   []json.RawMessage `json:"attmissingval"`
	Collation json.Number       `json:"attcollation"`

	Deterministic *bool  `json:"collisdeterministic"`
	Encoding      string `json:"encoding"`
	HasChildren   bool   `json:"haschildren"`
}

// ParseAttributes reads a JSON array of a table's pg_attribute rows.
func ParseAttributes(data []byte) ([]Column, error) {
	rows, err := decodeAttributes(data)
	if err != nil {
		return nil, err
	}
	// Rows that have their numbers may come in any order, and with the system columns.
	if !slices.ContainsFunc(rows, func(a attribute) bool { return a.Number == nil }) {
		rows = slices.DeleteFunc(rows, func(a attribute) bool { return *a.Number < 0 })
		slices.SortFunc(rows, func(a, b attribute) int { return cmp.Compare(*a.Number, *b.Number) })
	}
	columns := make([]Column, len(rows))
	for i, row := range rows {
		if row.Number != nil && *row.Number != i+1 {
			return nil, fmt.Errorf("attnum %d stands where %d should; list every column, dropped ones too",
				*row.Number, i+1)
		}
		if columns[i], err = row.column(); err != nil {
			return nil, fmt.Errorf("attribute %d (%q): %w", i+1, row.Name, err)
		}
	}
	return columns, checkColumns(columns)
}

func decodeAttributes(data []byte) ([]attribute, error) {
	if len(data) > MaxAttributesBytes {
		return nil, fmt.Errorf("longer than %d MiB, so not the attributes of one table", MaxAttributesBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// A fixed array bounds the memory: Unmarshal drops what doesn't fit, and checkColumns
	// refuses a full one.
	var rows [2 * MaxColumns]*attribute
	err = json.Unmarshal(data, &rows)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isMismatch && mismatch.Field != "":
		return nil, fmt.Errorf("%s can't be a JSON %s", mismatch.Field, mismatch.Value)
	case isMismatch || string(bytes.TrimSpace(data)) == "null":
		return nil, errors.New("expected a JSON array with an object for each pg_attribute row")
	case err != nil:
		return nil, fmt.Errorf("not JSON (psql needs -At to print it bare): %w", err)
	}
	var attributes []attribute
	for _, row := range rows {
		if row != nil {
			attributes = append(attributes, *row)
		}
	}
	return attributes, nil
}

func (a attribute) column() (Column, error) {
	align := map[string]int{"c": 1, "s": 2, "i": 4, "d": 8}[a.Align]
	if align == 0 {
		return Column{}, fmt.Errorf(`attalign is %q, not "c", "s", "i" or "d"`, a.Align)
	}
	if a.Length != Varlena && (a.Length < 1 || a.Length > 8192) {
		return Column{}, fmt.Errorf("attlen is %d, not -1 or a length that fits a page", a.Length)
	}
	column := Column{Type: Type{Name: a.Type, Length: a.Length, Align: align}}
	if a.Dropped {
		return column, nil
	}
	if a.Name == "" || a.Type == "" {
		return Column{}, errors.New("a column that is not dropped needs attname, and atttype as format_type prints it")
	}
	column.Name = a.Name
	column.Virtual = a.Generated == "v"
	column.Encoding = a.Encoding
	column.HasChildren = a.HasChildren
	if a.Deterministic != nil {
		column.MaybeNondeterministic = !*a.Deterministic
	} else if oid, err := a.Collation.Int64(); err == nil {
		column.MaybeNondeterministic = oid >= firstUserOID
	}

	known := parseType(a.Type)
	isArray := strings.HasSuffix(a.Type, "[]")
	column.MaybeComposite = known == Type{} && !isArray && a.Length == Varlena && align == 8
	if known.Kind != Opaque {
		if known.Length != a.Length || known.Align != align {
			return Column{}, fmt.Errorf("attlen %d and attalign %q are not those of %s", a.Length, a.Align, a.Type)
		}
		column.Kind = known.Kind
	}
	var err error
	column.Missing, err = a.missingValue(column.Type)
	return column, err
}

// parseType returns the zero Type, which is opaque, for any that it doesn't know.
func parseType(name string) Type {
	p, err := newParser(name)
	if err != nil {
		return Type{}
	}
	t, err := p.columnType()
	if err != nil || !p.finished() {
		return Type{}
	}
	return t
}

func (a attribute) missingValue(t Type) (*Value, error) {
	if a.Missing == nil {
		return nil, nil
	}
	if len(a.Missing) != 1 {
		return nil, fmt.Errorf("attmissingval has %d elements, not one", len(a.Missing))
	}
	raw := string(a.Missing[0])
	if raw == "null" && t.Kind != Opaque { // Otherwise it is JSON's own null, which is a value.
		return nil, nil
	}
	var value Value
	if json.Unmarshal(a.Missing[0], &value.Text) != nil {
		value.Text = raw
	}
	if t.Kind == Integer {
		n, err := strconv.ParseInt(value.Text, 10, 8*t.Length)
		if err != nil {
			return nil, fmt.Errorf("attmissingval %.40s is not a value of type %s", raw, t.Name)
		}
		value = Value{Int: n}
	}
	return &value, nil
}
