package symbols

import "debug/dwarf"

// maxNesting bounds how deep namespaces, blocks and inlined calls go.
const maxNesting = 512

// unit is the DWARF of one compiled file.
type unit struct {
	start, end    int    // in .debug_info
	abbreviations uint32 // in .debug_abbrev
	data          *dwarf.Data

	decoded   bool
	files     []*dwarf.LineFile
	lines     spans[position]
	functions spans[*scope]
}

type position struct {
	file *dwarf.LineFile
	line int
}

// scope is a function's code, or that of a call that was inlined into it.
type scope struct {
	offset             dwarf.Offset
	callFile, callLine int
	inlined            spans[*scope]
}

// firstEntry returns the offset that follows the unit's header.
func (u *unit) firstEntry(info []byte) dwarf.Offset {
	const skeleton = 4 // the kind of unit that -gsplit-dwarf leaves, which has an ID
	switch version, kind := info[u.start+4], info[u.start+6]; {
	case version < 5:
		return dwarf.Offset(u.start + 11)
	case kind == skeleton:
		return dwarf.Offset(u.start + 20)
	}
	return dwarf.Offset(u.start + 12)
}

func (u *unit) decode(s *sourceInfo) {
	if u.decoded {
		return
	}
	u.decoded = true
	data, r, root := s.open(u)
	if root == nil {
		return
	}
	u.data = data
	if offset, ok := root.Val(dwarf.AttrStmtList).(int64); ok {
		if _, ok := s.fillEntry(s.line, int(offset)); ok {
			u.decodeLines(root)
		}
	}
	if root.Children {
		u.decodeScopes(s, r, nil, 0)
	}
	u.functions.sort()
}

func (u *unit) decodeLines(root *dwarf.Entry) {
	r, _ := u.data.LineReader(root)
	if r == nil {
		return
	}
	previous := dwarf.LineEntry{EndSequence: true}
	discarded := false
	for row := previous; r.Next(&row) == nil; previous = row {
		if previous.EndSequence {
			discarded = row.Address == 0 // where a linker leaves the code that it drops
			continue
		}
		if discarded {
			continue
		}
		if !u.lines.add([][2]uint64{{previous.Address, row.Address}}, position{previous.File, previous.Line}) {
			break
		}
	}
	u.files = r.Files()
	u.lines.sort()
}

// decodeScopes reads a list of sibling entries that are inside parent, and
// reports whether it reached their end.
func (u *unit) decodeScopes(s *sourceInfo, r *dwarf.Reader, parent *scope, depth int) bool {
	for depth < maxNesting && !s.stopped() {
		entry, _ := r.Next()
		if entry == nil || entry.Tag == 0 {
			return entry != nil
		}
		inner := parent
		switch entry.Tag {
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine:
			inner = &scope{
				offset:   entry.Offset,
				callFile: number(entry, dwarf.AttrCallFile),
				callLine: number(entry, dwarf.AttrCallLine),
			}
			siblings := &u.functions
			if entry.Tag == dwarf.TagInlinedSubroutine && parent != nil {
				siblings = &parent.inlined
			}
			if ranges, _ := u.data.Ranges(entry); !siblings.add(ranges, inner) {
				return false
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagNamespace, dwarf.TagModule, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
		case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
			// The methods of a lambda or a local class are defined inside it.
			if depth > 0 {
				break
			}
			fallthrough
		default:
			r.SkipChildren()
			continue
		}
		if entry.Children && !u.decodeScopes(s, r, inner, depth+1) {
			return false
		}
		if inner != parent {
			inner.inlined.sort()
		}
	}
	return false
}

// scopesAt returns the function at addr, and the calls inlined there from the outside in.
func (u *unit) scopesAt(addr uint64) []*scope {
	var scopes []*scope
	for s, ok := u.functions.find(addr); ok; s, ok = s.inlined.find(addr) {
		scopes = append(scopes, s)
	}
	return scopes
}

func (u *unit) lineAt(addr uint64) (file string, line int) {
	if p, ok := u.lines.find(addr); ok && p.file != nil {
		return p.file.Name, p.line
	}
	return "", 0
}

func (u *unit) fileName(index int) string {
	if index < 0 || index >= len(u.files) || u.files[index] == nil {
		return ""
	}
	return u.files[index].Name
}
