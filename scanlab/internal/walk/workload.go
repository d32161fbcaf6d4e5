package walk

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cacheprof/cacheprof/scanlab/workload"
)

// Plan hands memory out in a circle. There are too many walks for each to
// cover all of it, so a slice takes whichever stretch has rested longest.
func Plan(recipe workload.Walks) (workload.Plan, error) {
	build := func(memory []byte) (workload.Workload, error) {
		Fill(memory)
		next := 0
		return workload.Workload{Slices: 8, Start: func(arm int) (workload.Job, error) {
			w, err := New(recipe.Arms[arm])
			var tuples int64
			return workload.Job{
				Run: func(int) error {
					next = (next + 1) % (len(memory) / StretchBytes)
					tuples += int64(w.Tuples())
					return w.Run(memory[next*StretchBytes:])
				},
				Finish: func() (workload.Outcome, error) { return workload.Outcome{Tuples: tuples}, nil },
			}, err
		}}, nil
	}
	return workload.Plan{
		Note: fmt.Sprintf("Walks through %s of 8 KiB pages, each load waiting for the one before. "+
			"Strides are in bytes, and spreads in percent of the stride.", humanize.IBytes(uint64(recipe.Bytes))),
		Bytes: max(recipe.Bytes, StretchBytes), Build: build,
	}, nil
}
