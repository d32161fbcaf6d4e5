package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/probes/topology"
)

// A cpuSplit says where the server and pgbench run. They are the same if the host has only one CPU to give.
type cpuSplit struct{ server, client []int }

// splitCPUs finds CPUs for pgbench beside those that a placement gives the server. Those are all, if it names none.
func splitCPUs(placed []int) cpuSplit {
	host := topology.Read()
	var usable []int
	for _, node := range host.Nodes {
		usable = append(usable, host.UsableCPUs(node)...)
	}
	siblings := func(cpu int) []int {
		return host.Tree.List(fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
	}
	if len(placed) == 0 {
		placed = usable
	}
	return splitCores(groupByCore(usable, siblings), placed)
}

// groupByCore keeps hardware threads together, since they share a core's caches and its time.
// The threads of a host's only core stand alone, as that is all the room there is.
func groupByCore(cpus []int, siblings func(cpu int) []int) (cores [][]int) {
	for _, cpu := range cpus {
		others := siblings(cpu)
		if i := slices.IndexFunc(cores, func(core []int) bool { return slices.Contains(others, core[0]) }); i >= 0 {
			cores[i] = append(cores[i], cpu)
		} else {
			cores = append(cores, []int{cpu})
		}
	}
	if len(cores) == 1 {
		return slices.Collect(slices.Chunk(cpus, 1))
	}
	return cores
}

// splitCores gives pgbench every core that the server does not have, or failing that a third of the server's.
func splitCores(cores [][]int, placed []int) cpuSplit {
	isPlaced := func(cpu int) bool { return slices.Contains(placed, cpu) }
	free := slices.DeleteFunc(slices.Clone(cores), func(core []int) bool { return slices.ContainsFunc(core, isPlaced) })
	switch {
	case len(free) > 0:
		return cpuSplit{server: placed, client: slices.Concat(free...)}
	case len(cores) < 2:
		return cpuSplit{server: placed, client: placed}
	}
	third := (len(cores) + 2) / 3
	return cpuSplit{server: slices.Concat(cores[third:]...), client: slices.Concat(cores[:third]...)}
}

func (s cpuSplit) shared() bool { return slices.Equal(s.server, s.client) }

// describeSplits has a note for each different split, with its placements.
func describeSplits(splits map[numa.Placement]cpuSplit) (notes []string) {
	placements := map[string][]string{}
	for _, placement := range slices.Sorted(maps.Keys(splits)) {
		split := splits[placement]
		text := fmt.Sprintf("the server ran on %s and pgbench on %s", nameCPUs(split.server), nameCPUs(split.client))
		placements[text] = append(placements[text], string(placement))
	}
	for _, text := range slices.Sorted(maps.Keys(placements)) {
		notes = append(notes, fmt.Sprintf("Under %s placement, %s.", strings.Join(placements[text], ", "), text))
	}
	return notes
}

func nameCPUs(cpus []int) string {
	if len(cpus) == 1 {
		return fmt.Sprint("CPU ", cpus[0])
	}
	return "CPUs " + topology.FormatCPUs(slices.Sorted(slices.Values(cpus)))
}
