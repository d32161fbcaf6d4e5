package report

import (
	"slices"
	"strings"
	"testing"
)

func TestArmsOfSettingsKeepReadableLabels(t *testing.T) {
	const workers = "max_parallel_workers_per_gather="
	for _, c := range []struct{ arms, want []string }{
		{[]string{workers + "0", "patched " + workers + "4"}, []string{workers + "0", "patched " + workers + "4"}},
		{[]string{"head jit=on " + workers + "0", "head jit=off " + workers + "0"}, []string{"head on 0", "head off 0"}},
		{[]string{"short", "LD_PRELOAD=libjemalloc.so ./server"}, []string{"short", "arm 2"}},
		{[]string{"a=" + strings.Repeat("x", 50), "a=y"}, []string{"arm 1", "y"}},
	} {
		labels := armLabels(c.arms)
		if got := each(c.arms, func(arm string) string { return labels[arm] }); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
