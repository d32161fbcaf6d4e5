package reset

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

// A Recipe runs a query on pgbench's tables, over a region allocator.
type Recipe struct {
	Accounts int
	// Path, if set, is a server's file of the same accounts, to use in place of built pages.
	Path  string
	Query Query
	// Arms are names from variants.
	Arms []string
}

// A Query is work to do on pgbench's tables.
type Query int

const (
	// Join sums and averages the accounts' balances by branch, with a hash join
	// and a hash aggregate. It resets a region seven times a row, and hardly allocates.
	Join Query = iota
	// Select formats every account for a client. It resets once a row, and allocates five times.
	Select
)

// Clearings is the metric for the count of resets that cleared the free lists.
const Clearings = "clearings"

// Plan makes a pass one run of the query.
func (recipe Recipe) Plan() (workload.Plan, error) {
	return workload.Plan{
		Note: fmt.Sprintf("pgbench's tables with %s accounts. A round is one query: "+
			"join is sum(abalance) and avg(abalance) by branch, and select is select * from accounts.",
			humanize.Comma(int64(recipe.Accounts))),
		Rows: recipe.Accounts, Bytes: Bytes(recipe.Accounts),
		Build: func(memory []byte) (workload.Workload, error) { return newWorkload(recipe, memory) },
	}, nil
}

func newWorkload(recipe Recipe, memory []byte) (workload.Workload, error) {
	tables, err := Build(recipe.Accounts, memory)
	if err == nil && recipe.Path != "" {
		err = tables.LoadAccounts(recipe.Path)
	}
	if err != nil {
		return workload.Workload{}, err
	}
	slicing := workload.NewSlicing(tables.Pages(), workload.SlicePages)
	return workload.Workload{Slices: slicing.Slices, Repeatable: true, Start: func(arm int) (workload.Job, error) {
		variant, err := workload.Lookup(variants, recipe.Arms[arm])
		e := tables.Start(recipe.Query, variant)
		return workload.Job{
			Run: func(slice int) error {
				e.Run(slicing.Range(slice))
				return nil
			},
			Finish: func() (workload.Outcome, error) {
				calls, cleared := e.Resets()
				counts := map[string]int64{Clearings: cleared}
				return workload.Outcome{Tuples: int64(recipe.Accounts), Calls: calls, Counts: counts}, e.Check()
			},
		}, err
	}}, nil
}
