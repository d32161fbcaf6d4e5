package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// Emulated, initdb alone would outlast the rest of the test. So the guest's unpacks a cluster made here.
const pgGuestFiles = `rm build/bin/* build/lib; mkdir build/lib
	cp "$1/lib/plpgsql.so" "$1/lib/pg_prewarm.so" build/lib
	printf '#!/bin/sh\nfor last; do :; done; test "$last" = --help || cp -R /tmp/made "$last"\n' >build/bin/initdb; chmod +x build/bin/initdb
	setpriv --reuid=nobody --regid=nogroup --clear-groups "$1/bin/initdb" -N --no-locale -E UTF8 -U postgres --wal-segsize=1 made
	rm -r made/base/1/* made/base/4/*; sed -i '/timezone/d' made/postgresql.conf
	tar -cf postgres.tar build; tar -rhf postgres.tar copy made`

func TestGuestPgPlacesSharedBuffers(t *testing.T) {
	b, prefix := newPgBench(t, nil), testbed.DebianPostgres(t)
	b.shell(copyOfDebian+pgGuestFiles, prefix)
	guest := testbed.Guest{Arch: testbed.Native, Files: []string{
		testbed.Cacheprof(t, testbed.Native), filepath.Join(prefix, "bin/postgres"), filepath.Join(b.dir, "postgres.tar"),
		filepath.Join(prefix, "bin/pgbench"),
	}}
	result := guest.Run(t, `set -e
		mkdir -p /etc /dev/shm; chmod 1777 /dev/shm /out
		echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd
		tar -xf /bin/postgres.tar; cp /bin/postgres build/bin
		echo "create table t as select repeat('x', 1000) from generate_series(1, 12000)" >setup.sql
		echo "select count(*) from t" >q.sql
		su nobody -c "TMPDIR=/tmp cacheprof pg --build build --setup setup.sql --query q.sql \
			--placement remote,interleave --cpu 0 --rounds 1 --runs 1 -o /out/run"
		su nobody -c "TMPDIR=/tmp cacheprof pg --build build --setup setup.sql --pgbench q.sql --clients 2 \
			--placement remote --rounds 1 --duration 1s -o /out/pgbench"
		su nobody -c "TMPDIR=/tmp cacheprof pg --build build --recovery setup.sql \
			--placement remote --cpu 0 --rounds 1 -o /out/recovery"`).Succeeded(t)

	run := savedRun(t, filepath.Join(result.Out, "run"))
	for i, want := range []float64{1, 0.5} {
		pages := run.Rows[i].PagesByNode
		if far := float64(pages[1]) / float64(pages[0]+pages[1]); pages[0]+pages[1] < 3000 || far < want-0.05 || far > want+0.05 {
			t.Errorf("%s: the shared buffers' pages by node are %v", run.Rows[i].Placement, pages)
		}
	}

	run = savedRun(t, filepath.Join(result.Out, "recovery"))
	if pages := run.Rows[0].PagesByNode; pages[1] < 3000 || pages[0] > 30 {
		t.Errorf("after a replay under remote placement, the shared buffers' pages by node are %v", pages)
	}

	run = savedRun(t, filepath.Join(result.Out, "pgbench"))
	if row := run.Rows[0]; row.Metrics["tps"].Value <= 0 || row.PagesByNode[1] < 3000 || row.PagesByNode[0] > 30 {
		t.Errorf("under pgbench and remote placement, got %+v", row)
	}
	if notes := run.Studies[0].Notes; !slices.Contains(notes, "Under remote placement, the server ran on CPU 0 and pgbench on CPU 1.") {
		t.Errorf("want each on a node of its own, got %q", notes)
	}
}
