package calltree

import (
	"slices"
	"strings"
	"testing"
)

func TestPathsThatEndAlikeAreToldApart(t *testing.T) {
	var paths [][]string
	for _, path := range []string{"main run x y a b c d e", "main exit x y a b c d e", "main run x y a b c d f", "main g", "main g"} {
		paths = append(paths, strings.Fields(path))
	}
	want := []string{
		"... > run > ... > a > b > c > d > e", "... > exit > ... > a > b > c > d > e", "... > a > b > c > d > f", "main > g", "main > g",
	}
	if got := Abbreviate(paths); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
