package stacks

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

// Profile names every frame and returns the table as a profile, with warnings of what it lacks.
// The mapping of the program, if it has samples, comes first, as pprof expects.
func (t *Table) Profile(ctx context.Context, program *spaces.Object) (*profile.Profile, []string) {
	p := &profile.Profile{SampleType: t.columns}
	locations := make([]*profile.Location, len(t.places.values)) // by frame
	locate := func(frame Frame) *profile.Location {
		if locations[frame] == nil {
			locations[frame] = &profile.Location{ID: uint64(len(p.Location) + 1)}
			p.Location = append(p.Location, locations[frame])
		}
		return locations[frame]
	}
	labelled := make([]profile.Sample, len(t.labels.values))
	for i, labels := range t.labels.values {
		labelled[i] = labels.sample()
	}

	for row, k := range t.rows.values {
		sample := labelled[k.labels]
		if sample.Value = t.valuesOf(row); !slices.ContainsFunc(sample.Value, func(v int64) bool { return v != 0 }) {
			continue
		}
		callers := t.callersOf(k)
		sample.Location = append(make([]*profile.Location, 0, 1+len(callers)), locate(k.leaf))
		for _, frame := range callers {
			sample.Location = append(sample.Location, locate(frame))
		}
		p.Sample = append(p.Sample, &sample)
	}

	warnings := t.name(ctx, p, locations, program)
	if t.overflowed {
		warnings = append(warnings, "there were too many distinct stacks, so later ones have only their leaf, under [truncated], and no process; "+
			"record for less time, or lower -F")
	}
	return p, warnings
}

func (t *Table) valuesOf(row int) []int64 {
	values := make([]int64, len(t.columns))
	for i, column := range t.values {
		if row < len(column) {
			values[i] = column[row]
		}
	}
	return values
}

func (l Labels) sample() profile.Sample {
	sample := profile.Sample{Label: map[string][]string{}}
	for name, node := range map[string]int16{"cpu_node": l.CPUNode, "mem_node": l.MemNode} {
		if node != NoNode {
			sample.Label[name] = []string{strconv.Itoa(int(node))}
		}
	}
	if comm := unix.ByteSliceToString(l.Comm[:]); comm != "" || l.PID != 0 {
		sample.Label["comm"] = []string{strings.ToValidUTF8(comm, "?")}
		sample.NumLabel = map[string][]int64{"pid": {int64(l.PID)}}
	}
	return sample
}
