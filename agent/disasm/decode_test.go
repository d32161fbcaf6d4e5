package disasm

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

var objdumpLine = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t(\S.*)$`)

// objdump returns the text of each instruction, by address.
func objdump(t *testing.T, arch testbed.Arch, args ...string) map[uint64]string {
	t.Helper()
	testbed.Need(t, arch.Tool("objdump"))
	cmd := exec.Command(arch.Tool("objdump"), append([]string{"-z", "--no-show-raw-insn"}, args...)...)
	texts := map[uint64]string{}
	for _, match := range objdumpLine.FindAllStringSubmatch(testbed.Capture(t, cmd).Succeeded(t).Stdout, -1) {
		address, _ := strconv.ParseUint(match[1], 16, 64)
		texts[address] = strings.Join(strings.Fields(match[2]), " ")
	}
	return texts
}

// A static program has the C library's string functions, in every vector extension.
func TestInstructionsStartWhereObjdumpsDo(t *testing.T) {
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			program := testbed.CC(t, arch, "testdata/loop.c", "-static")
			want := objdump(t, arch, "-d", "-j", ".text", program)
			file, err := elf.Open(program)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			section := file.Section(".text")
			code, err := section.Data()
			if err != nil {
				t.Fatal(err)
			}

			var unknown, wrong int
			for address, text := range want {
				in := decodeOne(decoders[file.Machine], code[address-section.Addr:], address)
				end := address + uint64(in.size)
				if in.size == 0 || in.text[0] == '.' && text[0] != '.' {
					unknown++
					continue
				}
				next := address + 1
				for want[next] == "" && next < section.Addr+section.Size {
					next++
				}
				isLinked := in.target == 0 || in.target == address || strings.Contains(text, fmt.Sprintf("%x <", in.target))
				if end != next || !isLinked {
					if wrong++; wrong < 10 {
						t.Errorf("%#x is %q of %d bytes, and in objdump %q of %d", address, in.text, in.size, text, next-address)
					}
				}
			}
			t.Logf("%d of %d instructions are unknown", unknown, len(want))
			if len(want) < 10_000 || unknown > len(want)/50 {
				t.Errorf("%d of %d instructions are unknown", unknown, len(want))
			}
		})
	}
}

func TestARM64AtomicsReadAsInObjdump(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var code []byte
	for range 500 {
		// With the target 31, objdump has aliases such as stadd.
		operands := random.Uint32() &^ 1
		operation := 0x38200000 | operands&0xc0df03ff | random.Uint32N(9)<<12
		for _, word := range []uint32{operation, 0x08a07c00 | operands&0xc05f83ff} {
			code = append(code, byte(word), byte(word>>8), byte(word>>16), byte(word>>24))
		}
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o644); err != nil {
		t.Fatal(err)
	}
	want := objdump(t, testbed.ARM64, "-D", "-b", "binary", "-m", "aarch64", path)
	for _, in := range decodeAll(decodeARM64, code, 0, nil) {
		if in.text != want[in.address] {
			t.Fatalf("got %q, want %q", in.text, want[in.address])
		}
	}
}

func TestDecodingResumesOnlyWhereAnInstructionStarts(t *testing.T) {
	const jumpOverThree, invalid, nop, ret = "\xeb\x03", "\x06", "\x90", "\xc3"
	code := jumpOverThree + invalid + nop + nop + nop + invalid + nop + ret
	var got []string
	for _, in := range decodeAll(decodeAMD64, []byte(code), 0x1000, []uint64{0x1008}) {
		got = append(got, in.text)
	}
	const want = "jmp 0x1005; (3 bytes that can't be decoded); nop; (2 bytes that can't be decoded); ret"
	if got := strings.TrimSuffix(strings.Join(got, "; "), "q"); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\xf0\x48\x0f\xc1\x07\xc5\xf8\x77\x62\xf1\xfe\x48\x6f\x06\xc4"))
	f.Add([]byte("\x20\x00\xe0\xf8\x00\x00\x00\x06\x00\x00\x00\x94"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for machine, decode := range decoders {
			end := uint64(0x1000)
			for _, in := range decodeAll(decode, code, end, []uint64{0x1003}) {
				if in.address != end || in.size <= 0 || in.text == "" {
					t.Fatalf("%s: %+v follows %#x", machine, in, end)
				}
				end += uint64(in.size)
			}
			if end != 0x1000+uint64(len(code)) {
				t.Errorf("%s: the instructions end at %#x", machine, end)
			}
		}
	})
}
