// Package symbols names the addresses of a profile, and finds functions by
// name for probes.
package symbols

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// Frame is a function, and the place in it that an address stands for.
type Frame struct {
	Name       string // as a programmer writes it
	SystemName string // as the linker knows it
	File       string
	Line       int
	StartLine  int
}

// Table knows the functions of one file.
type Table struct {
	file     *elffile.File
	imports  func() func(slot uint64) string
	readable map[string]string
}

// New returns the table of a file. It reads nothing yet.
func New(file *elffile.File) *Table {
	return &Table{file: file, imports: sync.OnceValue(file.Imports), readable: map[string]string{}}
}

// Frames returns the functions at each offset in the file: those that are inlined there, innermost
// first, and then the one that holds them. There is always one.
//
// The error says why some lack a name, a line or an inlined call. Once the context is done, only
// the symbols are consulted.
func (t *Table) Frames(ctx context.Context, offsets []uint64) ([][]Frame, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dwarfTimeout, errSlow)
	defer cancel()
	source := readSourceInfo(ctx, t.file)
	frames := make([][]Frame, len(offsets))
	for i, offset := range offsets {
		frames[i] = t.framesAt(source, offset)
	}
	return frames, cmp.Or(t.file.Refusal(), source.stopErr)
}

func (t *Table) framesAt(source *sourceInfo, offset uint64) []Frame {
	addr, ok := t.file.Address(offset)
	if !ok {
		return []Frame{FileFrame(t.file.Path)}
	}
	if frames := t.goFrames(addr); frames != nil {
		return frames
	}
	if slot, ok := t.file.PLTSlot(addr); ok {
		if name := t.imports()(slot); name != "" {
			name += elffile.PLTSuffix
			return []Frame{{Name: readable(name), SystemName: name}}
		}
	}
	frames := source.frames(addr)
	outer := &frames[len(frames)-1]
	if symbol, ok := t.file.SymbolAt(addr); ok {
		outer.SystemName = symbol.Name()
	}
	for i := range frames {
		f := &frames[i]
		f.Name = t.readableName(f.SystemName)
		if f.Name == "" {
			f.Name = t.nameByStart(addr)
			f.SystemName = f.Name
		}
	}
	return frames
}

func (t *Table) goFrames(addr uint64) []Frame {
	function, ok := t.file.Go().Lookup(addr)
	if !ok {
		return nil
	}
	var frames []Frame
	for _, p := range function.Positions(addr) {
		if p.Function == "" {
			return nil
		}
		frames = append(frames, Frame{
			Name: p.Function, SystemName: p.Function, File: p.File, Line: p.Line, StartLine: p.StartLine,
		})
	}
	return frames
}

func (t *Table) readableName(symbol string) string {
	name, ok := t.readable[symbol]
	if !ok {
		name = readable(symbol)
		t.readable[symbol] = name
	}
	return name
}

// nameByStart names a function without a symbol by its file and its first address.
func (t *Table) nameByStart(addr uint64) string {
	if start, ok := t.file.FunctionStart(addr); ok {
		return fmt.Sprintf("%s+%#x", path.Base(t.file.Path), start)
	}
	return FileFrame(t.file.Path).Name
}

// FileFrame is the frame of code in a file when not even its function's start is known.
func FileFrame(file string) Frame {
	name := "[" + strings.Trim(path.Base(file), "[]") + "]"
	return Frame{Name: name, SystemName: name}
}
