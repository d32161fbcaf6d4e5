package symbols

import (
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// maxReferences bounds the chain from an inlined call to the entry that names it.
const maxReferences = 8

// sourceInfo is a file's DWARF. Units are decoded when an address falls in them.
type sourceInfo struct {
	data       *dwarf.Data
	strings    []byte
	units      spans[*unit]
	supplement *sourceInfo // what dwz moved to a shared file, or nil
}

// readSourceInfo returns nil if the file has no DWARF that can be read.
func readSourceInfo(file *elffile.File) *sourceInfo {
	if debug := file.Debug(); debug != nil {
		file = debug
	}
	s := readDWARF(file)
	if s == nil || s.data == nil {
		return nil
	}
	if supplement := file.OpenSupplement(); supplement != nil {
		defer supplement.Close()
		s.supplement = readDWARF(supplement)
	}
	guard(s.indexUnits)
	return s
}

// guard keeps what f has done if it panics: debug/dwarf doesn't promise to
// survive malformed input.
func guard(f func()) {
	defer func() { _ = recover() }()
	f()
}

// readDWARF loads only the sections that names and lines need, which debug/elf's
// DWARF method can't be told to do.
func readDWARF(file *elffile.File) *sourceInfo {
	names := []string{"abbrev", "info", "line", "ranges", "str", "addr", "line_str", "str_offsets", "rnglists"}
	var total uint64
	for _, name := range names {
		total += min(file.SectionSize(".debug_"+name), elffile.MaxSectionSize+1)
	}
	if total == 0 || total > elffile.MaxSectionSize {
		return nil
	}
	sections := make([][]byte, len(names))
	var loading sync.WaitGroup
	for i, name := range names {
		loading.Go(func() { guard(func() { sections[i] = file.Section(".debug_" + name) }) })
	}
	loading.Wait()

	s := &sourceInfo{strings: sections[4]}
	guard(func() {
		data, err := dwarf.New(sections[0], nil, nil, sections[1], sections[2], nil, sections[3], sections[4])
		for i := 5; i < len(names) && err == nil; i++ {
			err = data.AddSection(".debug_"+names[i], sections[i])
		}
		if err == nil {
			s.data = data
		}
	})
	return s
}

func (s *sourceInfo) indexUnits() {
	defer s.units.sort()
	for r := s.data.Reader(); ; r.SkipChildren() {
		entry, err := r.Next()
		if entry == nil || err != nil {
			return
		}
		if entry.Tag == dwarf.TagCompileUnit || entry.Tag == dwarf.TagSkeletonUnit {
			ranges, _ := s.data.Ranges(entry)
			if !s.units.add(ranges, &unit{entry: entry}) {
				return
			}
		}
	}
}

// frames returns what the DWARF says of addr, without readable names. That is
// one empty frame if it says nothing.
func (s *sourceInfo) frames(addr uint64) []Frame {
	frames := []Frame{{}}
	if s != nil {
		if u, ok := s.units.find(addr); ok {
			guard(func() { frames = s.framesIn(u, addr) })
		}
	}
	return frames
}

func (s *sourceInfo) framesIn(u *unit, addr uint64) []Frame {
	u.decode(s.data)
	file, line := u.lineAt(addr)
	var frames []Frame
	for _, scope := range slices.Backward(u.scopesAt(addr)) {
		frame := Frame{File: file, Line: line}
		frame.SystemName, frame.StartLine = s.describe(scope.offset)
		frames = append(frames, frame)
		file, line = u.fileName(scope.callFile), scope.callLine
	}
	if frames == nil {
		return []Frame{{File: file, Line: line}}
	}
	return frames
}

// describe returns the name and first line of the function at offset. They may
// be in the entry that it is an instance of, or in that one's declaration.
func (s *sourceInfo) describe(offset dwarf.Offset) (name string, line int) {
	const attrOldLinkageName = 0x2007 // before DWARF 4
	for range maxReferences {
		if s == nil || s.data == nil {
			break
		}
		r := s.data.Reader()
		r.Seek(offset)
		entry, _ := r.Next()
		if entry == nil {
			break
		}
		if line == 0 {
			line = number(entry, dwarf.AttrDeclLine)
		}
		for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, attrOldLinkageName} {
			if linkage := s.text(entry, attr); isMangled(linkage) {
				return linkage, line
			}
		}
		if name == "" {
			name = s.text(entry, dwarf.AttrName)
		}
		next := entry.AttrField(dwarf.AttrAbstractOrigin)
		if next == nil {
			next = entry.AttrField(dwarf.AttrSpecification)
		}
		if next == nil {
			break
		}
		switch to := next.Val.(type) {
		case dwarf.Offset:
			offset = to
		case int64:
			s, offset = s.supplement, dwarf.Offset(to)
		}
	}
	return name, line
}

func (s *sourceInfo) text(entry *dwarf.Entry, attr dwarf.Attr) string {
	switch v := entry.Val(attr).(type) {
	case string:
		return v[:min(len(v), elffile.MaxNameSize)]
	case int64:
		if s.supplement != nil {
			return string(elffile.NameAt(s.supplement.strings, uint64(v)))
		}
	}
	return ""
}

func number(entry *dwarf.Entry, attr dwarf.Attr) int {
	n, _ := entry.Val(attr).(int64)
	return int(n)
}
