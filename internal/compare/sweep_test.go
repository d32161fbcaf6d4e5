package compare

import (
	"slices"
	"strings"
	"testing"
)

func TestScanAddsExactly(t *testing.T) {
	p, err := Scan("x", "0.1", "0.3", "0.05")
	if want := []string{"0.1", "0.15", "0.2", "0.25", "0.3"}; err != nil || !slices.Equal(p.Values, want) {
		t.Errorf("got %v (%v), want %v", p.Values, err, want)
	}
}

func TestBadSweepsAreRefused(t *testing.T) {
	for _, bounds := range [][3]string{{"2", "1", "1"}, {"1", "2", "0"}, {"one", "2", "1"}, {"1", "2", "1/3"}, {"1", "1e12", "1"}} {
		p, err := Scan("x", bounds[0], bounds[1], bounds[2])
		if err == nil {
			_, err = combinations([]Parameter{p})
		}
		if err == nil {
			t.Errorf("%v was accepted", bounds)
		}
	}
}

func TestExpandLeavesTheShellsBraces(t *testing.T) {
	got := expand("echo {a} {b} ${HOME} {c,d}", map[string]string{"a": "{b}", "b": "2"})
	if want := "echo {b} 2 ${HOME} {c,d}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	var output tail
	for _, text := range []string{"start", strings.Repeat("x", 3*tailBytes), "cause\n"} {
		_, _ = output.Write([]byte(text))
	}
	if got := output.report(); len(got) > tailBytes+30 || !strings.HasSuffix(got, "xcause") || !strings.Contains(got, "ended") {
		t.Errorf("got %d bytes: %.40q...", len(got), got)
	}
}
