//go:build stress

package stress

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/cacheprof/cacheprof/test/testbed"
)

var (
	minutes   = flag.Int("minutes", 10, "the length of the long recording")
	reconnect = flag.Bool("reconnect", false, "give each minute of the long recording new backends")
)

func processStat(t testing.TB, pid int) procfs.ProcStat {
	t.Helper()
	process, err := procfs.NewProc(pid)
	must(t, err)
	stat, err := process.Stat()
	must(t, err)
	return stat
}

// childrenSeconds is the CPU time of the children that a process has reaped.
func childrenSeconds(t testing.TB, pid int) float64 {
	const ticksPerSecond = 100
	stat := processStat(t, pid)
	return float64(stat.CUTime+stat.CSTime) / ticksPerSecond
}

func TestLongRecording(t *testing.T) {
	s := newSite(t)
	server := testbed.Postgres(t, testbed.DebianPostgres(t))
	testbed.Capture(t, server.Client("pgbench", "--initialize", "--scale=10")).Succeeded(t)
	before := childrenSeconds(t, server.PID)
	r := s.attach("-o out/p.pb.gz -p %d", server.PID)

	load := make(chan error, 1)
	go func() {
		runs, seconds := 1, 60**minutes
		if *reconnect {
			runs, seconds = *minutes, 60
		}
		var errs []error
		for range runs {
			errs = append(errs, server.Client("pgbench", "--client=4", fmt.Sprint("--time=", seconds)).Run())
		}
		load <- errors.Join(errs...)
	}()

	var resident []uint64
	var descriptors []int
	for range *minutes {
		time.Sleep(time.Minute)
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.Process.Pid))
		must(t, err)
		resident, descriptors = append(resident, memory(r.Process.Pid).VmRSS), append(descriptors, len(open))
		t.Logf("minute %d: %s, %d descriptors", len(resident), humanize.IBytes(resident[len(resident)-1]), len(open))
	}
	must(t, <-load)
	time.Sleep(time.Second) // The last backends end after their client.
	backends := childrenSeconds(t, server.PID) - before
	must(t, r.Process.Signal(os.Interrupt))
	r.await(patience).succeeded()

	path := s.path("out/p.pb.gz")
	info, err := os.Stat(path)
	must(t, err)
	accounted := sum(t, path, "cpu-clock", "") / 1e9 / backends
	t.Logf("%s, %.1f s of its own CPU, a file of %s; %.1f%% of the backends' %.0f s\n%s",
		r.figures(), r.cpu().Seconds(), humanize.IBytes(uint64(info.Size())), 100*accounted, backends, &r.stderr)
	if accounted < 0.9 || accounted > 1.25 {
		t.Error("the profile does not add up to the kernel's total")
	}
	s.wantShare("out/p.pb.gz", "PostgresMain", 0.85)
	if float64(slices.Max(resident)) > 1.2*float64(resident[0]) || slices.Max(descriptors) > descriptors[0]+8 {
		t.Error("memory or descriptors grew after the first minute")
	}
}
