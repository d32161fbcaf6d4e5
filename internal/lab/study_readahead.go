package lab

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/readahead"
)

var readaheadStudy = study{
	Study: results.Study{
		ID:    "readahead",
		Title: "Streaming reads under a sequential scan, from disk, page cache and buffer pool",
		Published: "Thomas Munro on pgsql-hackers, \"Streaming read-ready sequential scan code\", April 2024: " +
			"PostgreSQL on an i9-9900 with NVMe, 560,000 rows. With 2 MB of kernel readahead, cold took 1,775 ms by block and 1,700 ms with all changes.",
		Metrics: []string{readCalls},
	},
	trials: readaheadTrials,
	claims: []claim{
		{"cold-no-change", "From disk, a stream is neither faster nor slower.", allOf(
			doesNotFall(againstBlock("stream", "cold")), doesNotRise(againstBlock("stream", "cold")))},
		{"stream-gains-warm", "From the page cache, a stream's fewer system calls gain 19%.", falls(againstBlock("stream", "warm"))},
		{"stream-loses-hot", "From the pool, a stream's bookkeeping costs 5.5%.", rises(againstBlock("stream", "hot"))},
		{"fast-path-recovers", "A fast path at distance 1 wins that back.", allOf(
			falls(change(results.Time, row("stream+fast", "hot"), row("stream", "hot"))), doesNotRise(againstBlock("stream+fast", "hot")))},
		{"memory-prefetch-gains-hot", "From the pool, prefetching the next page's header gains 14%.", allOf(
			falls(change(results.Time, row("stream+prefetch", "hot"), row("stream", "hot"))),
			falls(change(results.Time, row("stream+fast+prefetch", "hot"), row("stream+fast", "hot"))))},
	},
}

const readCalls = "read-calls"

func againstBlock(reader, state string) effect {
	return change(results.Time, row(reader, state), row("block", state))
}

// readers holds the published milliseconds, in the order of cacheStates.
var readers = []struct {
	name      string
	reader    readahead.Reader
	published [3]float64
}{
	{"block", readahead.Block, [...]float64{2479, 886, 200}},
	{"stream", readahead.Stream, [...]float64{2498, 716, 211}},
	{"stream+fast", readahead.StreamFast, [...]float64{2493, 711, 200}},
	{"stream+prefetch", readahead.StreamPrefetch, [...]float64{2499, 716, 182}},
	{"stream+fast+prefetch", readahead.StreamFastPrefetch, [...]float64{2505, 710, 170}},
}

// A cacheState says how to cut up the scans that find their pages in one place.
type cacheState struct {
	readahead.State
	// slicePages takes about a millisecond, but from disk it must exceed the kernel's own readahead.
	slicePages int
	// scans is how many make up a pass. One would be too short to time from the pool.
	scans int
}

const hotScans = 10

var cacheStates = []cacheState{{readahead.Cold, 1024, 1}, {readahead.Warm, 512, 1}, {readahead.Hot, 8192, hotScans}}

func readaheadTrials(in Input) ([]trial, error) {
	count := cmp.Or(in.Rows, int(in.dataBytes()/scanlab.PageSize))
	fileBytes := int64(count) * scanlab.PageSize
	var trials []trial
	for i, state := range cacheStates {
		t := trial{
			note: fmt.Sprintf("Table wide, frozen: %s rows in a file of %s. A round is one count(*), or %d when hot.",
				humanize.Comma(int64(count)), humanize.IBytes(uint64(fileBytes)), hotScans),
			bytes: readahead.Bytes(count), diskBytes: fileBytes, beyondCache: true,
			build: func(memory []byte) (workload, error) { return state.build(in, count, memory) },
		}
		if state.State == readahead.Cold {
			t.unavailable = func() error { return checkCold(in) }
		}
		for _, r := range readers {
			t.arms = append(t.arms, arm{
				Arm:       experiment.Arm{Name: r.name, Params: map[string]string{"cache": string(state.State)}},
				published: publishedTime(r.published[i] / 1000),
			})
		}
		trials = append(trials, t)
	}
	return trials, nil
}

func checkCold(in Input) error {
	file, err := in.scratchFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := readahead.CheckCold(file); err != nil {
		return fmt.Errorf("a file in %s cannot be made cold: %w; name a folder on a disk with --scratch", in.Scratch, err)
	}
	return nil
}

func (c cacheState) build(in Input, count int, memory []byte) (workload, error) {
	file, err := in.scratchFile()
	if err != nil {
		return workload{}, err
	}
	table, err := readahead.Build(file, count, memory)
	if err != nil {
		return workload{}, err
	}
	stretches := (count + c.slicePages - 1) / c.slicePages
	return workload{
		slices:  stretches * c.scans,
		restore: func() error { return table.Prepare(c.State) },
		start: func(arm int) (job, error) {
			return readaheadJob{c, table.NewScan(readers[arm].reader), count, stretches}, nil
		},
	}, nil
}

type readaheadJob struct {
	cacheState
	scan             *readahead.Scan
	pages, stretches int
}

func (j readaheadJob) run(slice int) error {
	first := slice % j.stretches * j.slicePages
	return j.scan.Run(first, min(first+j.slicePages, j.pages))
}

func (j readaheadJob) finish() (outcome, error) {
	got, want := j.scan.Totals(), int64(j.pages*j.scans)
	if got.Rows != want {
		return outcome{}, fmt.Errorf("count(*) gave %d, not %d", got.Rows, want)
	}
	if hot := j.State == readahead.Hot; hot && got.Misses > 0 || !hot && got.Hits > 0 {
		return outcome{}, fmt.Errorf("a %s scan had %d hits and %d misses in the pool", j.State, got.Hits, got.Misses)
	}
	return outcome{Tuples: got.Rows, Figures: map[string]experiment.Figure{readCalls: ownCount(got.Reads)}}, nil
}
