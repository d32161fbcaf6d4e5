package disasm

import (
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results/profiles"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// symbolOf returns a function of loop.c, whose addresses are its offsets.
func symbolOf(t testing.TB, program, name string) elf.Symbol {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	return symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })]
}

func build(t testing.TB, arch testbed.Arch) string {
	t.Helper()
	return testbed.CC(t, arch, "testdata/loop.c", "-g", "-O1", "-fPIE", "-pie", "-Wl,--build-id=0xfeedface")
}

func TestFunctions(t *testing.T) {
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			program := build(t, arch)
			stripped := filepath.Join(t.TempDir(), "stripped")
			testbed.Capture(t, exec.Command(arch.Tool("strip"), "-o", stripped, program)).Succeeded(t)
			functions := func(path string, offset uint64) *profiles.Code {
				mapping := &profile.Mapping{File: path, BuildID: "feedface"}
				code, err := Options{}.Functions(t.Context(), mapping, []uint64{offset})
				if err != nil {
					t.Fatal(err)
				}
				return code
			}

			want := slices.Sorted(maps.Keys(objdump(t, arch, "--disassemble=sum", program)))
			for _, path := range []string{program, stripped} {
				var got []uint64
				for _, in := range functions(path, want[len(want)/2]).Instructions {
					got = append(got, in.Address)
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s: the instructions are at %x, want %x", path, got, want)
				}
			}

			code := functions(program, want[0])
			i := slices.IndexFunc(code.Instructions, func(in profiles.Instruction) bool {
				return len(in.Lines) == 2 && in.Lines[0].Function.Name == "square" && in.Lines[1].Line == 13
			})
			if i < 0 {
				t.Fatal("no instruction is of the inlined call")
			}
			line := code.Instructions[i].Lines[0]
			if source, err := code.Source(line.Function.Filename); err != nil || source[line.Line-1] != "\treturn x * x;" {
				t.Errorf("line %d of %q (%v)", line.Line, source, err)
			}
			callsSum := func(in profiles.Instruction) bool { return strings.HasSuffix(in.Text, " <sum>") }
			if !slices.ContainsFunc(functions(program, symbolOf(t, program, "main").Value).Instructions, callsSum) {
				t.Error("main has no call of sum")
			}
		})
	}
}

func TestOnlyTheRecordedBinaryIsRead(t *testing.T) {
	program := build(t, testbed.Native)
	sum := symbolOf(t, program, "sum").Value
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		options       Options
		file, buildID string
		offset        uint64
		want          string
	}{
		{Options{}, program, "0badf00d", sum, "has the build ID feedface, but the profile is of 0badf00d"},
		{Options{Binary: program}, "/gone", "0badf00d", sum, "has the build ID feedface"},
		{Options{Binary: program}, "/gone", "feedface", sum, ""},
		{Options{}, "/gone", "feedface", sum, "no such file or directory; give the binary"},
		{Options{}, program, "", sum, "has changed since the recording"},
		{Options{Recorded: time.Now().Add(time.Second)}, program, "", sum, ""},
		{Options{Binary: program}, "/gone", "", sum, ""},
		{Options{}, program, "feedface", 1 << 40, "no code at the sampled offset"},
		{Options{}, pipe, "feedface", sum, "not a regular file"},
		{Options{}, "testdata/loop.c", "feedface", sum, "not a 64-bit little-endian ELF"},
		{Options{}, "[kernel.kallsyms]", "feedface", sum, "in no file"},
	} {
		_, err := c.options.Functions(t.Context(), &profile.Mapping{File: c.file, BuildID: c.buildID}, []uint64{c.offset})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestSources(t *testing.T) {
	folder := t.TempDir()
	write := func(name string, mode os.FileMode, age time.Duration) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte("one\r\ntwo"), mode); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	program, link := write("program", 0o755, time.Minute), filepath.Join(folder, "link.c")
	if err := os.Symlink(write("passwords", 0o644, time.Hour), link); err != nil {
		t.Fatal(err)
	}
	check := func(folder, path, want string) {
		t.Helper()
		binary, err := os.Stat(program)
		if err != nil {
			t.Fatal(err)
		}
		lines, err := sources{folder, binary}.lines(path)
		if want == "" && !slices.Equal(lines, []string{"one", "two"}) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q and %v, want %q", path, lines, err, want)
		}
	}
	private := write("private.c", 0o600, time.Hour)
	check("", private, "")
	check("", write("edited.c", 0o644, 0), "newer than the binary")
	check(folder, "/build/src/../edited.c", "")
	check(folder, "/build/gone.c", "is not in "+folder)
	check("", "/build/gone.c", "--source")
	check("", filepath.Join(folder, "passwords"), "named like source code")
	check("", link, "named like source code")

	t.Run("another user's binary", func(t *testing.T) {
		testbed.NeedRoot(t)
		if err := os.Chown(program, 65534, 65534); err != nil {
			t.Fatal(err)
		}
		check("", private, "is private")
	})
}

func FuzzRead(f *testing.F) {
	program := testbed.CC(f, testbed.Native, "testdata/loop.c", "-g", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code")
	data, err := os.ReadFile(program)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data, symbolOf(f, program, "sum").Value)
	f.Fuzz(func(t *testing.T, data []byte, offset uint64) {
		file, err := elffile.Open(safefile.FromBytes(data), "program", nil)
		if err != nil {
			return
		}
		defer file.Close()
		if code, err := read(t.Context(), file, []uint64{offset}); err == nil && len(code.Instructions) == 0 {
			t.Error("there is neither code nor an error")
		}
	})
}
