package lab

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab/extsort"
)

var sortStudy = study{
	Study: results.Study{
		ID:    "sort",
		Title: "Prefetching tuples while an external sort writes its runs",
		Published: "Peter Geoghegan on pgsql-hackers, \"Memory prefetching while sequentially fetching from SortTuple array, tuplestore\", " +
			"late 2015: CREATE INDEX on POWER7 with 1 GB of memory, on 50, 100, 250 and 500 million tuples.",
		Metrics: []string{writeTime},
		Charts: []results.Chart{
			{Kind: results.Line, Title: "The whole sort", Relative: true, X: "size"},
			{Kind: results.Line, Title: "Writing the runs", Metric: writeTime, Relative: true, X: "size"},
		},
	},
	trials: sortTrials,
	claims: []claim{
		{"write-prefetch-gains", "Prefetching tuples as runs are written speeds the whole sort up, by 7.7% at the smallest size.",
			falls(change(results.Time, row("prefetch", "1x"), row("baseline", "1x")))},
		{"gain-shrinks-with-size", "The gain shrinks as the sort grows, to 4.0% at ten times the size.", rises(changeInChange(results.Time,
			row("prefetch", "10x"), row("baseline", "10x"), row("prefetch", "1x"), row("baseline", "1x")))},
	},
}

const writeTime = "write-time"

// sortSizes are in tenths of the largest, with the published seconds.
var sortSizes = []struct {
	tenths             int
	baseline, prefetch float64
}{{1, 82.1, 75.8}, {2, 188.5, 174.3}, {5, 535, 517}, {10, 1118, 1073}}

func sortTrials(in Input) ([]trial, error) {
	largest := cmp.Or(in.Rows, 12_000_000)
	if in.Quick {
		largest = cmp.Or(in.Rows, 1_000_000)
	}
	// As much memory as still makes the smallest sort spill, up to the published amount.
	memory := min(max(int64(largest)/10*4/5*extsort.MemoryPerTuple, 64<<10), 1<<30)

	var trials []trial
	var counts []string
	for _, size := range sortSizes {
		count := max(largest*size.tenths/10, 1)
		counts = append(counts, humanize.Comma(int64(count)))
		params := map[string]string{"size": fmt.Sprintf("%dx", size.tenths)}
		trials = append(trials, trial{
			arms: []arm{
				{Arm: experiment.Arm{Name: "baseline", Params: params}, published: publishedTime(size.baseline)},
				{Arm: experiment.Arm{Name: "prefetch", Params: params}, published: publishedTime(size.prefetch)},
			},
			bytes: memory, diskBytes: int64(count) * extsort.FilePerTuple, beyondCache: true,
			build: func(memory []byte) (workload, error) {
				clear(memory) // Takes the page faults now.
				s := &sorts{Input: in, count: count, memory: memory}
				if err := s.restart(); err != nil {
					return workload{}, err
				}
				return workload{slices: s.sort.Steps(), restore: s.restart, start: s.start, long: true}, nil
			},
		})
	}
	for i := range trials {
		trials[i].note = fmt.Sprintf("Sorts of %s index tuples, in %s of memory.", strings.Join(counts, ", "), humanize.IBytes(uint64(memory)))
	}
	return trials, nil
}

// sorts is a sort trial inside its worker. A pass is one sort, whose steps the arms take in turn.
type sorts struct {
	Input
	count     int
	memory    []byte
	file      *os.File
	sort      *extsort.Sort
	unchecked bool
}

func (s *sorts) restart() (err error) {
	if err := s.check(); err != nil {
		return err
	}
	s.file.Close()
	if s.file, err = s.scratchFile(); err == nil {
		s.sort, err = extsort.New(s.count, s.memory, s.file)
	}
	return err
}

func (s *sorts) check() error {
	if !s.unchecked {
		return nil
	}
	s.unchecked = false
	return s.sort.Check()
}

func (s *sorts) start(arm int) (job, error) { return &sortJob{sorts: s, prefetch: arm == 1}, nil }

type sortJob struct {
	*sorts
	prefetch bool
	writing  time.Duration
}

func (j *sortJob) run(int) error {
	j.unchecked = true
	start := time.Now()
	wroteRun, err := j.sort.Step(j.prefetch)
	if wroteRun {
		j.writing += time.Since(start)
	}
	return err
}

func (j *sortJob) finish() (outcome, error) {
	writing := experiment.Figure{Source: results.Kernel, Unit: results.Seconds, Value: j.writing.Seconds(), Note: "the part of the time that went on writing runs"}
	return outcome{Tuples: int64(j.count), Figures: map[string]experiment.Figure{writeTime: writing}}, j.check()
}
