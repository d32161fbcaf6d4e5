package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

// Emulated, initdb alone would outlast the rest of the test. So the guest's unpacks a cluster made here.
const pgGuestFiles = `rm build/bin/* build/lib; mkdir build/lib
	cp "$1/lib/plpgsql.so" "$1/lib/pg_prewarm.so" build/lib
	printf '#!/bin/sh\nfor last; do :; done; cp -R /tmp/made "$last"\n' >build/bin/initdb; chmod +x build/bin/initdb
	setpriv --reuid=nobody --regid=nogroup --clear-groups "$1/bin/initdb" -N --no-locale -E UTF8 -U postgres --wal-segsize=1 made
	rm -r made/base/1/* made/base/4/*; sed -i '/timezone/d' made/postgresql.conf
	tar -cf postgres.tar build; tar -rhf postgres.tar copy made`

func TestGuestPgPlacesSharedBuffers(t *testing.T) {
	b, prefix := newPgBench(t, nil), testbed.DebianPostgres(t)
	b.shell(copyOfDebian+pgGuestFiles, prefix)
	guest := testbed.Guest{Arch: testbed.Native, Files: []string{
		testbed.Cacheprof(t, testbed.Native), filepath.Join(prefix, "bin/postgres"), filepath.Join(b.dir, "postgres.tar"),
	}}
	result := guest.Run(t, `set -e
		mkdir -p /etc /dev/shm; chmod 1777 /dev/shm /out
		echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd
		tar -xf /bin/postgres.tar; cp /bin/postgres build/bin
		echo "create table t as select repeat('x', 1000) from generate_series(1, 12000)" >setup.sql
		echo "select count(*) from t" >q.sql; cat /proc/uptime >&2
		pg() { su nobody -c "TMPDIR=/tmp cacheprof pg --query q.sql --rounds 1 --runs 1 --cpu 0 $*"; }
		pg --build build --setup setup.sql --placement remote,interleave -o /out/placed; cat /proc/uptime >&2

		# These huge pages hold one server's shared buffers, and not two.
		echo "select 1" >q.sql; echo 50 >/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages
		pg --build a=build --build b=build --placement remote -o /out/huge; cat /proc/uptime >&2`).Succeeded(t)
	t.Log(result.Stderr)

	placed := savedRun(t, filepath.Join(result.Out, "placed"))
	for i, want := range []float64{1, 0.5} {
		pages := placed.Rows[i].PagesByNode
		if far := float64(pages[1]) / float64(pages[0]+pages[1]); pages[0]+pages[1] < 3000 || far < want-0.05 || far > want+0.05 {
			t.Errorf("%s: the shared buffers' pages by node are %v", placed.Rows[i].Placement, pages)
		}
	}
	huge := savedRun(t, filepath.Join(result.Out, "huge"))
	for _, row := range huge.Rows {
		wantMetric(t, row, "page-size", 2<<20)
	}
	if !slices.ContainsFunc(huge.Warnings, func(w string) bool { return strings.Contains(w, "took turns") }) {
		t.Errorf("no warning that the servers took turns among %q", huge.Warnings)
	}
}
