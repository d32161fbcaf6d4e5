package spaces

import (
	"strings"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add("\x0a" + strings.Repeat("\x00", 71) + "/bin/sh\x00" + "the time")
	f.Add("\x0a" + strings.Repeat("\x00", 31))
	f.Fuzz(func(t *testing.T, record string) {
		if c, ok := decode([]byte(record)); ok != (c.kind != 0) || !strings.Contains(record, c.region.path) {
			t.Errorf("%+v, %v", c, ok)
		}
	})
}
