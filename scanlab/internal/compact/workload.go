package compact

import (
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab/internal/engine"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A Recipe cleans up the accounts table, after a tenth of it was deleted.
type Recipe struct {
	Accounts workload.Table
	// Defragment closes the gaps in pruned pages. Without it, the work is the pruning.
	Defragment bool
	Arms       []Arm
}

// An Arm may prefetch the tuples, and may prune them by rising address.
type Arm struct{ Prefetch, Upward bool }

// Plan rebuilds the table before each pass.
func (recipe Recipe) Plan() (workload.Plan, error) {
	accounts, err := recipe.Accounts.Open()
	if err != nil {
		return workload.Plan{}, err
	}
	query, err := sql.ParseQuery(accounts.Columns, "select count(*), sum(aid), sum(bid) from accounts where filler = ''")
	return workload.Plan{
		Note: accounts.Summary + " until a tenth of them is deleted.", Rows: accounts.Rows, Bytes: accounts.Bytes(),
		Build: func(memory []byte) (workload.Workload, error) {
			c := &compaction{
				Recipe: recipe, accounts: accounts, query: query, memory: memory[:accounts.Bytes()],
				slicing: workload.NewSlicing(accounts.Pages, workload.SlicePages),
			}
			return workload.Workload{Slices: c.slicing.Slices, Restore: c.restore, Start: c.start}, nil
		},
	}, err
}

// A compaction is a table that the arms change, and a query whose answer they must not change.
type compaction struct {
	Recipe
	accounts *workload.Source
	memory   []byte
	slicing  workload.Slicing
	query    sql.Query
	want     string
}

// restore checks what the last pass left, and then builds the table again.
func (c *compaction) restore() (err error) {
	if err := c.check(); err != nil {
		return err
	}
	if _, err := c.accounts.Fill(c.memory); err != nil {
		return err
	}
	Delete(c.memory)
	if c.want == "" {
		c.want, err = c.answer()
	}
	if c.Defragment {
		Prune(c.memory, true, true)
	}
	return err
}

func (c *compaction) answer() (string, error) {
	scan, err := engine.NewScan(c.query, engine.Options{Variant: "tuned"})
	if err != nil {
		return "", err
	}
	scan.Run(engine.NewTable(c.memory), 0, c.accounts.Pages)
	answer, err := scan.Answer()
	return answer.String(), err
}

func (c *compaction) check() error {
	if c.want == "" {
		return nil
	}
	got, err := c.answer()
	if err == nil && got != c.want {
		err = fmt.Errorf("the compacted pages answer %s, where before they answered %s", got, c.want)
	}
	return err
}

func (c *compaction) start(i int) (workload.Job, error) {
	arm := c.Arms[i]
	var tuples int64
	return workload.Job{
		Run: func(slice int) error {
			first, end := c.slicing.Range(slice)
			if pages := c.memory[first*heap.PageSize : end*heap.PageSize]; c.Defragment {
				tuples += Defragment(pages, arm.Prefetch)
			} else {
				tuples += Prune(pages, arm.Upward, arm.Prefetch)
			}
			return nil
		},
		Finish: func() (workload.Outcome, error) { return workload.Outcome{Tuples: tuples}, c.check() },
	}, nil
}
