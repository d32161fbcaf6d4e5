package profiles

import (
	"fmt"
	"path"
	"slices"

	"github.com/google/pprof/profile"
)

// What the rows of a table can be, besides a label's values.
const (
	byFunction = "function"
	byLine     = "line"
)

// view returns a profile whose samples can be removed, or given other stacks, while p stays as it is.
func view(p *profile.Profile) *profile.Profile {
	if p == nil {
		return nil
	}
	samples := make([]*profile.Sample, len(p.Sample))
	for i, sample := range p.Sample {
		samples[i] = new(*sample)
	}
	v := withSamples(p, samples)
	v.Location, v.Function, v.Mapping = slices.Clip(p.Location), slices.Clip(p.Function), slices.Clip(p.Mapping)
	return v
}

// withSamples returns a profile with the events of p, and these samples.
func withSamples(p *profile.Profile, samples []*profile.Sample) *profile.Profile {
	return &profile.Profile{
		SampleType: p.SampleType, DefaultSampleType: p.DefaultSampleType, PeriodType: p.PeriodType, Period: p.Period,
		Comments: p.Comments, Sample: samples,
	}
}

// regroup gives the samples of p, and of base unless it is nil, frames that are named after the rows
// that they belong to. Every kind of row is then summed and compared as functions are.
// A cache line is the caller of its accesses, which regroup returns by the names of their frames.
func regroup(p, base *profile.Profile, by string) map[string]access {
	accesses := map[string]access{}
	for _, p := range present(p, base) {
		frames := newFrameSet(p)
		lines := map[*profile.Location]*profile.Location{}
		for _, sample := range p.Sample {
			switch by {
			case byFunction:
			case byLine:
				sample.Location = slices.Clone(sample.Location)
				for i, location := range sample.Location {
					if lines[location] == nil {
						lines[location] = namedByLine(location)
					}
					sample.Location[i] = lines[location]
				}
			case LabelCacheLine:
				a := accessOf(sample)
				name := fmt.Sprintf("%#v", a)
				accesses[name] = a
				sample.Location = []*profile.Location{
					frames.location(name, ""), frames.location(labelValue(sample, by), ""),
				}
			default:
				sample.Location = []*profile.Location{frames.location(labelValue(sample, by), "")}
			}
		}
	}
	return accesses
}

// namedByLine returns a copy of a location in which each function's name is followed by its source line.
func namedByLine(location *profile.Location) *profile.Location {
	named := *location
	named.Line = slices.Clone(location.Line)
	for i, line := range location.Line {
		named.Line[i].Function = &profile.Function{Name: lineName(line), SystemName: line.Function.SystemName}
	}
	return &named
}

// lineName returns "FUNCTION FILE:LINE", or only the function if the line is not known.
func lineName(line profile.Line) string {
	if line.Line <= 0 {
		return line.Function.Name
	}
	return fmt.Sprintf("%.1000s %s", line.Function.Name, position(line.Function.Filename, line.Line))
}

// position returns "FILE:LINE", without the file's folder.
func position(file string, line int64) string {
	return fmt.Sprintf("%.255s:%d", path.Base(file), line)
}
