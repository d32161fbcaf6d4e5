package symbols

import (
	"debug/dwarf"
	"slices"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// maxReferences bounds the chain from an inlined call to the entry that names it.
const maxReferences = 8

// frames returns what the DWARF says of addr, without readable names. That is
// one empty frame if it says nothing.
func (s *sourceInfo) frames(addr uint64) []Frame {
	frames := []Frame{{}}
	if u := s.unitOf(addr); u != nil {
		ignorePanic(func() { frames = s.framesIn(u, addr) })
	}
	return frames
}

func (s *sourceInfo) framesIn(u *unit, addr uint64) []Frame {
	u.decode(s)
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
		entry := s.entryAt(offset)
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

// entryAt returns nil if there is no such entry, or no s.
func (s *sourceInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	if s == nil {
		return nil
	}
	u := s.unitAt(int(offset))
	if u == nil {
		return nil
	}
	if u.data == nil {
		if u.data, _, _ = s.open(u); u.data == nil {
			return nil
		}
	}
	r := u.data.Reader()
	r.Seek(offset)
	entry, _ := r.Next()
	return entry
}

func (s *sourceInfo) text(entry *dwarf.Entry, attr dwarf.Attr) string {
	switch v := entry.Val(attr).(type) {
	case string:
		return v[:min(len(v), elffile.MaxNameSize)]
	case int64:
		if s.supplement != nil {
			return string(elffile.NameAt(s.supplement.sections[".debug_str"], uint64(v)))
		}
	}
	return ""
}

func number(entry *dwarf.Entry, attr dwarf.Attr) int {
	n, _ := entry.Val(attr).(int64)
	return int(n)
}
