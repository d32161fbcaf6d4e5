package unwind

import "testing"

const usualPrologue = "\xa6\x02\x08\x7c" + "\x10\x00\x01\xf8" + "\xe1\xff\x21\xf8" // mflr r0; std r0, 16(r1); stdu r1, -32(r1)

func TestScanFollowsTheUsualPrologue(t *testing.T) {
	for i, want := range []powerFrame{{}, {}, {linkSaved: true, linkOffset: 16}, {links: 1, size: 32, linkSaved: true, linkOffset: 16}} {
		if got := scanPrologue([]byte(usualPrologue[:4*i])); got != want {
			t.Errorf("after %d instructions: got %+v, want %+v", i, got, want)
		}
	}
}

func FuzzScanPrologue(f *testing.F) {
	f.Add([]byte(usualPrologue))
	f.Fuzz(func(t *testing.T, code []byte) {
		if frame := scanPrologue(code); frame.links < 0 || frame.links > 2 {
			t.Errorf("%+v", frame)
		}
	})
}
