// Package ratios lists the ratios that are derived from events, for counts and profiles alike.
package ratios

import (
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/results"
)

// A Ratio is one event over the sum of others.
type Ratio struct {
	Name        string
	Unit        string // results.Share if the numerator is a part of the denominator
	Numerator   string
	Denominator []string
}

// known is in order of how much a ratio says about memory.
var known = []Ratio{
	{results.LLCMissRatio, results.Share, results.LLCLoadMisses, []string{"LLC-loads"}},
	{results.SlowLoadRatio, results.Share, results.SlowLoads, []string{"timed-loads"}},
	{results.RemoteShare, results.Share, "remote-dram-loads", []string{"local-dram-loads", "remote-dram-loads"}},
	{results.IPC, "", "instructions", []string{"cycles"}},
}

// Names returns the name of every ratio.
func Names() (names []string) {
	for _, ratio := range known {
		names = append(names, ratio.Name)
	}
	return names
}

// Among returns the ratios that some events give, with the events spelled as they were given.
//
// A ratio's events must count the same privilege levels: instructions:u goes with cycles:u, and not
// with cycles. If several sets give a ratio, it is that of the events without levels, or else the first.
func Among(events []string) (found []Ratio) {
	type key struct{ name, levels string }
	spellings := map[key]string{}
	levelSets := []string{""}
	for _, event := range events {
		name, levels := split(event)
		if spellings[key{name, levels}] == "" {
			spellings[key{name, levels}] = event
			levelSets = append(levelSets, levels)
		}
	}
	for _, ratio := range known {
		for _, levels := range levelSets {
			var terms []string
			for _, event := range append([]string{ratio.Numerator}, ratio.Denominator...) {
				terms = append(terms, spellings[key{strings.ToLower(event), levels}])
			}
			if !slices.Contains(terms, "") {
				found = append(found, Ratio{ratio.Name, ratio.Unit, terms[0], terms[1:]})
				break
			}
		}
	}
	return found
}

// split returns an event's usual name in lower case, and the privilege levels that its modifiers
// limit it to. The modifiers for precision do not change what is counted.
func split(event string) (name, levels string) {
	name, modifiers, _ := strings.Cut(strings.ToLower(event), ":")
	if name == "cpu-cycles" {
		name = "cycles"
	}
	for _, level := range []string{"u", "k", "h"} {
		if strings.Contains(modifiers, level) {
			levels += level
		}
	}
	return name, levels
}
