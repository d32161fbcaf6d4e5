package testbed

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

// Stacks maps a stack such as "main;scan;deform" to a value for each event.
type Stacks map[string][]int64

// Profile returns a profile of events such as "cpu-clock/nanoseconds page-faults",
// with its samples in order of stack. The unit is count unless it is given.
func Profile(events string, stacks Stacks) *profile.Profile {
	binary := &profile.Mapping{ID: 1, File: "/bin/server", Limit: 1 << 40, HasFunctions: true}
	p := &profile.Profile{PeriodType: &profile.ValueType{}, Mapping: []*profile.Mapping{binary}}
	for event := range strings.FieldsSeq(events) {
		name, unit, _ := strings.Cut(event, "/")
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: name, Unit: cmp.Or(unit, "count")})
	}
	locations := map[string]*profile.Location{}
	for _, stack := range slices.Sorted(maps.Keys(stacks)) {
		sample := &profile.Sample{Value: stacks[stack]}
		for _, name := range slices.Backward(strings.Split(stack, ";")) {
			if locations[name] == nil {
				id := uint64(len(locations) + 1)
				function := &profile.Function{ID: id, Name: name}
				lines := []profile.Line{{Function: function}}
				locations[name] = &profile.Location{ID: id, Mapping: binary, Address: id, Line: lines}
				p.Function = append(p.Function, function)
				p.Location = append(p.Location, locations[name])
			}
			sample.Location = append(sample.Location, locations[name])
		}
		p.Sample = append(p.Sample, sample)
	}
	return p
}

// SaveProfile writes a profile to a temporary folder and returns its path.
func SaveProfile(t testing.TB, name string, p *profile.Profile) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	must(t, p.Write(file))
	return path
}
