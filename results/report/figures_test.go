package report

import (
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

func TestAmount(t *testing.T) {
	for _, test := range []struct {
		value      float64
		unit, want string
	}{
		{0.41234, results.Seconds, "412.3 ms"},
		{0.9999999, results.Seconds, "1.000 s"},
		{7200, results.Seconds, "7200 s"},
		{2.5e9, results.Nanoseconds, "2.500 s"},
		{0.75, results.Nanoseconds, "0.750 ns"},
		{0.7403, results.Share, "74.0%"},
		{1e-9, results.Share, "1e-07%"},
		{0, results.Share, "0%"},
		{42, "", "42"},
		{1.5, "", "1.500"},
		{12345678, "", "12.35M"},
		{2048, "B", "2.048k B"},
	} {
		if got := amount(test.value, test.unit); got != test.want {
			t.Errorf("amount(%v, %q) = %q, want %q", test.value, test.unit, got, test.want)
		}
	}
}
