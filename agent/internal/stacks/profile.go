package stacks

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
	"github.com/cacheprof/cacheprof/agent/internal/symbols"
)

// Profile names every frame and returns the table as a profile, with a warning for each file that
// could not be read. The mapping of the program, if it has samples, comes first, as pprof expects.
func (t *Table) Profile(program *spaces.Object) (*profile.Profile, []string) {
	b := builder{Profile: &profile.Profile{SampleType: t.columns}, functions: map[profile.Function]*profile.Function{}}

	locations := make([]*profile.Location, len(t.places.values))
	labels := make([]profile.Sample, len(t.labels.values))
	for i, l := range t.labels.values {
		labels[i] = l.sample()
	}
	for _, row := range t.rows {
		if !slices.ContainsFunc(row.values, func(v int64) bool { return v != 0 }) {
			continue
		}
		row.Add(len(t.columns)-1, 0)
		sample := &profile.Sample{
			Location: make([]*profile.Location, len(row.stack())),
			Value:    row.values,
			Label:    labels[row.labels].Label,
			NumLabel: labels[row.labels].NumLabel,
		}
		for i, frame := range row.stack() {
			if locations[frame] == nil {
				locations[frame] = &profile.Location{ID: uint64(len(b.Location) + 1), Address: t.places.values[frame].offset}
				b.Location = append(b.Location, locations[frame])
			}
			sample.Location[i] = locations[frame]
		}
		b.Sample = append(b.Sample, sample)
	}

	objects := []*spaces.Object{program}
	byObject := map[*spaces.Object][]*profile.Location{}
	for frame, location := range locations {
		switch object := t.places.values[frame].object; {
		case location == nil:
		case frame < len(markerNames):
			b.addLine(location, symbols.Frame{Name: markerNames[frame]})
		default:
			if byObject[object] == nil && object != program {
				objects = append(objects, object)
			}
			byObject[object] = append(byObject[object], location)
		}
	}

	// Reading the kernel's symbols takes as long as reading those of a large program.
	kernel := make(chan kernelNames, 1)
	go func(locations []*profile.Location) { kernel <- readKernelNames(locations) }(byObject[nil])
	for _, object := range objects {
		if object != nil && byObject[object] != nil {
			b.nameObject(t.firstMapping[object], byObject[object])
		}
	}
	if byObject[nil] != nil {
		b.nameKernel(<-kernel, byObject[nil])
	}
	return b.Profile, b.warnings
}

func (l Labels) sample() profile.Sample {
	if l == NoLabels {
		return profile.Sample{}
	}
	labels := map[string][]string{"comm": {strings.ToValidUTF8(unix.ByteSliceToString(l.Comm[:]), "?")}}
	for name, node := range map[string]int16{"cpu_node": l.CPUNode, "mem_node": l.MemNode} {
		if node != NoNode {
			labels[name] = []string{strconv.Itoa(int(node))}
		}
	}
	return profile.Sample{Label: labels, NumLabel: map[string][]int64{"pid": {int64(l.PID)}}}
}

type builder struct {
	*profile.Profile
	functions map[profile.Function]*profile.Function
	warnings  []string
}

// nameObject is given locations whose addresses are still offsets in the file.
func (b *builder) nameObject(first spaces.Mapping, locations []*profile.Location) {
	object := first.Object
	frames := func(uint64) []symbols.Frame {
		return []symbols.Frame{{Name: "[" + strings.Trim(path.Base(object.Path), "[]") + "]"}}
	}
	mapping := b.addMapping(profile.Mapping{File: object.Path, Start: first.Start, Limit: first.End, Offset: first.Offset})
	if object.Err != nil {
		b.warnings = append(b.warnings, fmt.Sprintf("no names for %s: %v", object.Path, object.Err))
	} else if object.ELF != nil {
		frames, mapping.BuildID = symbols.New(object.ELF).Frames, object.ELF.BuildID
	}

	for _, location := range locations {
		for _, frame := range frames(location.Address) {
			b.addLine(location, frame)
		}
		location.Mapping = mapping
		if object.ELF == nil {
			location.Address = first.Offset
		}
		// A file may have more code than its first mapping showed.
		location.Address += first.Start - first.Offset
		mapping.Start, mapping.Limit = min(mapping.Start, location.Address), max(mapping.Limit, location.Address+1)
	}
	mapping.Offset = first.Offset - (first.Start - mapping.Start)
}

type kernelNames struct {
	byAddress map[uint64]string
	err       error
}

func readKernelNames(locations []*profile.Location) (names kernelNames) {
	var addresses []uint64
	for _, location := range locations {
		addresses = append(addresses, location.Address)
	}
	if addresses != nil {
		names.byAddress, names.err = symbols.Kernel(addresses)
	}
	return names
}

func (b *builder) nameKernel(names kernelNames, locations []*profile.Location) {
	if names.err != nil {
		b.warnings = append(b.warnings, fmt.Sprintf("no names for the kernel: %v", names.err))
	}
	mapping := b.addMapping(profile.Mapping{File: "[kernel.kallsyms]", BuildID: symbols.KernelBuildID(), Start: math.MaxUint64})
	for _, location := range locations {
		name := names.byAddress[location.Address]
		if name == "" {
			name = "[kernel]"
		}
		b.addLine(location, symbols.Frame{Name: name, SystemName: name})
		location.Mapping = mapping
		mapping.Start, mapping.Limit = min(mapping.Start, location.Address), max(mapping.Limit, location.Address+1)
	}
}

// addMapping marks the mapping as complete, so that pprof never looks for its file.
func (b *builder) addMapping(mapping profile.Mapping) *profile.Mapping {
	mapping.ID = uint64(len(b.Mapping) + 1)
	mapping.HasFunctions, mapping.HasFilenames, mapping.HasLineNumbers, mapping.HasInlineFrames = true, true, true, true
	b.Mapping = append(b.Mapping, &mapping)
	return &mapping
}

func (b *builder) addLine(location *profile.Location, frame symbols.Frame) {
	key := profile.Function{Name: frame.Name, SystemName: frame.SystemName, Filename: frame.File, StartLine: int64(frame.StartLine)}
	function := b.functions[key]
	if function == nil {
		function = new(key)
		function.ID = uint64(len(b.Function) + 1)
		b.functions[key] = function
		b.Function = append(b.Function, function)
	}
	location.Line = append(location.Line, profile.Line{Function: function, Line: int64(frame.Line)})
}
