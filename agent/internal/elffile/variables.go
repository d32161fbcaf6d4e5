package elffile

import (
	"debug/elf"
	"sort"
)

// Bias returns what the loader added to the file's addresses, given a mapping of its code.
func (f *File) Bias(start, end, offset uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < offset+(end-start) && offset < p.Off+p.Filesz {
			return start - (p.Vaddr - p.Off + offset), true
		}
	}
	return 0, false
}

// Segment returns the loaded segment that holds addr, with its bss.
func (f *File) Segment(addr uint64) (*elf.ProgHeader, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Memsz {
			return &p.ProgHeader, true
		}
	}
	return nil, false
}

// VariableAt returns the global variable that holds addr.
func (f *File) VariableAt(addr uint64) (Symbol, bool) {
	variables := f.variables()
	end := sort.Search(len(variables), func(i int) bool { return variables[i].Addr > addr })
	var best Symbol
	for i := end - 1; i >= max(end-maxAliases, 0) && variables[i].Addr == variables[end-1].Addr; i-- {
		if s := variables[i]; addr-s.Addr < s.Size && (best.Size == 0 || compareAliases(s, best) < 0) {
			best = s
		}
	}
	return best, best.Size > 0
}

func (s Symbol) isVariable() bool { return elf.ST_TYPE(s.info) == elf.STT_OBJECT && s.Size > 0 }

// FunctionBounds returns where the function that holds addr starts and ends.
func (f *File) FunctionBounds(addr uint64) (start, end uint64, ok bool) {
	if function, ok := f.Go().Lookup(addr); ok {
		return function.Entry, function.End, true
	}
	for _, table := range f.frames() {
		if start, end, ok := table.Bounds(addr); ok {
			return start, end, true
		}
	}
	symbol, ok := f.SymbolAt(addr)
	return symbol.Addr, symbol.Addr + symbol.Size, ok && symbol.Size > 0
}
