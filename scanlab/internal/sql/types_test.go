package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestBuiltinTypesMatchTheServers(t *testing.T) {
	for _, prefix := range []string{testbed.DebianPostgres(t), testbed.CondaPostgres(t)} {
		rows := testbed.Postgres(t, prefix).SQL(t, `
			select spelling, t.typlen, strpos('cs.i...d', t.typalign::text)
			from pg_type base join pg_type t on t.oid in (base.oid, base.typarray),
				unnest(array[quote_ident(t.typname), format_type(t.oid, null)]) spelling
			where base.typnamespace = 'pg_catalog'::regnamespace and base.typtype in ('b', 'r', 'm')
				and base.typname !~ '^_' and base.typname <> 'aclitem'`)
		if n := strings.Count(rows, "\n"); n < 2*len(builtinTypes) {
			t.Fatalf("%s lists only %d types", prefix, n)
		}
		for row := range strings.SplitSeq(rows, "\n") {
			name, _, _ := strings.Cut(row, "|")
			got := parseType(name)
			if fmt.Sprintf("%s|%d|%d", name, got.Length, got.Align) != row {
				t.Errorf("%s has %s, we have %+v", prefix, row, got)
			}
		}
	}
}
