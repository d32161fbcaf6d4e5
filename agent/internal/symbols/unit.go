package symbols

import (
	"debug/dwarf"
)

// maxNesting bounds how deep namespaces, blocks and inlined calls go.
const maxNesting = 512

// unit is the DWARF of one compiled file.
type unit struct {
	entry   *dwarf.Entry
	decoded bool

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

func (u *unit) decode(data *dwarf.Data) {
	if u.decoded {
		return
	}
	u.decoded = true
	u.decodeLines(data)
	r := data.Reader()
	r.Seek(u.entry.Offset)
	if entry, _ := r.Next(); entry != nil && entry.Children {
		u.decodeScopes(data, r, nil, 0)
	}
	u.functions.sort()
}

func (u *unit) decodeLines(data *dwarf.Data) {
	r, _ := data.LineReader(u.entry)
	if r == nil {
		return
	}
	previous := dwarf.LineEntry{EndSequence: true}
	discarded := false
	for row := previous; r.Next(&row) == nil; previous = row {
		if previous.EndSequence {
			discarded = row.Address == 0
		} else if !discarded && !u.lines.add([][2]uint64{{previous.Address, row.Address}}, position{previous.File, previous.Line}) {
			break
		}
	}
	u.files = r.Files()
	u.lines.sort()
}

// decodeScopes reads a list of sibling entries that are inside parent, and
// reports whether it reached their end.
func (u *unit) decodeScopes(data *dwarf.Data, r *dwarf.Reader, parent *scope, depth int) bool {
	for depth < maxNesting {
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
			if ranges, _ := data.Ranges(entry); !siblings.add(ranges, inner) {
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
		if entry.Children && !u.decodeScopes(data, r, inner, depth+1) {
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
