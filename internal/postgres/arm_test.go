package postgres

import (
	"fmt"
	"slices"
	"testing"
)

func TestArmsAreBuildsTimesTheirVariedValues(t *testing.T) {
	c, err := New(Options{
		Study: "numa", Builds: []string{"/opt/head", "new=/opt/x=1"},
		Set: []string{"Search_Path = a:b,c", "new:jit=on"}, Vary: []string{"huge_pages=off, on", "new:my.depth=1,2"},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, a := range c.arms {
		got = append(got, fmt.Sprint(a.name, " in ", a.build.prefix, a.build.settings))
	}
	want := []string{
		"head huge_pages=off in /opt/head[search_path=a:b,c]",
		"head huge_pages=on in /opt/head[search_path=a:b,c]",
		"new huge_pages=off my.depth=1 in /opt/x=1[search_path=a:b,c jit=on]",
		"new huge_pages=off my.depth=2 in /opt/x=1[search_path=a:b,c jit=on]",
		"new huge_pages=on my.depth=1 in /opt/x=1[search_path=a:b,c jit=on]",
		"new huge_pages=on my.depth=2 in /opt/x=1[search_path=a:b,c jit=on]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
