// Package calltree folds pprof profiles into distinct stacks of function names,
// with a column of values for each event, and says what ratios they give. It also matches
// the call paths of two programs, so that they can be compared.
package calltree

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// The lengths in bytes at which names are cut.
const (
	maxName     = 4096
	maxFileName = 255
)

// Frame is a function. Its name alone identifies it, so that two builds of a program can be compared.
type Frame struct {
	Name   string
	Binary string // where it was first seen, without the folder

	// In the table of a [Pair]:
	New, Gone bool   // only the arm, or only the base, has the function
	Was       string // its name in the base, if that differs
	// Unmatched marks an address that means nothing on the other side, as that is another build.
	Unmatched bool

	buildID    string
	hasLines   bool // its binary has debug information
	standalone bool // it was seen other than inlined
}

var address = regexp.MustCompile(`(^|\+)0x[[:xdigit:]]+$`)

// Unnamed reports whether the function has no symbol, and so is known only by an address or by its file.
func (f Frame) Unnamed() bool { return address.MatchString(f.Name) || f.Name == "["+f.Binary+"]" }

// Lost is the name of the stack that holds what no sample describes.
const Lost = "[lost]"

// Table numbers the frames and stacks of any number of profiles. The zero value is empty.
type Table struct {
	Frames []Frame
	Stacks [][]int32 // indexes of frames, callers first; never empty
	// Labelled says that each stack starts with the value of a label, which stays first in an inverted tree.
	Labelled bool

	frameIndex map[string]int32
	stackIndex map[string]int
	key        []byte // reused for each lookup in stackIndex
}

// Add folds p into the table and returns what it counted on each stack.
func (t *Table) Add(p *profile.Profile) *Counts {
	counts := newCounts(p)
	known := make(map[*profile.Location][]int32, len(p.Location))
	var frames []int32
	for _, sample := range p.Sample {
		frames = frames[:0]
		for _, location := range slices.Backward(sample.Location) {
			inlined, ok := known[location]
			if !ok {
				inlined = t.locate(location)
				known[location] = inlined
			}
			frames = append(frames, inlined...)
		}
		if len(frames) == 0 {
			frames = append(frames, t.frame(Frame{Name: "[no stack]"}))
		}
		counts.add(t.stack(frames), sample, t.Frames[frames[len(frames)-1]].Name == Lost)
	}
	counts.estimateLostWait()
	return counts
}

// locate returns the frames at one address, the outermost first.
func (t *Table) locate(location *profile.Location) []int32 {
	file, buildID, m := "", "", location.Mapping
	if m != nil && m.File != "" {
		buildID = m.BuildID
		file = shorten(path.Base(m.File[max(0, len(m.File)-maxFileName):]))
	}
	frame := func(name string) int32 {
		if name == "" && file == "" {
			name = fmt.Sprintf("%#x", location.Address)
		} else if name == "" {
			name = fmt.Sprintf("%s+%#x", file, location.Address-m.Start+m.Offset)
		}
		return t.frame(Frame{Name: shorten(name), Binary: file, buildID: buildID})
	}
	var frames []int32
	if len(location.Line) == 0 {
		frames = append(frames, frame(""))
	}
	for _, line := range slices.Backward(location.Line) {
		index := frame(cmp.Or(line.Function.Name, line.Function.SystemName))
		if line.Line > 0 {
			t.Frames[index].hasLines = true
		}
		frames = append(frames, index)
	}
	t.Frames[frames[0]].standalone = true
	return frames
}

// shorten cuts a name to maxName, and makes it valid UTF-8.
func shorten(name string) string {
	if len(name) > maxName {
		name = name[:maxName] + "…"
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

// frame returns the index of a frame, which it adds if it is new.
func (t *Table) frame(frame Frame) int32 {
	index, ok := t.frameIndex[frame.Name]
	if !ok {
		if t.frameIndex == nil {
			t.frameIndex, t.stackIndex = map[string]int32{}, map[string]int{}
		}
		index = int32(len(t.Frames))
		t.frameIndex[frame.Name] = index
		t.Frames = append(t.Frames, frame)
	}
	return index
}

// stack returns the index of a stack, which it copies if it is new.
func (t *Table) stack(frames []int32) int {
	t.key = t.key[:0]
	for _, frame := range frames {
		t.key = binary.AppendUvarint(t.key, uint64(frame))
	}
	index, ok := t.stackIndex[string(t.key)]
	if !ok {
		index = len(t.Stacks)
		t.stackIndex[string(t.key)] = index
		t.Stacks = append(t.Stacks, slices.Clone(frames))
	}
	return index
}
