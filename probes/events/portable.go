package events

// To add a portable event, give it a row here, its encodings in recipes.go, and
// work that must cause it in selftest's expectations. The tests then ask for its row in the docs.

// The portable names that perf lacks, or that it gives different meanings on different CPUs.
const (
	llcLoads   = "LLC-loads"
	llcMisses  = "LLC-load-misses"
	localDRAM  = "local-dram-loads"
	remoteDRAM = "remote-dram-loads"
	prefetches = "sw-prefetches"
	swFills    = "sw-prefetch-fills"
	hwFills    = "hw-prefetch-fills"
	tlbMisses  = "dTLB-load-misses"
)

// portableEvent is a name that means the same on every CPU.
type portableEvent struct {
	name          string
	architected   bool   // the architecture defines it, so it needs no recipe
	fallback      string // the generic event to use, unchecked, on a CPU without a recipe
	partner       string // the other side of its ratio
	causedByTrial bool   // the work that tries an event (mem.CauseEvents) causes it on every CPU
	remote        bool   // a host with one node cannot cause it
}

var portable = []portableEvent{
	{name: "cycles", architected: true},
	{name: "instructions", architected: true},
	{name: llcLoads, fallback: "LLC-loads", causedByTrial: true},
	{name: llcMisses, fallback: "LLC-load-misses", partner: llcLoads, causedByTrial: true},
	{name: localDRAM, fallback: "node-loads"},
	{name: remoteDRAM, fallback: "node-load-misses", partner: localDRAM, remote: true},
	{name: tlbMisses, architected: true},
	{name: prefetches, causedByTrial: true},
	{name: swFills},
	{name: hwFills},
}

func portableNames() (names []string) {
	for _, p := range portable {
		names = append(names, p.name)
	}
	return names
}
