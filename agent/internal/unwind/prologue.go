package unwind

import "encoding/binary"

// A powerFrame is what a ppc64le function has done to the stack so far.
type powerFrame struct {
	links      int   // added to the back chain
	size       int64 // of those frames
	linkSaved  bool
	linkOffset int64 // from the caller's stack pointer
}

// scanPrologue follows the ppc64le ABI's idioms through code, ignoring branches. It is built on
// every machine, so that it can be fuzzed on any.
func scanPrologue(code []byte) powerFrame {
	var now, body powerFrame
	const none = 32
	linkCopy := uint32(none) // the register that mflr last filled
	for ; len(code) >= 4; code = code[4:] {
		op := binary.LittleEndian.Uint32(code)
		register, displacement := op>>21&31, int64(int16(op&^3))
		switch {
		case op&0xfc1fffff == 0x7c0802a6: // mflr
			linkCopy = register
		case op&0xfc1f0003 == 0xf8010000 && register == linkCopy: // std to d(r1)
			now.linkSaved, now.linkOffset, linkCopy = true, displacement-now.size, none
			body = now
		case op&0xffff0003 == 0xf8210001 && now.links < 2, // stdu r1, d(r1)
			op&0xffff07ff == 0x7c21016a && now.links == 0: // stdux r1, r1, rB
			now.links++
			now.size -= displacement
			body = now
		case op&0xffe00000 == 0x38200000, op == 0xe8210000, op&0xfc1f07ff == 0x7c010378: // addi, ld or mr to r1
			now.links, now.size = 0, 0
		case op&0xfc1fffff == 0x7c0803a6: // mtlr
			now.linkSaved = false
		case op == 0x4e800020, op&0xfc000003 == 0x48000000 && now.links == 0: // blr, or a tail call
			if body.links > 0 {
				now = body
			}
		}
	}
	return now
}
