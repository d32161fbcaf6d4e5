package readahead

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A Recipe counts the rows of table wide in a file, through a buffer pool.
type Recipe struct {
	Wide    workload.Table
	Cache   experiment.Cache
	Scratch workload.Scratch
	// Arms are names from readers.
	Arms []string
}

// ReadCalls is the metric for the count of system calls.
const ReadCalls = "read-calls"

// hotScans is the number of scans in a pass from the pool.
const hotScans = 10

// passes says how a pass is divided, for each place where the pages can be.
var passes = map[experiment.Cache]struct {
	// slicePages take about a millisecond, but from disk they must exceed the kernel's own readahead.
	slicePages int
	// scans is how many make up a pass. One would be too short to time from the pool.
	scans int
}{experiment.Cold: {1024, 1}, experiment.Warm: {512, 1}, experiment.Hot: {8192, hotScans}}

// Plan puts every page into the recipe's cache before each pass.
func (recipe Recipe) Plan() (workload.Plan, error) {
	wide, err := recipe.Wide.Open()
	if err != nil {
		return workload.Plan{}, err
	}
	plan := workload.Plan{
		Note: fmt.Sprintf("Table wide, frozen: %s rows in a file of %s. A round is one count(*), or %d when hot.",
			humanize.Comma(int64(wide.Rows)), humanize.IBytes(uint64(wide.Bytes())), hotScans),
		Rows: wide.Rows, Bytes: Bytes(wide.Rows), DiskBytes: wide.Bytes(),
		Build: func(memory []byte) (workload.Workload, error) { return newWorkload(recipe, wide, memory) },
	}
	if recipe.Cache == experiment.Cold {
		plan.Unavailable = func() error {
			file, err := recipe.Scratch.File()
			if err != nil {
				return err
			}
			defer file.Close()
			if err := checkCold(file); err != nil {
				return fmt.Errorf("a file in %s cannot be made cold: %w; name a folder on a disk with --scratch",
					recipe.Scratch, err)
			}
			return nil
		}
	}
	return plan, nil
}

func newWorkload(recipe Recipe, wide *workload.Source, memory []byte) (workload.Workload, error) {
	file, err := recipe.Scratch.File()
	if err != nil {
		return workload.Workload{}, err
	}
	built, err := Build(file, wide, memory)
	pass := passes[recipe.Cache]
	slicing := workload.NewSlicing(wide.Pages, pass.slicePages)
	return workload.Workload{
		Slices:  slicing.Slices * pass.scans,
		Restore: func() error { return built.Prepare(recipe.Cache) },
		Start: func(arm int) (workload.Job, error) {
			scan, err := built.NewScan(recipe.Arms[arm])
			return workload.Job{
				Run: func(slice int) error { return scan.Run(slicing.Range(slice)) },
				Finish: func() (workload.Outcome, error) {
					return scan.Totals().check(recipe.Cache, int64(wide.Rows*pass.scans))
				},
			}, err
		},
	}, err
}

func (t Totals) check(cache experiment.Cache, rows int64) (workload.Outcome, error) {
	if t.Rows != rows {
		return workload.Outcome{}, fmt.Errorf("count(*) gave %d, not %d", t.Rows, rows)
	}
	if hot := cache == experiment.Hot; hot && t.Misses > 0 || !hot && t.Hits > 0 {
		return workload.Outcome{}, fmt.Errorf("a %s scan had %d hits and %d misses in the pool", cache, t.Hits, t.Misses)
	}
	return workload.Outcome{Tuples: t.Rows, Counts: map[string]int64{ReadCalls: t.Reads}}, nil
}
