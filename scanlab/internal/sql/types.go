package sql

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// builtinTypes has the types of pg_catalog that a column can have, by their names in pg_type.
// It leaves out aclitem, whose layout changed in PostgreSQL 16.
var builtinTypes = func() map[string]Type {
	types := map[string]Type{}
	add := func(length, align int, kind Kind, names string) {
		for name := range strings.FieldsSeq(names) {
			types[name] = Type{name, length, align, kind}
		}
	}
	add(2, 2, Integer, "int2")
	add(4, 4, Integer, "int4")
	add(8, 8, Integer, "int8")
	add(Varlena, 4, Text, "text varchar")
	add(Varlena, 4, PaddedText, "bpchar")
	add(1, 1, Opaque, "bool char")
	add(4, 4, Opaque, `cid date float4 oid xid regclass regcollation regconfig regdictionary
		regnamespace regoper regoperator regproc regprocedure regrole regtype`)
	add(6, 2, Opaque, "tid")
	add(6, 4, Opaque, "macaddr")
	add(8, 4, Opaque, "macaddr8")
	add(8, 8, Opaque, "float8 money pg_lsn time timestamp timestamptz xid8")
	add(12, 8, Opaque, "timetz")
	add(16, 1, Opaque, "uuid")
	add(16, 8, Opaque, "interval point")
	add(24, 8, Opaque, "circle line")
	add(32, 8, Opaque, "box lseg")
	add(64, 1, Opaque, "name")
	add(Varlena, 4, Opaque, `bit varbit bytea cidr inet json jsonb jsonpath numeric xml refcursor
		tsquery tsvector gtsvector int2vector oidvector daterange datemultirange int4range
		int4multirange numrange nummultirange pg_node_tree pg_dependencies pg_mcv_list
		pg_ndistinct pg_brin_bloom_summary pg_brin_minmax_multi_summary`)
	add(Varlena, 8, Opaque, `path polygon pg_snapshot txid_snapshot int8range int8multirange
		tsrange tsmultirange tstzrange tstzmultirange`)
	return types
}()

// typeKeywords are the grammar's own names for types, longer phrases first.
var typeKeywords = []struct {
	name    string
	phrases []string
}{
	{"int2", []string{"smallint"}},
	{"int4", []string{"integer", "int"}},
	{"int8", []string{"bigint"}},
	{"bool", []string{"boolean"}},
	{"float4", []string{"real"}},
	{"float8", []string{"double precision", "float"}},
	{"numeric", []string{"decimal", "dec"}},
	{"varbit", []string{"bit varying"}},
	{"varchar", []string{"character varying", "char varying", "nchar varying",
		"national character varying", "national char varying"}},
	{"bpchar", []string{"character", "char", "nchar", "national character", "national char"}},
}

var serialTypes = map[string]string{
	"smallserial": "int2", "serial2": "int2",
	"serial": "int4", "serial4": "int4",
	"bigserial": "int8", "serial8": "int8",
}

var errUnknownType = errors.New("is not a built-in type of one fixed layout")

// typeName reads the name of a type, and returns pg_type's name for it.
func (p *parser) typeName() (string, error) {
	// A float has a precision in bits, and up to 24 fit in four bytes.
	if p.at("float (") && len(p.tokens) > 2 {
		if bits, err := strconv.Atoi(p.tokens[2].value); err == nil && bits <= 24 {
			p.next()
			return "float4", nil
		}
	}
	for _, keyword := range typeKeywords {
		if p.accept(keyword.phrases...) {
			return keyword.name, nil
		}
	}
	parts, err := p.qualifiedName("a type")
	return strings.TrimPrefix(strings.Join(parts, "."), "pg_catalog."), err
}

// columnType reads a type with its modifiers and array bounds.
func (p *parser) columnType() (Type, error) {
	name, err := p.typeName()
	if err != nil {
		return Type{}, err
	}
	array := false
	for {
		switch {
		case p.at("(", "["):
			array = array || p.at("[")
			if err := p.skip(); err != nil {
				return Type{}, err
			}
		case p.accept("array"):
			array = true
		case (name == "time" || name == "timestamp") && p.accept("with time zone"):
			name += "tz"
		case (name == "time" || name == "timestamp") && p.accept("without time zone"):
		case name == "interval" && p.accept("year", "month", "day", "hour", "minute", "second", "to"):
		default:
			return lookupType(name, array)
		}
	}
}

func lookupType(name string, array bool) (Type, error) {
	element, underscored := strings.CutPrefix(name, "_") // pg_type's way to name an array
	t, ok := builtinTypes[element]
	if !ok {
		return Type{}, fmt.Errorf("%q %w", name, errUnknownType)
	}
	if array || underscored {
		return Type{element + "[]", Varlena, max(t.Align, 4), Opaque}, nil
	}
	return t, nil
}
