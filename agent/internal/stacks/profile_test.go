package stacks

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func TestSkidNeitherDropsNorInventsACaller(t *testing.T) {
	// Stacks are leaf first. The event's instruction is in load, and the interrupt's stack follows the bar.
	for stack, want := range map[string]string{
		"load main":               "load main",
		"load | load main":        "load main",
		"load | callee load main": "load main",
		"load | main":             "load main",
		"load | load load main":   "load load main",
		"load |":                  "load",
	} {
		var locations []*profile.Location
		for name := range strings.FieldsSeq(stack) {
			location := &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}}
			if name == "|" {
				location = nil
			}
			locations = append(locations, location)
		}
		event := locations[0]
		joined := removeSkid(locations)
		var names []string
		for _, location := range joined {
			names = append(names, functionName(location))
		}
		if got := strings.Join(names, " "); got != want || joined[0] != event {
			t.Errorf("%s: got %s, want %s", stack, got, want)
		}
	}
}
