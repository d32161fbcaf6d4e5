// Package stacks adds up values by call stack, and turns the sums into a pprof profile.
package stacks

import (
	"slices"
	"unsafe"

	"github.com/google/pprof/profile"
)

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

// A Row stands for one stack with one set of labels.
type Row uint32

// A key is small because most rows differ only in their leaf, and share its callers.
type key struct {
	leaf            Frame
	callers, labels uint32
}

const (
	// capacity bounds the frames of all rows, and so the memory of the profile: about 1 GiB, for a
	// million of PostgreSQL's stacks.
	capacity = 1 << 26
	// rowCost is what a row takes besides, in frames.
	rowCost = 24
)

// A Table grows with the number of distinct stacks, not with the number of samples.
type Table struct {
	Places
	columns []*profile.ValueType
	values  [][]int64 // by column and row; missing ones are 0
	rows    numbering[key]
	callers numbering[string] // the bytes of a []Frame, innermost first
	labels  numbering[Labels]

	room       int // in frames
	overflowed bool
}

// NewTable returns a table without columns.
func NewTable() *Table {
	return &Table{Places: newPlaces(), room: capacity}
}

// Column returns the index of a sample type, adding it if it is new.
func (t *Table) Column(name, unit string) int {
	if i := slices.IndexFunc(t.columns, func(c *profile.ValueType) bool { return c.Type == name }); i >= 0 {
		return i
	}
	t.columns, t.values = append(t.columns, &profile.ValueType{Type: name, Unit: unit}), append(t.values, nil)
	return len(t.columns) - 1
}

// Row returns the row of a stack, which is leaf first and not empty. Once the table is full, a new
// stack keeps only its leaf and its nodes.
func (t *Table) Row(stack []Frame, labels Labels) Row {
	if t.room <= 0 {
		callers, known := t.callers.numbers[asString(stack[1:])]
		label, alsoKnown := t.labels.numbers[labels]
		if row, found := t.rows.numbers[key{stack[0], callers, label}]; found && known && alsoKnown {
			return Row(row)
		}
		if stack[0] != Lost {
			t.overflowed = true
			stack, labels = []Frame{stack[0], Truncated}, Labels{CPUNode: labels.CPUNode, MemNode: labels.MemNode}
		}
	}

	callers, known := t.callers.numbers[asString(stack[1:])]
	if !known {
		callers = t.callers.number(asString(slices.Clone(stack[1:])))
	}
	rows := len(t.rows.values)
	row := t.rows.number(key{stack[0], callers, t.labels.number(labels)})
	if int(row) == rows {
		t.room -= rowCost + len(stack)
	}
	return Row(row)
}

func (t *Table) callersOf(k key) []Frame {
	callers := t.callers.values[k.callers]
	return unsafe.Slice((*Frame)(unsafe.Pointer(unsafe.StringData(callers))), len(callers)/frameSize)
}

func asString(frames []Frame) string {
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(frames))), len(frames)*frameSize)
}

const frameSize = int(unsafe.Sizeof(Frame(0)))

// Add adds to a row's value in a column.
func (t *Table) Add(row Row, column int, value int64) {
	if missing := int(row) + 1 - len(t.values[column]); missing > 0 {
		t.values[column] = append(t.values[column], make([]int64, missing)...)
	}
	t.values[column][row] += value
}

// AddLost adds events that no stack describes to a column.
func (t *Table) AddLost(column int, value int64) {
	t.Add(t.Row([]Frame{Lost}, NoLabels), column, value)
}

// Scale multiplies a column by a factor.
func (t *Table) Scale(column int, factor float64) {
	// Carrying each row's rounding to the next keeps the total right.
	var carry float64
	values := t.values[column]
	for row, value := range values {
		if value != 0 {
			exact := float64(value)*factor + carry
			values[row] = int64(exact + 0.5)
			carry = exact - float64(values[row])
		}
	}
}

// A numbering gives each distinct value the next free number.
type numbering[T comparable] struct {
	values  []T
	numbers map[T]uint32
}

func (n *numbering[T]) number(value T) uint32 {
	number, ok := n.numbers[value]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[T]uint32{}
		}
		number = uint32(len(n.values))
		n.numbers[value] = number
		n.values = append(n.values, value)
	}
	return number
}
