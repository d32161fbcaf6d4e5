package figure

import "testing"

func TestAmount(t *testing.T) {
	for _, c := range []struct {
		value      float64
		unit, want string
	}{
		{0, "nanoseconds", "0"},
		{1234567, "nanoseconds", "1.23 ms"},
		{999_900_000, "nanoseconds", "1 s"},
		{7200, "seconds", "7200 s"},
		{-1536, "bytes", "-1.5 KiB"},
		{999, "count", "999"},
		{0.25, "count", "0.25"},
		{45_670, "widgets", "45.7k widgets"},
	} {
		if got := Amount(c.value, c.unit); got != c.want {
			t.Errorf("%v %s: got %q, want %q", c.value, c.unit, got, c.want)
		}
	}
}

func TestPrecise(t *testing.T) {
	for _, test := range []struct {
		value      float64
		unit, want string
	}{
		{0.41234, "s", "412.3 ms"},
		{0.9999999, "s", "1.000 s"},
		{7200, "s", "7200 s"},
		{2.5e9, "ns", "2.500 s"},
		{0.75, "ns", "0.750 ns"},
		{0.7403, share, "74.0%"},
		{1e-9, share, "1e-07%"},
		{0, share, "0%"},
		{9.99999, "s", "10.00 s"},
		{0.99999, share, "100%"},
		{42, "", "42"},
		{1.5, "", "1.500"},
		{12345678, "", "12.35M"},
		{2048, "B", "2.048k B"},
	} {
		if got := Precise(test.value, test.unit); got != test.want {
			t.Errorf("Precise(%v, %q) = %q, want %q", test.value, test.unit, got, test.want)
		}
	}
}
