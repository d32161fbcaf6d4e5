package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

const (
	// A listing of more than shortListing rows keeps only those within nearRows of a sample.
	shortListing = 100
	nearRows     = 5
	// maxBinaries bounds the files that one profile can have us read.
	maxBinaries = 16
)

// Instruction is one machine instruction of a binary.
type Instruction struct {
	Offset, Size uint64 // in the file
	Address      uint64 // as linked, which is what objdump shows
	Text         string
	Lines        []profile.Line // the innermost first, as in a profile.Location
}

// Code is some functions of one binary.
type Code struct {
	Path         string
	Instructions []Instruction // by offset
	// Source returns the lines of a file that the instructions name, or why they can't be shown.
	Source func(file string) ([]string, error)
	Notes  []string
}

// AnnotateOptions selects what [Annotate] prints.
type AnnotateOptions struct {
	Selection Selection
	All       bool // print the rows of a long listing that are far from any sample
	// Disassemble returns the whole functions that hold some offsets in a mapping's file.
	// It must fail unless the file is the one that was recorded.
	Disassemble func(mapping *profile.Mapping, offsets []uint64) (*Code, error)
}

// Annotate prints the source and the instructions of a function, with the events that fell on each.
// Code that is inlined into the function counts as its own. The text is safe for a terminal.
func Annotate(w io.Writer, whole *profile.Profile, function string, options AnnotateOptions) error {
	p := view(whole)
	if err := options.Selection.Apply(p, nil); err != nil {
		return err
	}
	var mappings []*profile.Mapping
	samples := map[*profile.Mapping][]*profile.Sample{}
	for _, sample := range p.Sample {
		if slices.Contains(leafFunctions(sample), function) {
			mapping := sample.Location[0].Mapping
			if samples[mapping] == nil {
				mappings = append(mappings, mapping)
			}
			samples[mapping] = append(samples[mapping], sample)
		}
	}
	switch {
	case len(mappings) == 0:
		return notSampled(p, function)
	case len(mappings) > maxBinaries:
		return fmt.Errorf("%s is in over %d binaries; choose one with --focus", function, maxBinaries)
	}

	unselected := new(calltree.Table).Add(whole)
	var text paragraphs
	var columns []column
	var failures []error
	for _, mapping := range mappings {
		l, err := newListing(withSamples(p, samples[mapping]), unselected, function, options)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		l.write(&text)
		columns = l.columns
	}
	if len(failures) == len(mappings) {
		return errors.Join(failures...)
	}
	notes := append(columnNotes(columns), "Shares are of the whole profile.", whereSamplesStand(whole))
	for _, err := range failures {
		notes = append(notes, "Left out: "+err.Error())
	}
	text.add(notes...)
	_, err := io.WriteString(w, text.String())
	return err
}

func whereSamplesStand(p *profile.Profile) string {
	if hasMemoryWait(p) {
		return "Time at an access stands on that access. Other time stands just after the instruction that took it."
	}
	return "Time stands just after the instruction that took it. With " + MemoryWait + ", it is moved back to an access."
}

// leafFunctions returns the function in which a sample fell, and those that are inlined there.
func leafFunctions(sample *profile.Sample) []string {
	return functionNames(&profile.Sample{Location: sample.Location[:min(1, len(sample.Location))]})
}

func notSampled(p *profile.Profile, function string) error {
	if countNames(p.Sample, functionNames)[function] > 0 {
		return fmt.Errorf("all samples under %s fell in its callees; 'cacheprof top --focus' lists them", function)
	}
	names := countNames(p.Sample, leafFunctions)
	similar := maps.Clone(names)
	maps.DeleteFunc(similar, func(name string, _ int) bool {
		return !strings.Contains(strings.ToLower(name), strings.ToLower(function))
	})
	switch {
	case len(p.Sample) == 0:
		return errors.New("the profile has no samples")
	case len(similar) > 0:
		return fmt.Errorf("no sample fell in a function %q; similar names are %s", function, commonest(similar))
	}
	return fmt.Errorf("no sample fell in a function %q; the functions are %s", function, commonest(names))
}

