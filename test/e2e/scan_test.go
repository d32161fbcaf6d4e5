package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const (
	scanHeap    = "../../scanlab/testdata/large.heap"
	scanColumns = "a int8 not null, b bigint, c int8"
)

func writeScanInput(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readScanHeap(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile(scanHeap)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestScan(t *testing.T) {
	attributes := writeScanInput(t, "large.json", []byte(`[
		{"attname": "a", "atttype": "bigint", "attlen": 8, "attalign": "d"},
		{"attisdropped": true, "attlen": 8, "attalign": "d"},
		{"attname": "c", "atttype": "bigint", "attlen": 8, "attalign": "d"}]`))
	data := readScanHeap(t)
	data[8192-48+21] &^= 1 // the hint that the first tuple's insertion committed
	unhinted := writeScanInput(t, "unhinted", data)
	data[3*8192+24+4*4+3] = 0xff // the length of item 5 on page 3
	damaged := writeScanInput(t, "damaged", data)

	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}

	const count = "select count(*) from large"
	for _, c := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{scanHeap, "--columns", scanColumns, "SELECT count(*), sum(c) FROM large;"}, 0, "4000 | 590733\n", ""},
		{[]string{scanHeap, "--attributes", attributes, "--variant", "Reorder+Prefetch", "--json", "select count(*), sum(c) from large where c is null"},
			0, `{"answer":["1607",null],"pages":24,"tuples":4000,"undecided":0}` + "\n", ""},
		{[]string{writeScanInput(t, "empty", nil), "--columns", "a int", "select count(a), sum(a) from t"}, 0, "0 | NULL\n", ""},
		{[]string{unhinted, "--columns", scanColumns, count}, 1, "", "run VACUUM"},
		{[]string{damaged, "--columns", scanColumns, count}, 1, "", "page 3, item 5"},
		{[]string{scanHeap, "--columns", "a int, b int, c int", count}, 1, "", "page 0, item 1"},
		{[]string{fifo, "--columns", scanColumns, count}, 1, "", "not a regular file"},
		{[]string{"/dev/zero", "--columns", scanColumns, count}, 1, "", "not a regular file"},
		{[]string{scanHeap, "--attributes", fifo, count}, 1, "", "not JSON"},
		{[]string{"absent", "--columns", scanColumns, count}, 1, "", "absent: no such file"},
		{[]string{scanHeap, "--attributes", scanHeap, count}, 1, "", "not JSON"},
		{[]string{scanHeap, "--columns", scanColumns, "select avg(a) from large"}, 2, "", `"avg" is not supported`},
		{[]string{scanHeap, "--columns", "a mood", count}, 2, "", `"mood"`},
		{[]string{scanHeap, "--columns", scanColumns, "--variant", "stream", count}, 2, "", `no variant "stream" answers`},
		{[]string{scanHeap, count}, 2, "", "columns"},
		{[]string{scanHeap, "--columns", scanColumns}, 2, "", "a file and a query"},
	} {
		got := testbed.Run(t, append([]string{"scan"}, c.args...)...)
		if got.Status != c.status || got.Stdout != c.stdout || !strings.Contains(got.Stderr, c.stderr) || c.stderr == "" && got.Stderr != "" {
			t.Errorf("scan %q: got %+v, want status %d, %q and %q", c.args, got, c.status, c.stdout, c.stderr)
		}
	}
}

func TestScanReadsSegmentsInLittleMemory(t *testing.T) {
	testbed.Need(t, "time")
	// 120 MiB of tuples, then pages that were never used, then a second segment.
	path := writeScanInput(t, "16384", nil)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data := readScanHeap(t)
	for range 640 {
		if _, err := file.Write(data); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(file.Truncate(1<<30), os.WriteFile(path+".1", data, 0o600)); err != nil {
		t.Fatal(err)
	}

	// Through time(1), because the peak of a direct child starts at that of this test.
	cmd := exec.Command("time", "-f", "%M", testbed.Cacheprof(t, testbed.Native), "scan", path, "--columns", scanColumns, "--json", "select sum(c) from large")
	want := `{"answer":["378659853"],"pages":131096,"tuples":2564000,"undecided":0}` + "\n"
	got := testbed.Capture(t, cmd).Succeeded(t)
	if got.Stdout != want {
		t.Errorf("got %s, want %s", got.Stdout, want)
	}
	if kib, err := strconv.Atoi(strings.TrimSpace(got.Stderr)); err != nil || kib > 100<<10 {
		t.Errorf("used %s KiB", got.Stderr)
	}
}
