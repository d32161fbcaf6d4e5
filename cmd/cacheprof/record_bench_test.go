package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

// A costedWork readies a process, and returns a function that makes it do a fixed amount of work.
type costedWork func() (pid int, work func())

// BenchmarkRecordCost compares record and top with perf record and perf report, at the same rate.
// Each iteration is a round of the work alone and under each profiler, and figures are medians.
func BenchmarkRecordCost(b *testing.B) {
	b.Run("C", func(b *testing.B) {
		program := pathsProgram(b, testbed.Native)
		compareWithPerf(b, func() (int, func()) {
			target := startWaiter(b, program, "await", "0", "loop", "3000000000")
			return target.Process.Pid, func() {
				target.stdin.Close()
				_ = target.Wait() // it cannot fail
			}
		})
	})
	b.Run("PostgreSQL", func(b *testing.B) {
		server := testbed.Postgres(b, testbed.DebianPostgres(b))
		testbed.Capture(b, server.Client("pgbench", "--initialize")).Succeeded(b)
		compareWithPerf(b, func() (int, func()) {
			return server.PID, func() { testbed.Capture(b, server.Client("pgbench", "-nS", "-c2", "-t15000")).Succeeded(b) }
		})
	})
}

func compareWithPerf(b *testing.B, prepare costedWork) {
	cacheprof, output := testbed.Cacheprof(b, testbed.Native), filepath.Join(b.TempDir(), "profile")
	profilers := map[string]struct{ record, report []string }{
		"cacheprof": {[]string{cacheprof, "record"}, []string{cacheprof, "top", output}},
		"perf":      {[]string{"perf", "record", "--call-graph", "dwarf", "--no-buildid-cache"}, []string{"perf", "report", "--stdio", "-i", output}},
	}

	figures := map[string][]float64{}
	for b.Loop() {
		_, work := prepare()
		alone := timed(work)
		for name, p := range profilers { // in random order
			note := func(unit string, value float64) { figures[name+"-"+unit] = append(figures[name+"-"+unit], value) }
			pid, work := prepare()
			var working time.Duration
			var usage *syscall.Rusage
			whole := timed(func() {
				args := slices.Concat(p.record[1:], []string{"-e", "cpu-clock", "-F", "1000", "-o", output, "-p", strconv.Itoa(pid)})
				profiler := startWithChannel(b, exec.Command(p.record[0], append(args, "--control", "fd:3,4")...))
				working = timed(work)
				_, _ = profiler.commands.WriteString("stop\n") // it may have ended with its target
				profiler.wait()
				usage = profiler.ProcessState.SysUsage().(*syscall.Rusage)
				testbed.Capture(b, exec.Command(p.report[0], p.report[1:]...)).Succeeded(b)
			})
			file, err := os.Stat(output)
			if err != nil {
				b.Fatal(err)
			}
			note("slowdown", working.Seconds()/alone.Seconds())
			note("added-s", (whole - working).Seconds())
			note("KiB", float64(file.Size())/1024)
			note("peak-MiB", float64(usage.Maxrss)/1024)
			note("cpu-s", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
			os.Remove(output)
		}
		figures["alone-s"] = append(figures["alone-s"], alone.Seconds())
	}

	b.ReportMetric(0, "ns/op")
	for _, unit := range slices.Sorted(maps.Keys(figures)) {
		values := slices.Sorted(slices.Values(figures[unit]))
		b.ReportMetric(values[len(values)/2], unit)
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
