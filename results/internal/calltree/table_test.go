package calltree

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestFolding(t *testing.T) {
	library := &profile.Mapping{File: "/usr/lib/libz.so", Start: 0x7000, Offset: 0x100}
	at := func(names ...string) *profile.Location {
		location := &profile.Location{}
		for _, name := range names {
			location.Line = append(location.Line, profile.Line{Function: &profile.Function{Name: name, SystemName: "_Z1f"}})
		}
		return location
	}
	p := testbed.Profile("cycles", nil)
	for i, locations := range [][]*profile.Location{
		{at("inner", "outer"), at("main")},
		{at("inner"), at("outer"), at("main")},
		{{Mapping: library, Address: 0x7020}, {Address: 0xbeef}, at("")},
		{at(strings.Repeat("x", 1<<20))},
		{},
	} {
		p.Sample = append(p.Sample, &profile.Sample{Location: locations, Value: []int64{1 << i}})
	}

	var table Table
	got := map[string]float64{}
	for stack, value := range table.Add(p).Events[0].Values {
		got[strings.Join(table.Path(Node{Depth: len(table.Stacks[stack]), Stacks: []int{stack}}), ";")] = value
	}
	want := map[string]float64{"main;outer;inner": 3, "_Z1f;0xbeef;libz.so+0x120": 4, strings.Repeat("x", maxName) + "…": 8, "[no stack]": 16}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
