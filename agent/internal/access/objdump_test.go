package access

import (
	"debug/elf"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

var elfMachines = map[testbed.Arch]elf.Machine{
	testbed.AMD64: elf.EM_X86_64, testbed.ARM64: elf.EM_AARCH64, testbed.PPC64LE: elf.EM_PPC64,
}

// A listed instruction is one line of objdump's output.
type listed struct {
	pc   uint64
	code []byte // from the instruction to the end of the section
	text string
}

// disassemble lists the text section of a file.
func disassemble(t testing.TB, arch testbed.Arch, path string) (listing []listed) {
	t.Helper()
	testbed.Need(t, arch.Tool("objdump"))
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	section := file.Section(".text")
	code, err := section.Data()
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(arch.Tool("objdump"), "-dz", "--no-show-raw-insn", "-j", ".text", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		address, text, ok := strings.Cut(strings.TrimSpace(line), ":\t")
		if pc, err := strconv.ParseUint(address, 16, 64); ok && err == nil {
			listing = append(listing, listed{pc, code[pc-section.Addr:], strings.Join(strings.Fields(text), " ")})
		}
	}
	return listing
}

// named returns a thread whose registers all differ, and their values by objdump's names.
func named(arch testbed.Arch) (*Thread, map[string]uint64) {
	thread, values := &Thread{}, map[string]uint64{}
	amd64Names := strings.Fields("r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi - - - - rsp")
	for n := range registerCount {
		value := uint64(n+1) * 0x1_0101_0100
		thread.Registers = append(thread.Registers, value)
		if arch != testbed.AMD64 {
			values[fmt.Sprint("x", n)], values[fmt.Sprint("r", n)], values["sp"] = value, value, value
			values[fmt.Sprint("w", n)] = uint64(uint32(value))
		} else if n < len(amd64Names) {
			values[amd64Names[n]] = value
		}
	}
	return thread, values
}

var (
	amd64Operand = regexp.MustCompile(`(-?0x\w+)?\((?:%(r\w+))?(?:,%(r\w+),(\d))?\)`)
	amd64Ignored = regexp.MustCompile(`nop|lea |call|jmp|%[fges]s:|%ds:|\(%e`)
	arm64Operand = regexp.MustCompile(`\[(x\d+|sp)(?:, #(-?\d+)|, ([xw]\w+)(?:, \w+(?: #(\d))?)?)?\]`)
	arm64Ignored = regexp.MustCompile(`^(st2?z?2?g|ldg)|mul vl`)
	ppc64Offset  = regexp.MustCompile(`^(?:l|st)\S+ \w+,(-?\d+)\((\w+)\)$`)
	ppc64Indexed = regexp.MustCompile(`^(?:l|st)\w+x\.? \w+,(\w+),(r\d+)`)
)

// addressIn reads the address from objdump's text, if it has one of the common forms.
func addressIn(arch testbed.Arch, text string, next uint64, values map[string]uint64) (address uint64, ok bool) {
	number := func(s string) uint64 {
		n, _ := strconv.ParseInt(s, 0, 64)
		return uint64(n)
	}
	values["rip"] = next
	if m := amd64Operand.FindStringSubmatch(text); arch == testbed.AMD64 && m != nil {
		return number(m[1]) + values[m[2]] + values[m[3]]*number(m[4]), !amd64Ignored.MatchString(text)
	}
	if m := arm64Operand.FindStringSubmatch(text); arch == testbed.ARM64 && m != nil {
		return values[m[1]] + number(m[2]) + values[m[3]]<<number(m[4]), !arm64Ignored.MatchString(text)
	}
	if m := ppc64Offset.FindStringSubmatch(text); arch == testbed.PPC64LE && m != nil {
		return number(m[1]) + values[m[2]], true
	}
	if m := ppc64Indexed.FindStringSubmatch(text); arch == testbed.PPC64LE && m != nil {
		return values[m[1]] + values[m[2]], true
	}
	return 0, false
}

var storeText = map[testbed.Arch]*regexp.Regexp{
	testbed.AMD64:   regexp.MustCompile(`^(lock |xchg|v?mov\w* [%$][^(]*,[^,]*\(|(add|sub|or|and)[bwlq]? [%$]\w+,|set|fst)`),
	testbed.ARM64:   regexp.MustCompile(`^(st|cas|swp|ld(add|clr|set|eor|a?x))`),
	testbed.PPC64LE: regexp.MustCompile(`^(st|l.arx)`),
}

var loadText = map[testbed.Arch]*regexp.Regexp{
	testbed.AMD64:   regexp.MustCompile(`^(cmp[bwlq]? |test|prefetch|push|fld|[^x]\w+ [^%$]*\(.*\),%\w+$)`),
	testbed.ARM64:   regexp.MustCompile(`^(ldu?r|ldp|ld1|ldar|prfm)`),
	testbed.PPC64LE: regexp.MustCompile(`^l(.z|d |dx|.a |x|f|v)`),
}

func compareWithObjdump(t *testing.T, arch testbed.Arch, path string) {
	listing := disassemble(t, arch, path)
	thread, values := named(arch)
	var undecoded, compared, wrong int
	for n, l := range listing[:len(listing)-1] {
		m := machines[elfMachines[arch]]
		i := m.decode(l.code, l.pc)
		_, target := m.outline(l.code, l.pc)
		if i.length == 0 {
			undecoded++
			t.Logf("not decoded: %s", l.text)
			continue
		}
		var fault string
		want, has := addressIn(arch, l.text, i.end(), values)
		switch {
		case i.end() != listing[n+1].pc && !strings.HasPrefix(l.text, "f"): // objdump joins fwait to what follows
			fault = fmt.Sprintf("length %d", i.length)
		case target != i.target:
			fault = fmt.Sprintf("target %#x in outline, and %#x", target, i.target)
		case !has || i.end() != listing[n+1].pc:
		case i.operand.address == nil:
			fault = "no access"
		case i.operand.write && loadText[arch].MatchString(l.text), !i.operand.write && storeText[arch].MatchString(l.text):
			fault = fmt.Sprintf("write is %v", i.operand.write)
		default:
			compared++
			if got, _ := i.operand.address.evaluate(thread); got != want {
				fault = fmt.Sprintf("address %#x, want %#x", got, want)
			}
		}
		if fault != "" {
			if wrong++; wrong <= 20 {
				t.Errorf("%x %s: %s", l.pc, l.text, fault)
			}
		}
	}
	t.Logf("%d instructions, %d not decoded, %d addresses compared, %d wrong", len(listing), undecoded, compared, wrong)
	if undecoded > 0 || compared < len(listing)/10 {
		t.Error("too few were decoded or compared")
	}
}

// The C library has hand-written vector and atomic code beside the compiler's.
func TestAgreesWithObjdumpOnLibc(t *testing.T) {
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			testbed.Need(t, arch.Tool("gcc"))
			path, err := exec.Command(arch.Tool("gcc"), "-print-file-name=libc.so.6").Output()
			if err != nil {
				t.Fatal(err)
			}
			compareWithObjdump(t, arch, strings.TrimSpace(string(path)))
		})
	}
}
