package disasm

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/ppc64/ppc64asm"
	"golang.org/x/arch/x86/x86asm"
)

// instruction is in the syntax of GNU objdump.
type instruction struct {
	address uint64
	size    int // 0 if not even that is known
	text    string
	target  uint64 // of a branch or a call, or 0
}

// A decoder decodes the start of code, which is not empty and is at an address.
type decoder func(code []byte, address uint64) instruction

var decoders = map[elf.Machine]decoder{
	elf.EM_X86_64: decodeAMD64, elf.EM_AARCH64: decodeARM64, elf.EM_PPC64: decodePPC64LE,
}

// decodeAll returns instructions that cover a function's code. After one of unknown size it goes on from the next
// address that is known to start an instruction: one that was sampled, or the target of an earlier branch.
func decodeAll(decode decoder, code []byte, start uint64, sampled []uint64) (instructions []instruction) {
	isStart := make([]bool, len(code))
	mark := func(address uint64) {
		if address-start < uint64(len(code)) {
			isStart[address-start] = true
		}
	}
	first, _ := slices.BinarySearch(sampled, start)
	last, _ := slices.BinarySearch(sampled, start+uint64(len(code)))
	for _, address := range sampled[first:max(first, last)] {
		mark(address)
	}

	for at := 0; at < len(code); {
		address := start + uint64(at)
		in := decodeOne(decode, code[at:], address)
		if in.size == 0 {
			in.size = len(code) - at
			if next := slices.Index(isStart[at+1:], true); next >= 0 {
				in.size = next + 1
			}
			in.text = fmt.Sprintf("(%d bytes that can't be decoded)", in.size)
		}
		in.address = address
		mark(in.target)
		instructions = append(instructions, in)
		at += in.size
	}
	return instructions
}

// decodeOne survives the panics of x/arch, which is not written for hostile code.
func decodeOne(decode decoder, code []byte, address uint64) (in instruction) {
	defer func() {
		if recover() != nil || in.size > len(code) {
			in = instruction{}
		}
	}()
	return decode(code, address)
}

// amd64Missing has the common instructions that x86asm does not know, or whose size it gets wrong.
var amd64Missing = map[string]string{
	"\xf3\x0f\x1e\xfa": "endbr64",
	"\xc5\xf8\x77":     "vzeroupper",
	"\xc5\xfc\x77":     "vzeroall",
}

func decodeAMD64(code []byte, address uint64) instruction {
	for _, size := range []int{3, 4} {
		if text, ok := amd64Missing[string(code[:min(size, len(code))])]; ok {
			return instruction{size: size, text: text}
		}
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 {
		return instruction{}
	}
	in := instruction{size: inst.Len, text: x86asm.GNUSyntax(inst, address, nil)}
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		in.target = address + uint64(inst.Len) + uint64(distance)
	}
	return in
}

func decodeARM64(code []byte, address uint64) instruction {
	if len(code) < 4 {
		return instruction{}
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return instruction{size: 4, text: arm64Atomic(binary.LittleEndian.Uint32(code))}
	}
	in := instruction{size: 4, text: strings.TrimSpace(arm64asm.GNUSyntax(inst))}
	for _, arg := range inst.Args {
		distance, ok := arg.(arm64asm.PCRel)
		if !ok {
			continue
		}
		absolute := address + uint64(distance)
		switch inst.Op {
		case arm64asm.ADRP:
			absolute &^= 0xfff
		case arm64asm.B, arm64asm.BL, arm64asm.CBZ, arm64asm.CBNZ, arm64asm.TBZ, arm64asm.TBNZ:
			in.target = absolute
		}
		in.text = strings.Replace(in.text, distance.String(), fmt.Sprintf("%#x", absolute), 1)
	}
	return in
}

// arm64Atomic writes a word that arm64asm does not know. It names the atomics of Armv8.1, since
// contended cache lines are waited for there.
func arm64Atomic(word uint32) string {
	field := func(low, bits uint) uint32 { return word >> low & (1<<bits - 1) }
	var name string
	var acquire, release uint32
	switch {
	case word&0x3fa07c00 == 0x08a07c00:
		name, acquire, release = "cas", field(22, 1), field(15, 1)
	case word&0x3f200c00 == 0x38200000 && field(12, 4) <= 8:
		names := []string{"ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin", "swp"}
		name, acquire, release = names[field(12, 4)], field(23, 1), field(22, 1)
	default:
		return fmt.Sprintf(".inst %#08x", word)
	}
	size := field(30, 2)
	name += "a"[:acquire] + "l"[:release] + []string{"b", "h", "", ""}[size]

	register := func(number uint32) string {
		width := "wwwx"[size : size+1]
		if number == 31 {
			return width + "zr"
		}
		return fmt.Sprint(width, number)
	}
	base := strings.ToLower(arm64asm.RegSP(arm64asm.X0 + arm64asm.Reg(field(5, 5))).String())
	return fmt.Sprintf("%s %s, %s, [%s]", name, register(field(16, 5)), register(field(0, 5)), base)
}

func decodePPC64LE(code []byte, address uint64) instruction {
	if len(code) < 4 {
		return instruction{}
	}
	inst, err := ppc64asm.Decode(code, binary.LittleEndian)
	if err != nil || inst.Op == 0 {
		return instruction{size: max(4, inst.Len), text: fmt.Sprintf(".long %#x", binary.LittleEndian.Uint32(code))}
	}
	in := instruction{size: inst.Len, text: ppc64asm.GNUSyntax(inst, address)}
	for _, arg := range inst.Args {
		if distance, ok := arg.(ppc64asm.PCRel); ok {
			in.target = address + uint64(distance)
		}
	}
	return in
}
