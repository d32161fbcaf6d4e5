package postgres

import (
	"slices"
	"strings"
	"testing"
)

func TestBuildsDifferOnlyInWhatChangesCode(t *testing.T) {
	made := func(name, flags, configure string) *build {
		return &build{name: name, options: buildOptions{"gcc 14", significantOptions(flags), significantOptions(configure)}}
	}
	head := made("head", "-Wall -O2 -g -I/src/head -Wl,-rpath,'/opt/head/lib'", " '--prefix=/opt/head' '--with-icu' '--with-lz4'")
	for _, c := range []struct{ flags, configure, want string }{
		{"-Wall -Wpointer-arith -O2 -g -isystem /src -Wl,-rpath,'/opt/b/lib'", "'--with-lz4' '--prefix=/opt/b' '--with-icu'", ""},
		{"-O0 -g", "'--with-icu' '--with-lz4' 'CFLAGS=-O0 -g'", "flags (only b has -O0; only head has -O2)"},
		{"-g -O2", "'--with-icu' '--with-lz4'", "flags (their order)"},
		{"-O2 -g -Wl,-z,now", "'--with-icu' '--with-lz4'", "flags (only b has -Wl,-z,now)"},
		{"-O2 -g", "'--with-icu' '--with-lz4' '--with-blocksize=32'", "configure options (only b has --with-blocksize=32)"},
	} {
		if got := strings.Join(made("b", c.flags, c.configure).differencesFrom(head), "|"); got != c.want {
			t.Errorf("%s, %s: got %q, want %q", c.flags, c.configure, got, c.want)
		}
	}
}

func TestListingsKeepTheMeaningOfCommands(t *testing.T) {
	long := strings.Repeat("1000000 + ", 7)
	got := quote("", []string{
		"select 'a  b' -- why\r\n, 'c'\n'd';",
		"copy t from stdin;\n1\t  x\r\n\\.",
		`\set n ` + long + "1",
		"create role r password 'secret';",
		strings.Repeat("x", maxListingBytes), "select 1;",
	}).Lines
	want := []string{
		"select 'a  b' , 'c'", "  'd';",
		"copy t from stdin;", "1\t  x", `\.`,
		`\set n ` + long[:59] + ` \`, "  1000000 + 1",
		"create role r password '***';",
		"-- 2 more commands are too long to quote; attach the file.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
