package symbols

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// smallPrograms returns files in which most bytes matter.
func smallPrograms(t testing.TB) (programs [][]byte) {
	for source, debug := range map[string]string{"testdata/shapes.c": "-gdwarf-4", "testdata/classes.cc": "-g"} {
		data, err := os.ReadFile(testbed.CC(t, testbed.Native, source, debug, "-Wl,-z,noseparate-code,-z,norelro"))
		must(t, err)
		programs = append(programs, data)
	}
	slices.SortFunc(programs, bytes.Compare)
	return programs
}

// exercise asks everything of a file, and checks that it costs little.
func exercise(t *testing.T, data []byte) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if file, err := elffile.Open(safefile.FromBytes(data), "/nonexistent/program", nil); err == nil {
		defer file.Close()
		table := New(file)
		var offsets []uint64
		for offset := uint64(0x500); offset < 0x900; offset += 16 {
			addr, _ := file.Address(offset)
			file.FrameRow(addr)
			file.FunctionBounds(addr)
			offsets = append(offsets, offset)
		}
		named, _ := table.Frames(t.Context(), offsets)
		for i, frames := range named {
			if len(frames) == 0 || slices.ContainsFunc(frames, func(f Frame) bool { return f.Name == "" }) {
				t.Fatalf("at %#x: got %+v", offsets[i], frames)
			}
		}
		var parts []Part
		for addr := uint64(0x4000); addr < 0x4100; addr += 4 {
			variable, _ := file.VariableAt(addr)
			parts = append(parts, Part{variable.Addr, addr - variable.Addr, 4})
		}
		table.Fields(t.Context(), parts)
		_, _ = table.Find("store::insert")
		Near("hiden", table)
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 64<<20 {
		t.Fatalf("a file of %d bytes took %d MiB", len(data), used>>20)
	}
}

func FuzzFile(f *testing.F) {
	for _, program := range smallPrograms(f) {
		f.Add(program)
	}
	f.Fuzz(exercise)
}

func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, program := range smallPrograms(t) {
		parsed, err := elf.NewFile(bytes.NewReader(program))
		must(t, err)
		regions := [][2]uint64{{0, 1024}, {uint64(len(program) - 64*len(parsed.Sections)), uint64(64 * len(parsed.Sections))}}
		for _, s := range parsed.Sections {
			if s.FileSize > 0 && s.Type != elf.SHT_NOBITS {
				regions = append(regions, [2]uint64{s.Offset, s.FileSize})
			}
		}
		for _, region := range regions {
			for range 20 {
				damaged := slices.Clone(program)
				for range 1 + random.IntN(8) {
					damaged[region[0]+random.Uint64N(region[1])] = []byte{0, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(4)]
				}
				exercise(t, damaged)
			}
			exercise(t, program[:region[0]+region[1]/2])
		}
	}
}
