package reset

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/internal/table"
	"github.com/cacheprof/cacheprof/scanlab/workload"
)

// Plan makes a pass one run of the query.
func Plan(recipe workload.Resets) (workload.Plan, error) {
	return workload.Plan{
		Note: fmt.Sprintf("pgbench's tables with %s accounts. A round is one query: join is sum(abalance) and avg(abalance) by branch, "+
			"and select is select * from accounts.", humanize.Comma(int64(recipe.Accounts))),
		Rows: recipe.Accounts, Bytes: Bytes(recipe.Accounts),
		Build: func(memory []byte) (workload.Workload, error) { return newWorkload(recipe, memory) },
	}, nil
}

func newWorkload(recipe workload.Resets, memory []byte) (workload.Workload, error) {
	tables, err := Build(recipe.Accounts, memory)
	if err == nil && recipe.Path != "" {
		err = tables.LoadAccounts(recipe.Path)
	}
	if err != nil {
		return workload.Workload{}, err
	}
	cut := workload.NewCut(tables.Pages(), table.SlicePages)
	return workload.Workload{Slices: cut.Slices, Repeatable: true, Start: func(arm int) (workload.Job, error) {
		variant, err := workload.Lookup(variants, recipe.Arms[arm])
		e := tables.Start(recipe.Query, variant)
		return workload.Job{
			Run: func(slice int) error {
				e.Run(cut.Range(slice))
				return nil
			},
			Finish: func() (workload.Outcome, error) {
				calls, cleared := e.Resets()
				return workload.Outcome{Tuples: int64(recipe.Accounts), Calls: calls, Counts: map[string]int64{workload.Clearings: cleared}}, e.Check()
			},
		}, err
	}}, nil
}
