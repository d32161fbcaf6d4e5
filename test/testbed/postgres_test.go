package testbed

import (
	"os"
	"testing"
)

func TestPostgresWritesARelation(t *testing.T) {
	server := Postgres(t, DebianPostgres(t))
	server.SQL(t, "create table t as select 1")
	if info, err := os.Stat(server.RelationFile(t, "t")); err != nil || info.Size() != 8192 {
		t.Errorf("got %v, %v; want one page", info, err)
	}
}
