package prologue

import "testing"

const usual = "\xa6\x02\x08\x7c" + "\x10\x00\x01\xf8" + "\xe1\xff\x21\xf8" // mflr r0; std r0, 16(r1); stdu r1, -32(r1)

func TestScanFollowsTheUsualPrologue(t *testing.T) {
	for i, want := range []Frame{{}, {}, {LinkSaved: true, LinkOffset: 16}, {Links: 1, size: 32, LinkSaved: true, LinkOffset: 16}} {
		if got := Scan([]byte(usual[:4*i])); got != want {
			t.Errorf("after %d instructions: got %+v, want %+v", i, got, want)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(usual))
	f.Fuzz(func(t *testing.T, code []byte) {
		if frame := Scan(code); frame.Links < 0 || frame.Links > 2 {
			t.Errorf("%+v", frame)
		}
	})
}
