package compare

import (
	"strings"
	"testing"
)

func TestTailKeepsTheEnd(t *testing.T) {
	var output tail
	for _, text := range []string{"start", strings.Repeat("x", 3*tailBytes), "cause\n"} {
		_, _ = output.Write([]byte(text))
	}
	if got := output.report("output"); len(got) > tailBytes+30 || !strings.HasSuffix(got, "xcause") || !strings.Contains(got, "ended") {
		t.Errorf("got %d bytes: %.40q...", len(got), got)
	}
}
