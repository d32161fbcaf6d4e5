package e2e

import (
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestPgbenchNamesTheWaitEventThatChanged(t *testing.T) {
	testbed.NeedRoot(t)
	run := newPgBench(t, map[string]string{"nap.sql": "select pg_sleep(current_setting('my.delay')::float);"}).
		measure("--pgbench nap.sql --vary my.delay=0,0.02 --clients 2 --rounds 6 --profile" + shortPgbench)

	changes := run.Rows[1].Paths.Labels
	i := slices.IndexFunc(changes, func(c results.CodeChange) bool {
		return c.Event == "off-cpu" && c.Label == "wait_event" && c.Path[0] == "Timeout:PgSleep"
	})
	if i < 0 {
		t.Fatalf("no change in the sleep among %+v", changes)
	}
	// A busy host lengthens a sleep, but never to the 200 ms of a whole run, which would not be per transaction.
	if delta := changes[i].Delta; delta < 15e6 || delta > 100e6 {
		t.Errorf("a transaction's sleep grew by %.1f ms, want about 20", delta/1e6)
	}
}