// listing is a function's code in one binary, with its samples.
type listing struct {
	*Code
	function string
	all      bool
	columns  []column
	total    row
	stacks   [][]int             // by instruction
	samples  [][]*profile.Sample // by instruction
}

// newListing takes over p, whose samples all fell in the function and in one mapping.
func newListing(
	p *profile.Profile, whole *calltree.Counts, function string, options AnnotateOptions,
) (*listing, error) {
	mapping := p.Sample[0].Location[0].Mapping
	if mapping == nil || mapping.Limit == 0 {
		return nil, fmt.Errorf("the profile has no addresses for %s; 'cacheprof record' writes one that has", function)
	}
	offsets := make([]uint64, len(p.Sample))
	for i, sample := range p.Sample {
		offsets[i] = sample.Location[0].Address - mapping.Start + mapping.Offset
	}
	code, err := options.Disassemble(mapping, slices.Compact(slices.Sorted(slices.Values(offsets))))
	if err != nil {
		return nil, fmt.Errorf("%w. 'cacheprof top --by line' needs no binary", err)
	}

	l := &listing{Code: code, function: function, all: options.All}
	l.samples = make([][]*profile.Sample, len(code.Instructions))
	l.stacks = make([][]int, len(code.Instructions))
	frames := newFrameSet(p)
	for i, sample := range p.Sample {
		at, ok := code.find(offsets[i])
		if !ok {
			return nil, fmt.Errorf("%s has no instruction at the sampled offset %#x", code.Path, offsets[i])
		}
		l.samples[at] = append(l.samples[at], sample)
		sample.Location = []*profile.Location{frames.location(strconv.Itoa(at), "")}
	}

	var table calltree.Table
	counts := table.Add(p)
	for frame, stacks := range table.Functions(false) {
		at, _ := strconv.Atoi(table.Frames[frame].Name) // It was named so above.
		l.stacks[at] = stacks
	}
	all := table.Root(false).Stacks
	l.columns = slices.DeleteFunc(eventColumns(counts, whole), func(c column) bool {
		return c.Name != MemoryWait && !counted([]column{c}, all)
	})
	l.total = newRow(l.columns, "[total]", all)
	return l, nil
}

// find returns the index of the instruction that holds an offset.
func (c *Code) find(offset uint64) (int, bool) {
	i := sort.Search(len(c.Instructions), func(i int) bool { return c.Instructions[i].Offset > offset }) - 1
	return i, i >= 0 && offset-c.Instructions[i].Offset < c.Instructions[i].Size
}

func (l *listing) write(text *paragraphs) {
	// The stacks on each line of each of the function's files.
	files := map[string]map[int64][]int{}
	for i, instruction := range l.Instructions {
		if line, ok := l.ownLine(instruction); ok && line.Line > 0 {
			file := line.Function.Filename
			if files[file] == nil {
				files[file] = map[int64][]int{}
			}
			files[file][line.Line] = append(files[file][line.Line], l.stacks[i]...)
		}
	}
	notes := l.Notes
	if len(files) == 0 {
		notes = append(notes, "No source: the binary has no source lines for it. Build with -g, or install its debug file.")
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if !slices.ContainsFunc(slices.Collect(maps.Values(files[file])), func(s []int) bool { return len(s) > 0 }) {
			continue
		}
		rows, err := l.sourceRows(file, files[file])
		if err != nil {
			notes = append(notes, "No source: "+err.Error()+".")
			continue
		}
		text.table(l.columns, l.function+" in "+file, l.abridge(rows), 0)
	}
	text.table(l.columns, l.function+" in "+l.Path, l.abridge(l.instructionRows()), 0)
	text.add(notes...)
}

// ownLine returns the line of the function itself that an instruction comes from. For inlined code that is the call.
func (l *listing) ownLine(instruction Instruction) (profile.Line, bool) {
	for _, line := range instruction.Lines {
		if line.Function.Name == l.function {
			return line, true
		}
	}
	return profile.Line{}, false
}

