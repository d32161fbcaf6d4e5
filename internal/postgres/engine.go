package postgres

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/internal/lab"
)

// An engineScan is a query as the lab's engine can run it, on the file of one table.
type engineScan struct{ table, sql string }

// engineVariants are those that run beside the server.
var engineVariants = []string{"baseline", "tuned"}

func engineArm(variant string) string { return "lab " + variant }

// addEngine gives each query that the engine can run more arms, after the servers' own.
// They run in the same rounds, while the servers are down.
func (t *trial) addEngine(declared *experiment.Trial) error {
	first := t.arms[0]
	for _, q := range t.queries {
		if q.scan.table == "" {
			continue
		}
		table := first.build.data.tables[q.scan.table]
		engine, err := lab.HeapTrial(t.Plan, lab.Heap{
			Path: filepath.Join(first.cluster.Dir, table.file), Queries: []string{q.scan.sql},
			Description: lab.Description{Attributes: []byte(table.attributes)},
		}, engineVariants...)
		if err != nil {
			return fmt.Errorf("the lab's engine cannot run %s: %w", q.name, err)
		}
		for _, a := range engine.Arms {
			declared.Arms = append(declared.Arms, experiment.Arm{Name: engineArm(a.Name), Params: t.params(q)})
		}
		earlier := declared.Measure
		declared.Measure = func(ctx context.Context, round experiment.Round) ([]experiment.Sample, error) {
			samples, err := earlier(ctx, round)
			if err != nil {
				return nil, err
			}
			more, err := engine.Measure(ctx, round)
			for _, sample := range more {
				sample.Figures = nil // The servers have no timed loads to set beside them.
				samples = append(samples, sample)
			}
			return samples, err
		}
		t.withEngine = true
	}
	return nil
}
