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
	// dwarfTimeout is how long one file's DWARF may take. Its parts can refer to each
	// other in ways that make a small file arbitrarily slow.
	dwarfTimeout = 20 * time.Second
)

var errSlow = errors.New("its DWARF took more than " + dwarfTimeout.String())

// Sections that debug/dwarf takes after the others.
var laterSections = []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"}

// sourceInfo is a file's DWARF. A unit is read when an address falls in it.
type sourceInfo struct {
	ctx     context.Context
	stopErr error // why some of it was left unread

	info, abbrev, line *elffile.Stream
	sections           map[string][]byte // the small ones, whole
	units              []*unit           // in the order of the file, as far as it has been read
	supplement         *sourceInfo       // what dwz moved to a shared file, or nil

	// These map addresses to a unit's offset. Clang and Go list no units in .debug_aranges, so
	// the ranges of the unlisted ones are read from each unit's first entry, when first needed.
	listed, unlisted spans[int]
	scannedUnits     bool
}

// readSourceInfo never fails. DWARF that cannot be read is treated as absent.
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

// ignorePanic keeps what f has done if it panics. Package debug/dwarf does not
// promise to survive malformed input.
func ignorePanic(f func()) {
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
		if len(s.info.Data) == 0 || s.stopped() {
			break
		}
		if stream := file.Stream(name); s.fill(stream, len(stream.Data)) {
			s.sections[name] = stream.Data
		}
	}
	return s
}

// stopped reports whether reading has been cancelled or has timed out.
func (s *sourceInfo) stopped() bool {
	if s.ctx.Err() != nil {
		s.stopErr = context.Cause(s.ctx)
	}
	return s.stopErr != nil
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
		s.scanUnitRanges()
		if offset, ok = s.unlisted.find(addr); !ok {
			return nil
		}
	}
	return s.unitAt(offset)
}

// readAddressRanges reads .debug_aranges.
func (s *sourceInfo) readAddressRanges(table []byte) {
	const headerSize, pairSize = 16, 16
	for len(table) >= headerSize {
		end := 4 + int(binary.LittleEndian.Uint32(table))
		offset := int(binary.LittleEndian.Uint32(table[6:])) // of the unit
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

func (s *sourceInfo) scanUnitRanges() {
	if s.scannedUnits {
		return
	}
	s.scannedUnits = true
	listed := map[int]bool{}
	for _, span := range s.listed {
		listed[span.value] = true
	}
	for u := s.unitAt(0); u != nil; u = s.unitAt(u.end) {
		if listed[u.start] {
			continue
		}
		ignorePanic(func() {
			if data, _, root := s.open(u); root != nil {
				ranges, _ := data.Ranges(root)
				s.unlisted.add(ranges, u.start)
			}
		})
	}
	s.unlisted.sort()
}

// open returns a view of the DWARF with only one unit, that unit's first entry,
// and a reader that is past it. They are nil if the unit can't be read.
//
// Given a whole file, debug/dwarf decodes the abbreviations of every unit, which
// for glibc takes longer, and more memory, than all else that names a profile.
// Offsets must stay as they are. So while dwarf.New runs, the first unit's header
// is overwritten with a length that skips everything before the wanted unit.
func (s *sourceInfo) open(u *unit) (*dwarf.Data, *dwarf.Reader, *dwarf.Entry) {
	info := s.info.Data[:u.end]
	abbrev := s.abbrev.Data[:min(len(s.abbrev.Data), int(u.abbreviations)+maxAbbreviations)]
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
