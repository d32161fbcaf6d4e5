package events

// To add a portable event, give it a row here, its encodings in recipes.go, and
// work that must cause it in selftest's claims. The tests then ask for its row in the docs.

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
	name    string
	sound   bool   // the architecture defines it, so it needs no recipe
	standIn string // the generic event to use, unchecked, on a CPU without a recipe
	partner string // the other side of its ratio
	certain bool   // the trial's work causes it on every CPU
	remote  bool   // a host with one node cannot cause it
}

var portable = []portableEvent{
	{name: "cycles", sound: true},
	{name: "instructions", sound: true},
	{name: llcLoads, standIn: "LLC-loads", certain: true},
	{name: llcMisses, standIn: "LLC-load-misses", partner: llcLoads, certain: true},
	{name: localDRAM, standIn: "node-loads"},
	{name: remoteDRAM, standIn: "node-load-misses", partner: localDRAM, remote: true},
	{name: tlbMisses, sound: true},
	{name: prefetches, certain: true},
	{name: swFills},
	{name: hwFills},
}

func portableNames() (names []string) {
	for _, p := range portable {
		names = append(names, p.name)
	}
	return names
}
