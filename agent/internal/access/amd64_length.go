package access

import "encoding/binary"

// Finding where the instructions of a function start is most of this package's work, and x86asm takes
// thirty times as long over each as its length needs. So lengths come from these two opcode maps:
//
//	.  nothing follows the opcode        m  a ModRM operand         p  it is a prefix
//	b  an immediate byte                 B  ModRM and a byte        x  it is invalid
//	z  2 or 4 bytes, by operand size     Z  ModRM and those         v  it starts VEX or EVEX
//	j  a 1-byte branch                   J  a 4-byte branch         *  see operandBytes
const (
	amd64OneByte = "" +
		"mmmmbzxxmmmmbzx*" + "mmmmbzxxmmmmbzxx" + "mmmmbzpxmmmmbzpx" + "mmmmbzpxmmmmbzpx" +
		"pppppppppppppppp" + "................" + "xxvmppppzZbB...." + "jjjjjjjjjjjjjjjj" +
		"BZxBmmmmmmmmmmmm" + "..........x....." + "****....bz......" + "bbbbbbbb********" +
		"BB*.vvBZ*.*..bx." + "mmmmxxx.mmmmmmmm" + "jjjjbbbb*Jxj...." + "p.pp..**......mm"
	amd64TwoByte = "" +
		"mmmmx.....x.xm.B" + "mmmmmmmmmmmmmmmm" + "mmmmxxxxmmmmmmmm" + "......x.*x*xxxxx" +
		"mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "BBBBmmm.mmxxmmmm" +
		"JJJJJJJJJJJJJJJJ" + "mmmmmmmmmmmmmmmm" + "...mBmxx...mBmmm" + "mmmmmmmmmmBmmmmm" +
		"mmBmBBBm........" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm" + "mmmmmmmmmmmmmmmm"

	amd64MaxLength = 15
)

// outlineAMD64 implements machine.outline.
func outlineAMD64(code []byte, pc uint64) (length int, target uint64) {
	var padded [2 * amd64MaxLength]byte
	copy(padded[:amd64MaxLength], code)

	at, operandSize := 0, 4
	for ; amd64OneByte[padded[at]] == 'p'; at++ {
		if prefix := padded[at]; prefix == 0x66 {
			operandSize = 2
		} else if prefix&0xf8 == 0x48 { // REX.W
			operandSize = 8
		}
	}
	opcode := padded[at]
	form, opcodeLength := amd64Form(padded[at:])
	at += opcodeLength

	switch form {
	case 'x':
		return 0, 0
	case 'j':
		at++
		target = pc + uint64(at) + uint64(int8(padded[at-1]))
	case 'J':
		at += 4
		target = pc + uint64(at) + uint64(int32(binary.LittleEndian.Uint32(padded[at-4:])))
	default:
		at += operandBytes(form, opcode, padded[at:], operandSize)
	}
	if at > min(len(code), amd64MaxLength) {
		return 0, 0
	}
	return at, target
}

// amd64Form returns the letter of the opcode at the start of code, and the opcode's length.
func amd64Form(code []byte) (form byte, length int) {
	const escape, escape38, escape3a = 0x0f, 0x38, 0x3a
	var opcodeMap byte
	switch {
	case code[0] == escape && code[1] == escape38:
		opcodeMap, length = 2, 3
	case code[0] == escape && code[1] == escape3a:
		opcodeMap, length = 3, 3
	case code[0] == escape:
		opcodeMap, length = 1, 2
	case code[0] == 0xc5: // VEX in two bytes
		opcodeMap, length = 1, 3
	case code[0] == 0xc4: // in three
		opcodeMap, length = code[1]&0x1f, 4
	case code[0] == 0x62: // EVEX
		opcodeMap, length = code[1]&7, 5
	default:
		return amd64OneByte[code[0]], 1
	}
	switch form = amd64TwoByte[code[length-1]]; {
	case opcodeMap == 3:
		return 'B', length
	case opcodeMap != 1, code[0] != escape && form != 'B' && code[length-1] != 0x77: // all but vzeroupper
		return 'm', length
	}
	return form, length
}

// operandBytes returns the length of what follows an opcode.
func operandBytes(form, opcode byte, operands []byte, operandSize int) int {
	z := 4
	if operandSize == 2 {
		z = 2
	}
	switch form {
	case '.':
		return 0
	case 'b':
		return 1
	case 'z':
		return z
	case 'm':
		return modRMBytes(operands)
	case 'B':
		return modRMBytes(operands) + 1
	case 'Z':
		return modRMBytes(operands) + z
	}
	switch isTest := operands[0]>>3&7 < 2; {
	case opcode >= 0xa0 && opcode <= 0xa3: // mov with a whole address
		return 8
	case opcode >= 0xb8 && opcode <= 0xbf: // mov with a whole value
		return operandSize
	case opcode == 0xc2 || opcode == 0xca: // ret
		return 2
	case opcode == 0xc8: // enter
		return 3
	case opcode == 0xe8: // call
		return 4
	case opcode == 0xf6 && isTest:
		return modRMBytes(operands) + 1
	case opcode == 0xf7 && isTest:
		return modRMBytes(operands) + z
	}
	return modRMBytes(operands)
}

// modRMBytes returns the length of a ModRM byte with its SIB byte and displacement.
func modRMBytes(operands []byte) int {
	mode, base, length := operands[0]>>6, operands[0]&7, 1
	if mode != 3 && base == 4 {
		base, length = operands[1]&7, 2
	}
	switch {
	case mode == 1:
		return length + 1
	case mode == 2, mode == 0 && base == 5:
		return length + 4
	}
	return length
}
