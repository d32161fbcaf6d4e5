package agent

import (
	"slices"

	"github.com/cacheprof/cacheprof/agent/internal/stacks"
	"github.com/cacheprof/cacheprof/bpf"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// A nodeFinder labels samples with the nodes of their CPU and their data, on the way to the table.
// The kernel is asked about pages in batches, so samples with an address wait for the next.
type nodeFinder struct {
	table       *stacks.Table
	ofCPU       map[int]int16
	memoryNodes []int16
	waiting     map[int][]placed // by PID
	added       int              // since the last batch
}

// A placed sample lacks only its memory's node.
type placed struct {
	sampler *sampler
	frames  []stacks.Frame
	labels  stacks.Labels
	tid     int
	weight  int64
	address uint64
	asked   bool
}

const batchSize = 256

func newNodeFinder(layout topology.Host, table *stacks.Table) *nodeFinder {
	n := &nodeFinder{table: table, ofCPU: map[int]int16{}, waiting: map[int][]placed{}}
	for _, node := range layout.Nodes {
		for _, cpu := range node.CPUs {
			n.ofCPU[cpu] = int16(node.ID)
		}
		if node.Memory > 0 {
			n.memoryNodes = append(n.memoryNodes, int16(node.ID))
		}
	}
	return n
}

// mustAsk reports whether there is more than one place for a page to be.
func (n *nodeFinder) mustAsk() bool { return len(n.memoryNodes) != 1 }

func (n *nodeFinder) add(s *sampler, sample *bpf.Sample, frames []stacks.Frame) {
	p := placed{sampler: s, frames: frames, labels: stacks.NoLabels, tid: sample.TID, weight: int64(sample.Weight), address: sample.Address}
	p.labels.PID, p.labels.Comm = sample.PID, sample.Comm
	if node, ok := n.ofCPU[sample.CPU]; ok {
		p.labels.CPUNode = node
	}

	switch {
	case sample.Address == 0 || sample.PID == 0 || !s.event.HasAddress():
		n.file(p)
	case !n.mustAsk():
		p.labels.MemNode = n.memoryNodes[0]
		n.file(p)
	default:
		p.frames = slices.Clone(frames)
		n.waiting[sample.PID] = append(n.waiting[sample.PID], p)
		if n.added++; n.added == batchSize {
			n.flush(false)
		}
	}
}

// flush files the waiting samples. A fault is sampled before its page exists, so a page that is
// not found gets a second chance, unless this is the last.
func (n *nodeFinder) flush(last bool) {
	n.added = 0
	batches := n.waiting
	n.waiting = map[int][]placed{}
	for pid, batch := range batches {
		addresses := make([]uint64, len(batch))
		for i, p := range batch {
			addresses[i] = p.address
		}
		nodes, err := mem.NodesOf(pid, addresses) // it fails if the process has gone
		for i, p := range batch {
			if err == nil && nodes[i] >= 0 {
				p.labels.MemNode = int16(nodes[i])
			} else if err == nil && !p.asked && !last {
				p.asked = true
				n.waiting[pid] = append(n.waiting[pid], p)
				continue
			}
			n.file(p)
		}
	}
}

func (n *nodeFinder) file(p placed) {
	p.sampler.add(n.table.Row(p.frames, p.labels), p.tid, p.weight)
}
