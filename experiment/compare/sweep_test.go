package compare

import (
	"slices"
	"testing"
)

func TestScanAddsExactly(t *testing.T) {
	p, err := Scan("x", "0.1", "0.3", "0.05")
	if want := []string{"0.1", "0.15", "0.2", "0.25", "0.3"}; err != nil || !slices.Equal(p.Values, want) {
		t.Errorf("got %v (%v), want %v", p.Values, err, want)
	}
}

func TestBadSweepsAreRefused(t *testing.T) {
	for _, bounds := range [][3]string{{"2", "1", "1"}, {"1", "2", "0"}, {"one", "2", "1"}, {"1", "2", "1/3"}, {"1", "1e12", "1"}, {"0", "1", "1e-999999"}} {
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

func FuzzScan(f *testing.F) {
	f.Add("-1", "1e1", ".25")
	f.Fuzz(func(t *testing.T, first, last, step string) {
		p, err := Scan("x", first, last, step)
		if err != nil {
			return
		}
		if _, err := combinations([]Parameter{p}); len(p.Values) == 0 || (err != nil) != (len(p.Values) > maxSettings) {
			t.Errorf("got %q (%v)", p.Values, err)
		}
	})
}
