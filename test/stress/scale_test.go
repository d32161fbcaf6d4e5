//go:build stress

package stress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

// Ten times the input may take this many times the CPU and the memory. A quadratic step would
// take a hundred; the margin is for sorting, for caches that no longer hold the job, and for noise.
const mostTime, mostMemory = 25, 12

// wantLinear runs a command with SIZE replaced by a usual size, and then by ten times that.
func (s *site) wantLinear(name string, size int, arguments string) {
	s.Helper()
	at := func(size int) *run {
		return s.command("%s", strings.ReplaceAll(arguments, "SIZE", fmt.Sprint(size))).finish().succeeded()
	}
	usual, large := at(size), at(10*size)
	time, memory := large.cpu().Seconds()/usual.cpu().Seconds(), float64(large.peakMemory)/float64(usual.peakMemory)
	s.Logf("%s, from %d: CPU %.2f s to %.2f s (x%.1f), peak %s to %s (x%.1f)", name, size, usual.cpu().Seconds(), large.cpu().Seconds(), time,
		humanize.IBytes(usual.peakMemory), humanize.IBytes(large.peakMemory), memory)
	// A run may be over before its memory has been read.
	if time > mostTime || memory > mostMemory && large.peakMemory > 100<<20 {
		s.Errorf("%s grows faster than its input", name)
	}
}

func TestScale(t *testing.T) {
	t.Run("table", func(t *testing.T) {
		s := newSite(t)
		s.writeTable("100", 100<<20)
		s.writeTable("1000", 1000<<20)
		s.wantLinear("scan, MiB", 100, "scan SIZE "+scanArguments)
		s.wantLinear("lab, rows", 3_000_000, "lab numa --rows SIZE --rounds 3 --variant baseline,tuned -o out/SIZE")
	})
	t.Run("profile", func(t *testing.T) {
		s := newSite(t, randomProfile(t, "20000.pb.gz", 20_000), randomProfile(t, "200000.pb.gz", 200_000))
		s.wantLinear("top, stacks", 20_000, "top SIZE.pb.gz")
		s.wantLinear("top --base", 20_000, "top SIZE.pb.gz --base SIZE.pb.gz")
		s.wantLinear("flame, HTML", 20_000, "flame SIZE.pb.gz -o out/SIZE.html")
		s.wantLinear("flame, SVG", 20_000, "flame SIZE.pb.gz -o out/SIZE.svg")
	})
	t.Run("rounds", func(t *testing.T) {
		s := newSite(t, strain(t))
		s.wantLinear("compare, rounds", 300, "compare -S none -r SIZE -o out/SIZE true true")
		s.wantLinear("report", 300, "report out/SIZE --format html")
		s.wantLinear("compare --profile", 10, "compare --profile -r SIZE -o out/profiled './strain spin 10' './strain spin 10'")
		s.wantLinear("compare, settings", 100, "compare -S none -r 3 -P n 1 SIZE -o out/sweep 'true {n}' 'true {n} again'")
		s.wantLinear("lab", 10, "lab numa --rows 200000 --rounds SIZE -o out/lab")
		s.wantLinear("pg", 10, "pg --study collect --rows 2000 --runs 1 --rounds SIZE -o out/pg")
	})
}
