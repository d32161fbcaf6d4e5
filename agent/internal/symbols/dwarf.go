package symbols

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

const (
	// maxAbbreviations bounds one unit's table of them, which is a few KiB in practice.
	maxAbbreviations = 256 << 10
	// patience is how long one file's DWARF may take. Its parts can refer to each
	// other in ways that make a small file arbitrarily slow.
	patience = 20 * time.Second
)

// Sections that debug/dwarf takes at once, and those that it takes afterwards.
var (
	firstSections = []string{".debug_abbrev", ".debug_info", ".debug_line", ".debug_ranges", ".debug_str"}
	laterSections = []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"}
)

// sourceInfo is a file's DWARF. A unit is decoded when an address falls in it.
type sourceInfo struct {
	sections   map[string][]byte
	units      []*unit // in the order of the file
	byAddress  spans[*unit]
	supplement *sourceInfo // what dwz moved to a shared file, or nil
	deadline   time.Time
}

// readSourceInfo never fails: DWARF that can't be read says nothing.
func readSourceInfo(file *elffile.File) *sourceInfo {
	if debug := file.Debug(); debug != nil {
		file = debug
	}
	s := readUnits(file)
	if supplement := file.OpenSupplement(); supplement != nil {
		defer supplement.Close()
		s.supplement = readUnits(supplement)
	}
	listed := s.readAddressRanges(file.Section(".debug_aranges"))
	for _, u := range s.units {
		if !listed[u] { // Clang and Go list none
			guard(func() { s.askAddressRanges(u) })
		}
	}
	s.byAddress.sort()
	return s
}

// guard keeps what f has done if it panics: debug/dwarf doesn't promise to
// survive malformed input.
func guard(f func()) {
	defer func() { _ = recover() }()
	f()
}

// readUnits loads the sections that names and lines need, and finds the units.
func readUnits(file *elffile.File) *sourceInfo {
	s := &sourceInfo{sections: map[string][]byte{}}
	names := slices.Concat(firstSections, laterSections)
	var total uint64
	for _, name := range names {
		if total += min(file.SectionSize(name), elffile.MaxSectionSize+1); total > elffile.MaxSectionSize {
			return s
		}
	}
	contents := make([][]byte, len(names))
	var decompressing sync.WaitGroup
	for i, name := range names {
		decompressing.Go(func() { guard(func() { contents[i] = file.Section(name) }) })
	}
	decompressing.Wait()
	for i, name := range names {
		s.sections[name] = contents[i]
	}
	s.deadline = time.Now().Add(patience)

	const headerSize, maxUnits = 12, 1 << 20
	info := s.sections[".debug_info"]
	for start := 0; start+headerSize <= len(info) && len(s.units) < maxUnits; {
		header := info[start:]
		end := start + 4 + int(binary.LittleEndian.Uint32(header))
		if end < start+headerSize || end > len(info) {
			break
		}
		abbreviations := header[6:]
		if version := header[4]; version >= 5 {
			abbreviations = header[8:]
		}
		s.units = append(s.units, &unit{start: start, end: end, abbreviations: binary.LittleEndian.Uint32(abbreviations)})
		start = end
	}
	return s
}

// unitAt returns the unit that holds an offset in .debug_info, or nil.
func (s *sourceInfo) unitAt(offset int) *unit {
	i, _ := slices.BinarySearchFunc(s.units, offset, func(u *unit, offset int) int { return u.end - 1 - offset })
	if i == len(s.units) {
		return nil
	}
	return s.units[i]
}

// readAddressRanges reads .debug_aranges, and returns the units that it covers.
func (s *sourceInfo) readAddressRanges(table []byte) map[*unit]bool {
	const headerSize, pairSize = 16, 16
	listed := map[*unit]bool{}
	for len(table) >= headerSize {
		end := 4 + int(binary.LittleEndian.Uint32(table))
		u := s.unitAt(int(binary.LittleEndian.Uint32(table[6:])))
		if end < headerSize || end > len(table) || u == nil {
			break
		}
		for pair := range slices.Chunk(table[headerSize:end], pairSize) {
			if len(pair) == pairSize {
				start := binary.LittleEndian.Uint64(pair)
				s.byAddress.add([][2]uint64{{start, start + binary.LittleEndian.Uint64(pair[8:])}}, u)
			}
		}
		listed[u], table = true, table[end:]
	}
	return listed
}

func (s *sourceInfo) askAddressRanges(u *unit) {
	data, _, root := s.open(u)
	if root != nil {
		ranges, _ := data.Ranges(root)
		s.byAddress.add(ranges, u)
	}
}

// open returns a view of the DWARF with only one unit, that unit's first entry,
// and a reader that is past it. They are nil if the unit can't be read.
//
// Given a whole file, debug/dwarf decodes the abbreviations of every unit, which
// for glibc takes longer, and more memory, than all else that names a profile.
// Offsets must stay as they are, so while it looks at the headers, the first
// one claims everything up to the unit that is wanted.
func (s *sourceInfo) open(u *unit) (*dwarf.Data, *dwarf.Reader, *dwarf.Entry) {
	if s.late() {
		return nil, nil, nil
	}
	info, abbrev := s.sections[".debug_info"][:u.end], s.sections[".debug_abbrev"]
	abbrev = abbrev[:min(len(abbrev), int(u.abbreviations)+maxAbbreviations)]
	first := slices.Clone(info[:12])
	if u.start > 0 {
		binary.LittleEndian.PutUint32(info, uint32(u.start-4))
		binary.LittleEndian.PutUint16(info[4:], 4) // the version
		binary.LittleEndian.PutUint32(info[6:], u.abbreviations)
	}
	data, err := dwarf.New(abbrev, nil, nil, info, s.sections[".debug_line"], nil, s.sections[".debug_ranges"], s.sections[".debug_str"])
	copy(info, first)
	if err != nil {
		return nil, nil, nil
	}
	for _, name := range laterSections {
		_ = data.AddSection(name, s.sections[name]) // which only stores it
	}
	r := data.Reader()
	r.Seek(u.firstEntry(info))
	root, _ := r.Next()
	return data, r, root
}

func (s *sourceInfo) late() bool { return time.Until(s.deadline) < 0 }
