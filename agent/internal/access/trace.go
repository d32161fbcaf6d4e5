package access

import "math/rand/v2"

// A trace runs a path of instructions on symbols in place of numbers. Equal values are one node,
// so they compare equal as pointers.
type trace struct {
	registers [registerCount]*expr
	nodes     []*expr // each after its operands
	interned  map[expr]*expr
	// memory has the values that the path has loaded and stored.
	memory map[cell]*expr
	// overwritten has the loads that would now give another value.
	overwritten map[*expr]bool
}

type cell struct {
	address *expr
	size    int
}

func newTrace() *trace {
	return &trace{interned: map[expr]*expr{}, memory: map[cell]*expr{}, overwritten: map[*expr]bool{}}
}

func (t *trace) intern(e expr) *expr {
	node := t.interned[e]
	if node == nil {
		node = new(e)
		t.interned[e] = node
		t.nodes = append(t.nodes, node)
	}
	return node
}

func (t *trace) newUnknown() *expr { return t.intern(expr{n: uint64(len(t.nodes))}) }

// valueOf returns the value that an instruction's expression has at this point of the path.
func (t *trace) valueOf(e *expr) *expr {
	switch e.op {
	case opUnknown:
		return t.newUnknown()
	case opConstant, opBias:
		return t.intern(*e)
	case opRegister:
		if t.registers[e.n] == nil {
			t.registers[e.n] = t.newUnknown()
		}
		return t.registers[e.n]
	case opLoad:
		from := cell{t.valueOf(e.a), int(e.n)}
		if t.memory[from] == nil {
			t.memory[from] = t.intern(expr{op: opLoad, a: from.address, n: e.n})
		}
		return t.memory[from]
	}
	return t.intern(expr{op: e.op, a: t.valueOf(e.a), b: t.valueOf(e.b)})
}

// run steps over an instruction, and returns the address that it used, or nil.
func (t *trace) run(i *instruction) (address *expr) {
	values := make([]*expr, len(i.results))
	for n, r := range i.results {
		values[n] = t.valueOf(r.value)
	}
	if i.operand.address != nil {
		address = t.valueOf(i.operand.address)
	}
	if i.operand.write {
		t.store(cell{address, i.operand.size}, i.stored)
	}
	for n, r := range i.results {
		t.registers[r.register] = values[n]
	}
	return address
}

func (t *trace) store(to cell, value *expr) {
	if old := t.memory[to]; old != nil && old.op == opLoad && old.a == to.address {
		t.overwritten[old] = true
	}
	if value == nil {
		value = unknown
	}
	t.memory[to] = t.valueOf(zeroExtend(value, 8*to.size))
}

// distance returns to minus from if that is a small constant, and otherwise 0.
// It tries random values for all that is unknown, which is simpler than algebra and sees through extensions.
func (t *trace) distance(from, to *expr) int {
	var distances [2]int64
	for try := range distances {
		random := rand.NewPCG(uint64(try), 1)
		values := make(map[*expr]uint64, len(t.nodes))
		for _, node := range t.nodes {
			switch {
			case node.op == opConstant:
				values[node] = node.n
			case node.b == nil:
				values[node] = random.Uint64() >> 34 // so that 32 bits don't overflow
			default:
				values[node] = node.op.of(values[node.a], values[node.b])
			}
		}
		distances[try] = int64(values[to] - values[from])
	}
	if distances[0] != distances[1] || distances[0] != int64(int16(distances[0])) {
		return 0
	}
	return int(distances[0])
}

// maxFormulaSize bounds the work for each sample. Sharing makes a tree's size exponential in the path's.
const maxFormulaSize = 256

// solve returns a formula for goal, in terms of the registers at a point where they held sampled.
// It is nil if they don't determine it. With reload, the formula may repeat the path's loads.
func (t *trace) solve(goal *expr, sampled *[registerCount]*expr, reload bool) *expr {
	formulas := map[*expr]*expr{}
	for number, value := range sampled {
		if value != nil {
			formulas[value] = register(number)
		}
	}
	for known := -1; formulas[goal] == nil && len(formulas) > known; {
		known = len(formulas)
		for _, node := range t.nodes {
			if node.op != opLoad || reload && !t.overwritten[node] {
				deduce(formulas, node)
			}
		}
	}
	if formulas[goal].size(maxFormulaSize) == maxFormulaSize {
		return nil
	}
	return formulas[goal]
}

// deduce adds the formula for a node from those of its operands, or for one operand from the rest.
func deduce(formulas map[*expr]*expr, node *expr) {
	whole, a, b := formulas[node], formulas[node.a], formulas[node.b]
	switch {
	case node.op == opUnknown:
	case whole == nil:
		if (a != nil || node.a == nil) && (b != nil || node.b == nil) {
			formulas[node] = &expr{op: node.op, a: a, b: b, n: node.n}
		}
	case a == nil && b != nil:
		if inverse, ok := inverses[node.op]; ok {
			formulas[node.a] = apply(inverse, whole, b)
		}
	case a != nil && b == nil && node.op == opSub:
		formulas[node.b] = apply(opSub, a, whole)
	case a != nil && b == nil:
		if inverse, ok := inverses[node.op]; ok {
			formulas[node.b] = apply(inverse, whole, a)
		}
	}
}

var inverses = map[operator]operator{opAdd: opSub, opSub: opAdd, opXor: opXor}
