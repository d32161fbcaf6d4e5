package stacks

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
