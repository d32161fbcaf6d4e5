package sideband

import (
	"strings"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add("\x0a" + strings.Repeat("\x00", 71) + "/bin/sh\x00" + "the time")
	f.Add("\x0a" + strings.Repeat("\x00", 31))
	f.Fuzz(func(t *testing.T, record string) {
		if change, ok := decode([]byte(record)); ok != (change.Kind != 0) || !strings.Contains(record, change.Path) {
			t.Errorf("%+v, %v", change, ok)
		}
	})
}
