package e2e

import (
	"regexp"
	"runtime"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// TestWalkThrough follows docs/walkthrough.md, on less work.
func TestWalkThrough(t *testing.T) {
	needMemoryWait(t)
	if runtime.NumCPU() < 2 {
		testbed.Skip(t, "needs two CPUs")
	}
	build := func(flags ...string) string {
		flags = append(flags, "-g", "-pthread", "-DPASSES=1", "-DREQUESTS=30000000")
		return testbed.CC(t, testbed.Native, "../../docs/examples/orders.c", flags...)
	}
	program, padded := build(), recordTo(t, "--", build("-DPADDED"))

	// Threads contend only while both run. On a busy host one may be done before the other has had its CPU.
	var lines []topRow
	for try := 0; try < 8 && len(lines) == 0; try++ {
		lines = topJSON(t, recordTo(t, "--", program), "--by", "cache_line").Rows
	}
	if len(lines) != 1 || lines[0].Name != "stats+0x0" || len(lines[0].Accesses) != 2 {
		t.Fatalf("the contended lines are %+v", lines)
	}
	for i, want := range [][2]string{{"0-7", "stats[0].requests"}, {"8-15", "stats[1].requests"}} {
		got := lines[0].Accesses[i]
		if [2]string{got.Bytes, got.Field} != want || got.Access != "write" || got.Sharing != "false" {
			t.Errorf("got %+v, want a false sharing write of %s", got, want)
		}
	}
	if lines := topJSON(t, padded, "--by", "cache_line").Rows; len(lines) > 0 {
		t.Errorf("with padding, the contended lines are %+v", lines)
	}

	const size = 256 << 20
	data := topJSON(t, padded, "--by", "data").Rows[0]
	if spread := data.Figures["spread"].Value; data.Name != "orders" || spread < size/8 || spread > size {
		t.Errorf("the data that is waited for most is %+v", data)
	}
	text := testbed.Run(t, "annotate", padded, "add_prices").Succeeded(t).Stdout
	if !regexp.MustCompile(`(?m)%.*%.* orders\.c:\d+ +orders$`).MatchString(text) {
		t.Errorf("no instruction waits for orders:\n%s", text)
	}
}
