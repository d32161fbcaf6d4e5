// Package stacks adds up values by call stack, and turns the sums into a pprof profile.
package stacks

import (
	"slices"
	"unsafe"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
)

// A Frame stands for one place in the code, in whichever process.
type Frame uint32

// Frames that are not code.
const (
	Lost      Frame = iota // stands for events that no sample describes
	Truncated              // roots a stack that could not be followed to its start
	Unknown                // is an address that no known mapping holds
)

var markerNames = [...]string{Lost: "[lost]", Truncated: "[truncated]", Unknown: "[unknown]"}

// NoNode is the node of what has none, or an unknown one.
const NoNode = -1

// Labels tell equal stacks apart.
type Labels struct {
	PID              int
	Comm             [16]byte
	CPUNode, MemNode int16
}

// NoLabels are those of what happened in no known process.
var NoLabels = Labels{CPUNode: NoNode, MemNode: NoNode}

// A place is an offset in an object, or without one an address in the kernel.
type place struct {
	object *spaces.Object
	offset uint64
}

type key struct {
	frames string // the bytes of a []Frame, leaf first
	labels int
}

// A Row holds the sums of one stack with one set of labels.
type Row struct {
	key
	values []int64
}

// Add adds to the row's value in a column.
func (r *Row) Add(column int, value int64) {
	if missing := column + 1 - len(r.values); missing > 0 {
		r.values = append(r.values, make([]int64, missing)...)
	}
	r.values[column] += value
}

func (r *Row) stack() []Frame {
	return unsafe.Slice((*Frame)(unsafe.Pointer(unsafe.StringData(r.frames))), len(r.frames)/frameSize)
}

const frameSize = int(unsafe.Sizeof(Frame(0)))

// A Table grows with the number of distinct stacks, not with the number of samples.
type Table struct {
	columns []*profile.ValueType
	places  numbering[place]
	labels  numbering[Labels]
	// An object's addresses in the profile are those that it had in the first process seen.
	firstMapping map[*spaces.Object]spaces.Mapping
	rows         []*Row
	rowOf        map[key]*Row
}

// NewTable returns a table without columns.
func NewTable() *Table {
	t := &Table{firstMapping: map[*spaces.Object]spaces.Mapping{}, rowOf: map[key]*Row{}}
	t.places.values = make([]place, len(markerNames))
	return t
}

// Column returns the index of a sample type, adding it if it is new.
func (t *Table) Column(name, unit string) int {
	if i := slices.IndexFunc(t.columns, func(c *profile.ValueType) bool { return c.Type == name }); i >= 0 {
		return i
	}
	t.columns = append(t.columns, &profile.ValueType{Type: name, Unit: unit})
	return len(t.columns) - 1
}

// KernelFrame returns the frame of an address in the kernel.
func (t *Table) KernelFrame(pc uint64) Frame {
	return Frame(t.places.number(place{offset: pc}))
}

// UserFrame returns the frame of an address in a process.
func (t *Table) UserFrame(space spaces.Space, pc uint64) Frame {
	m := space.Find(pc)
	if m == nil {
		return Unknown
	}
	at, known := place{object: m.Object}, len(t.places.values)
	if m.Object.ELF != nil { // otherwise its functions cannot be told apart
		at.offset = pc - m.Start + m.Offset
	}
	frame := t.places.number(at)
	if frame == known {
		if _, ok := t.firstMapping[m.Object]; !ok {
			t.firstMapping[m.Object] = *m
			if m.Object.ELF != nil {
				m.Object.ELF.Retain()
			}
		}
	}
	return Frame(frame)
}

// Row returns the row of a stack, which is leaf first and not empty.
func (t *Table) Row(stack []Frame, labels Labels) *Row {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&stack[0])), len(stack)*frameSize)
	k := key{unsafe.String(&bytes[0], len(bytes)), t.labels.number(labels)}
	row := t.rowOf[k]
	if row == nil {
		k.frames = string(bytes) // a copy
		row = &Row{key: k}
		t.rowOf[k] = row
		t.rows = append(t.rows, row)
	}
	return row
}

// Scale multiplies a column by a factor.
func (t *Table) Scale(column int, factor float64) {
	// Carrying each row's rounding to the next keeps the total right.
	var carry float64
	for _, row := range t.rows {
		if column < len(row.values) && row.values[column] != 0 {
			exact := float64(row.values[column])*factor + carry
			row.values[column] = int64(exact + 0.5)
			carry = exact - float64(row.values[column])
		}
	}
}

// A numbering gives each distinct value the next free number.
type numbering[T comparable] struct {
	values  []T
	numbers map[T]int
}

func (n *numbering[T]) number(value T) int {
	number, ok := n.numbers[value]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[T]int{}
		}
		number = len(n.values)
		n.numbers[value] = number
		n.values = append(n.values, value)
	}
	return number
}
