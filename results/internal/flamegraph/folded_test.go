package flamegraph

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestFolded(t *testing.T) {
	odd := testbed.Profile("cycles", testbed.Stacks{"main;f": {-3}})
	odd.Function[0].Name = "<[u8; 4]>::eq\n"
	patch, base := reordered()
	for _, c := range []struct {
		profile *profile.Profile
		options Options
		want    string
	}{
		{waiting(), Options{}, "main;compute 400000000\nmain;probe 600000000\n"},
		{waiting(), Options{Width: "memory-wait", Inverted: true}, "probe;main 500000000\n"},
		{odd, Options{}, `main;<[u8: 4]>::eq\n -3` + "\n"},
		{patch, Options{Base: base}, "main;backwards;loop2 500 500\nmain;backwards;loop2;visible 10000 7100\n" +
			"main;lock 1000 0\nmain;order 0 1000\nmain;sum 1000 1400\n"},
	} {
		var got strings.Builder
		if err := graph(t, c.profile, c.options).WriteFolded(&got); err != nil || got.String() != c.want {
			t.Errorf("got %v and %q, want %q", err, &got, c.want)
		}
	}
}
