package symbols

import (
	"context"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// A Part is some bytes of a global variable.
type Part struct {
	Variable     uint64 // its address, as linked
	Offset, Size uint64
}

// VariableName returns a variable's symbol as the source has it.
func VariableName(symbol string) string { return readable(symbol) }

// Fields returns, for each part whose variable the DWARF describes, what follows the variable's name in
// an expression for it, such as "[3].count". That is the innermost member or element that holds it all.
func (t *Table) Fields(ctx context.Context, parts []Part) map[Part]string {
	ctx, cancel := context.WithTimeoutCause(ctx, dwarfTimeout, errSlow)
	defer cancel()
	source := readSourceInfo(ctx, t.file)
	wanted := map[uint64][]Part{}
	for _, part := range parts {
		wanted[part.Variable] = append(wanted[part.Variable], part)
	}

	// Nothing indexes variables by address, so every unit is searched until all are found.
	fields := map[Part]string{}
	for u := source.unitAt(0); u != nil && len(wanted) > 0; u = source.unitAt(u.end) {
		ignorePanic(func() {
			_, r, root := source.open(u)
			for entry := root; entry != nil && !source.stopped(); entry, _ = r.Next() {
				address := source.variableAddress(root, entry)
				for _, part := range wanted[address] {
					fields[part] = node{source, entry}.path(part.Offset, part.Size)
				}
				delete(wanted, address)
			}
		})
	}
	return fields
}

// variableAddress returns the fixed address of an entry that is a variable, or 0.
func (s *sourceInfo) variableAddress(root, entry *dwarf.Entry) uint64 {
	const opAddr, opAddrx = 0x03, 0xa1
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	switch {
	case entry.Tag != dwarf.TagVariable || len(location) == 0:
	case location[0] == opAddr && len(location) == 9:
		return binary.LittleEndian.Uint64(location[1:])
	case location[0] == opAddrx:
		index, _ := binary.Uvarint(location[1:])
		at, table := uint64(number(root, dwarf.AttrAddrBase))+8*index, s.sections[".debug_addr"]
		if at < uint64(len(table)) && len(table[at:]) >= 8 {
			return binary.LittleEndian.Uint64(table[at:])
		}
	}
	return 0
}

// A node is an entry, or nil, with the DWARF that holds it. Types are followed by hand, since debug/dwarf
// can't follow them into another unit here, or into a supplement.
type node struct {
	source *sourceInfo
	*dwarf.Entry
}

// maxTypeDepth bounds how deep types nest, and how long a chain of typedefs is.
const maxTypeDepth = 32

func (n node) follow(attr dwarf.Attr) node {
	switch to := n.Val(attr).(type) {
	case dwarf.Offset:
		return node{n.source, n.source.entryAt(to)}
	case int64:
		return node{n.source.supplement, n.source.supplement.entryAt(dwarf.Offset(to))}
	}
	return node{}
}

// typeOf returns the type of a variable, a member or an array's elements, without typedefs and qualifiers.
func (n node) typeOf() node {
	for range maxTypeDepth {
		next := n.follow(dwarf.AttrType)
		if next.Entry == nil {
			next = n.follow(dwarf.AttrSpecification)
		}
		if n = next; n.Entry == nil {
			break
		}
		switch n.Tag {
		case dwarf.TagTypedef, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagAtomicType, dwarf.TagRestrictType,
			dwarf.TagVariable, dwarf.TagMember:
		default:
			return n
		}
	}
	return node{}
}

func (n node) children() (children []node) {
	r := n.source.unitAt(int(n.Offset)).data.Reader()
	r.Seek(n.Offset)
	if _, err := r.Next(); err != nil || !n.Children {
		return nil
	}
	for child, _ := r.Next(); child != nil && child.Tag != 0 && !n.source.stopped(); child, _ = r.Next() {
		children = append(children, node{n.source, child})
		r.SkipChildren()
	}
	return children
}

// strides returns the bytes of an array, and then those of a step in each of its dimensions.
func (n node) strides(depth int) []uint64 {
	strides := []uint64{n.typeOf().size(depth + 1)}
	for _, dimension := range slices.Backward(n.children()) {
		count := number(dimension.Entry, dwarf.AttrCount)
		if count == 0 {
			count = number(dimension.Entry, dwarf.AttrUpperBound) + 1
		}
		strides = slices.Insert(strides, 0, strides[0]*uint64(count))
	}
	return strides
}

// size returns the bytes of a type, or 0.
func (n node) size(depth int) uint64 {
	switch {
	case n.Entry == nil || depth > maxTypeDepth:
		return 0
	case n.Tag == dwarf.TagArrayType:
		return n.strides(depth)[0]
	case n.Tag == dwarf.TagPointerType || n.Tag == dwarf.TagReferenceType:
		return 8
	}
	return uint64(number(n.Entry, dwarf.AttrByteSize))
}

// path descends from a variable to the innermost part of it that holds some bytes.
func (n node) path(offset, size uint64) (path string) {
	for range maxTypeDepth {
		if n = n.typeOf(); n.Entry == nil {
			break
		}
		if n.Tag == dwarf.TagArrayType {
			for _, stride := range n.strides(0)[1:] {
				if stride == 0 || offset%stride+size > stride {
					return path
				}
				path += fmt.Sprintf("[%d]", offset/stride)
				offset %= stride
			}
			continue
		}
		if n = n.memberAt(offset, size); n.Entry == nil {
			break
		}
		offset -= uint64(number(n.Entry, dwarf.AttrDataMemberLoc))
		// The C++ library's own members, such as the one inside an atomic, mean nothing to its user.
		if name := n.source.text(n.Entry, dwarf.AttrName); name != "" && !strings.HasPrefix(name, "_M_") {
			path += "." + name
		}
	}
	return path
}

// memberAt returns the first member or base class of a type that holds some bytes. It leaves out bit fields.
func (n node) memberAt(offset, size uint64) node {
	for _, member := range n.children() {
		isData := member.Tag == dwarf.TagMember || member.Tag == dwarf.TagInheritance
		if !isData || member.Val(dwarf.AttrBitSize) != nil || member.Val(dwarf.AttrDeclaration) != nil {
			continue
		}
		start := uint64(number(member.Entry, dwarf.AttrDataMemberLoc))
		if start <= offset && offset+size <= start+member.typeOf().size(0) {
			return member
		}
	}
	return node{}
}