func (l *listing) sourceRows(file string, stacks map[int64][]int) ([]row, error) {
	source, err := l.Source(file)
	if err != nil {
		return nil, err
	}
	numbers := slices.Sorted(maps.Keys(stacks))
	first, last := numbers[0], numbers[len(numbers)-1]
	if last > int64(len(source)) {
		return nil, fmt.Errorf("%s has no line %d, so it is not the file that was compiled", file, last)
	}
	// The first instruction is often on the brace, or on the first statement.
	const heading = 2
	var rows []row
	for number := max(1, first-heading); number <= last; number++ {
		line := strings.ReplaceAll(source[number-1], "\t", "    ")
		rows = append(rows, l.row(fmt.Sprintf("%5d  %.200s", number, line), stacks[number]))
	}
	return rows, nil
}

func (l *listing) instructionRows() []row {
	// Where the function is inlined, its caller's instructions are no part of it.
	isOwn := func(instruction Instruction) bool {
		_, ok := l.ownLine(instruction)
		return ok
	}
	named := slices.ContainsFunc(l.Instructions, isOwn)

	var cells [][]string
	var stacks [][]int
	var end uint64
	for i, instruction := range l.Instructions {
		if named && !isOwn(instruction) && l.stacks[i] == nil {
			continue
		}
		if end != 0 && instruction.Offset != end {
			cells, stacks = append(cells, []string{"...", "", "", ""}), append(stacks, nil)
		}
		end = instruction.Offset + instruction.Size
		address := fmt.Sprintf("%x", instruction.Address)
		cells = append(cells, []string{address, instruction.Text, l.origin(instruction), describeData(l.samples[i])})
		stacks = append(stacks, l.stacks[i])
	}
	rows := make([]row, len(cells))
	for i, name := range alignLeft(cells) {
		rows[i] = l.row(name, stacks[i])
	}
	return rows
}

// origin returns an instruction's source line, and its function if that is one that was inlined.
func (l *listing) origin(instruction Instruction) string {
	if len(instruction.Lines) == 0 || instruction.Lines[0].Line <= 0 {
		return ""
	}
	line := instruction.Lines[0]
	text := position(line.Function.Filename, line.Line)
	if line.Function.Name != l.function {
		text += fmt.Sprintf(" (%.40s)", line.Function.Name)
	}
	return text
}

// describeData names the data that an instruction's samples were after, the heaviest in the first event first.
func describeData(samples []*profile.Sample) string {
	const most = 3
	weights := map[string]float64{}
	for _, sample := range samples {
		if len(sample.Label[LabelData]) == 0 {
			continue
		}
		name := labelValue(sample, LabelData)
		if len(sample.Label[LabelField]) > 0 {
			name = labelValue(sample, LabelField)
		}
		if len(sample.Label[LabelSharing]) > 0 {
			name += " (" + labelValue(sample, LabelSharing) + " sharing)"
		}
		weights[name] += float64(sample.Value[0])
	}
	names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), strings.Compare(a, b))
	})
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return strings.Join(names, ", ")
}

// row leaves the figures of a line without samples empty.
func (l *listing) row(name string, stacks []int) row {
	if len(stacks) == 0 {
		return row{Name: name}
	}
	return newRow(l.columns, name, stacks)
}

// abridge puts the total before the rows, and replaces those of a long listing that are far from any sample.
func (l *listing) abridge(rows []row) []row {
	kept := []row{l.total}
	if l.all || len(rows) <= shortListing {
		return append(kept, rows...)
	}
	isNear := func(i int) bool {
		around := rows[max(0, i-nearRows):min(len(rows), i+nearRows+1)]
		return slices.ContainsFunc(around, func(r row) bool { return r.Figures != nil })
	}
	for i := 0; i < len(rows); {
		if isNear(i) {
			kept = append(kept, rows[i])
			i++
			continue
		}
		start := i
		for i < len(rows) && !isNear(i) {
			i++
		}
		gap := rows[start:i]
		if len(gap) > nearRows {
			gap = []row{{Name: fmt.Sprintf("... %d without samples; --all shows them", len(gap))}}
		}
		kept = append(kept, gap...)
	}
	return kept
}
