package scanlab

import "github.com/cacheprof/cacheprof/scanlab/internal/engine"

// A Threshold is the time, in ticks of the CPU's timer, above which a load came from memory.
type Threshold uint64

// Calibrate times loads from the caches and from the table's memory, and returns
// a threshold between them, or an error that says why this CPU's timer can't
// tell them apart. Call it on the CPU that will scan. It leaves the table unchanged.
func (t *Table) Calibrate() (Threshold, error) {
	ticks, err := engine.Calibrate(t.pages)
	return Threshold(ticks), err
}

// Loads describes a scan's loads from its table. Prefetches are not loads.
type Loads struct {
	Made        int64 // exactly
	Timed, Slow int64 // a sample of about one in 300, and those of it above the threshold
	Stacks      []LoadStack
}

// A LoadStack is the part of the sample that one code path made.
type LoadStack struct {
	// PCs is the place of the load, then return addresses up to the engine's entry.
	PCs         []uint64
	Timed, Slow int64
}

// Loads returns the loads so far of a scan with Options.TimeLoads.
//
// Variants make different numbers of loads, so compare them by the estimated
// number of slow ones, Slow * Made / Timed, rather than by Slow / Timed.
func (s *Scan) Loads() Loads {
	made, stacks := s.engine.Loads()
	loads := Loads{Made: made}
	for _, stack := range stacks {
		loads.Timed += stack.Timed
		loads.Slow += stack.Slow
		loads.Stacks = append(loads.Stacks, LoadStack(stack))
	}
	return loads
}
