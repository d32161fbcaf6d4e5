package postgres

import (
	"fmt"
	"slices"
	"strings"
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

func TestArmsThatDifferInAPasswordHideItAndStayApart(t *testing.T) {
	c, err := New(Options{Study: "numa", Vary: []string{"primary_conninfo=password=hunter2,password=swordfish"}})
	if err != nil {
		t.Fatal(err)
	}
	first, second := c.arms[0], c.arms[1]
	if first.name == second.name || strings.Contains(first.name, "hunter2") || strings.Contains(second.name, "swordfish") {
		t.Errorf("the arms are called %q and %q", first.name, second.name)
	}
	if got := second.settings().forServer(); !slices.Equal(got, []string{"primary_conninfo=password=swordfish"}) {
		t.Errorf("the server would get %q", got)
	}
}

func FuzzArms(f *testing.F) {
	f.Add("/opt/head\nnew=/opt/x", "new:jit=on", "huge_pages=off, on\nnew:my.depth=1,2")
	f.Fuzz(func(t *testing.T, builds, set, vary string) {
		lines := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) }
		c, err := New(Options{Study: "numa", Builds: lines(builds), Set: lines(set), Vary: lines(vary)})
		if err != nil {
			return
		}
		if len(c.arms) == 0 || len(c.arms) > maxArms {
			t.Errorf("got %d arms", len(c.arms))
		}
		for _, a := range c.arms {
			for _, setting := range a.settings().forServer() {
				if strings.HasPrefix(strings.ToLower(setting), "data_directory=") {
					t.Errorf("%s may set %s", a.name, setting)
				}
			}
		}
	})
}
