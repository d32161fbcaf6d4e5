package symbols

import (
	"context"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

const (
	// maxAbbreviations bounds one unit's table of them, which is a few KiB in practice.
	maxAbbreviations = 256 << 10
	maxUnits         = 1 << 20
	unitHeaderSize   = 12
	// patience is how long one file's DWARF may take. Its parts can refer to each
	// other in ways that make a small file arbitrarily slow.
	patience = 20 * time.Second
)

var errSlow = errors.New("its DWARF took more than " + patience.String())

// Sections that debug/dwarf takes after the others.
var laterSections = []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"}

// sourceInfo is a file's DWARF. A unit is read when an address falls in it.
type sourceInfo struct {
	ctx  context.Context
	late error // why some of it was left unread

	info, abbrev, line *elffile.Stream
	sections           map[string][]byte // the small ones, whole
	units              []*unit           // in the order of the file, as far as it has been read
	supplement         *sourceInfo       // what dwz moved to a shared file, or nil

	// These give a unit's offset. Clang and Go list none in .debug_aranges, and then each is asked.
	listed, asked spans[int]
	hasAsked      bool
}

// readSourceInfo never fails: DWARF that can't be read says nothing.
func readSourceInfo(ctx context.Context, file *elffile.File) *sourceInfo {
	if debug := file.Debug(); debug != nil {
		file = debug
	}
	s := openSections(ctx, file)
	if supplement := file.Supplement(); supplement != nil {
		s.supplement = openSections(ctx, supplement)
	}
	s.readAddressRanges(file.Section(".debug_aranges"))
	return s
}

// guard keeps what f has done if it panics: debug/dwarf doesn't promise to
// survive malformed input.
func guard(f func()) {
	defer func() { _ = recover() }()
	f()
}

func openSections(ctx context.Context, file *elffile.File) *sourceInfo {
	s := &sourceInfo{
		ctx:      ctx,
		info:     file.Stream(".debug_info"),
		abbrev:   file.Stream(".debug_abbrev"),
		line:     file.Stream(".debug_line"),
		sections: map[string][]byte{},
	}
	for _, name := range append([]string{".debug_ranges", ".debug_str"}, laterSections...) {
		if stream := file.Stream(name); len(s.info.Data) > 0 && !s.stopped() && s.fill(stream, len(stream.Data)) {
			s.sections[name] = stream.Data
		}
	}
	return s
}

// stopped reports whether it is too late to read more.
func (s *sourceInfo) stopped() bool {
	if s.ctx.Err() != nil {
		s.late = context.Cause(s.ctx)
	}
	return s.late != nil
}

// fill reads a section up to an offset, in steps between which it can be stopped.
func (s *sourceInfo) fill(section *elffile.Stream, end int) bool {
	const step = 4 << 20
	for at := step; at < end; at += step {
		if s.stopped() || !section.Fill(at) {
			return false
		}
	}
	return section.Fill(end)
}

// fillEntry reads a section as far as the entry at start, which begins with its length, and returns its end.
func (s *sourceInfo) fillEntry(section *elffile.Stream, start int) (end int, ok bool) {
	if start < 0 || start > len(section.Data) || !s.fill(section, start+4) {
		return 0, false
	}
	end = start + 4 + int(binary.LittleEndian.Uint32(section.Data[start:]))
	return end, end <= len(section.Data) && s.fill(section, end)
}

// unitAt returns the unit that holds an offset in .debug_info, or nil.
func (s *sourceInfo) unitAt(offset int) *unit {
	start := 0
	if len(s.units) > 0 {
		start = s.units[len(s.units)-1].end
	}
	for start <= offset {
		end, ok := s.fillEntry(s.info, start)
		if !ok || end < start+unitHeaderSize || len(s.units) == maxUnits || s.stopped() {
			return nil
		}
		header := s.info.Data[start:]
		abbreviations := header[6:]
		if version := header[4]; version >= 5 {
			abbreviations = header[8:]
		}
		s.units = append(s.units, &unit{start: start, end: end, abbreviations: binary.LittleEndian.Uint32(abbreviations)})
		start = end
	}
	i, _ := slices.BinarySearchFunc(s.units, offset, func(u *unit, offset int) int { return u.end - 1 - offset })
	return s.units[i]
}

// unitOf returns the unit that has the code at addr, or nil.
func (s *sourceInfo) unitOf(addr uint64) *unit {
	offset, ok := s.listed.find(addr)
	if !ok {
		s.askAddressRanges()
		if offset, ok = s.asked.find(addr); !ok {
			return nil
		}
	}
	return s.unitAt(offset)
}

// readAddressRanges reads .debug_aranges.
func (s *sourceInfo) readAddressRanges(table []byte) {
	const headerSize, pairSize = 16, 16
	for len(table) >= headerSize {
		end, offset := 4+int(binary.LittleEndian.Uint32(table)), int(binary.LittleEndian.Uint32(table[6:]))
		if end < headerSize || end > len(table) {
			break
		}
		for pair := range slices.Chunk(table[headerSize:end], pairSize) {
			if len(pair) == pairSize {
				start := binary.LittleEndian.Uint64(pair)
				s.listed.add([][2]uint64{{start, start + binary.LittleEndian.Uint64(pair[8:])}}, offset)
			}
		}
		table = table[end:]
	}
	s.listed.sort()
}

func (s *sourceInfo) askAddressRanges() {
	if s.hasAsked {
		return
	}
	s.hasAsked = true
	listed := map[int]bool{}
	for _, span := range s.listed {
		listed[span.value] = true
	}
	for u := s.unitAt(0); u != nil; u = s.unitAt(u.end) {
		if listed[u.start] {
			continue
		}
		guard(func() {
			if data, _, root := s.open(u); root != nil {
				ranges, _ := data.Ranges(root)
				s.asked.add(ranges, u.start)
			}
		})
	}
	s.asked.sort()
}

// open returns a view of the DWARF with only one unit, that unit's first entry,
// and a reader that is past it. They are nil if the unit can't be read.
//
// Given a whole file, debug/dwarf decodes the abbreviations of every unit, which
// for glibc takes longer, and more memory, than all else that names a profile.
// Offsets must stay as they are, so while it looks at the headers, the first
// one claims everything up to the unit that is wanted.
func (s *sourceInfo) open(u *unit) (*dwarf.Data, *dwarf.Reader, *dwarf.Entry) {
	info, abbrev := s.info.Data[:u.end], s.abbrev.Data[:min(len(s.abbrev.Data), int(u.abbreviations)+maxAbbreviations)]
	if s.stopped() || !s.fill(s.abbrev, len(abbrev)) {
		return nil, nil, nil
	}
	first := slices.Clone(info[:unitHeaderSize])
	if u.start > 0 {
		binary.LittleEndian.PutUint32(info, uint32(u.start-4))
		binary.LittleEndian.PutUint16(info[4:], 4) // the version
		binary.LittleEndian.PutUint32(info[6:], u.abbreviations)
	}
	data, err := dwarf.New(abbrev, nil, nil, info, s.line.Data, nil, s.sections[".debug_ranges"], s.sections[".debug_str"])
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
