package report

import (
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/perf/benchfmt"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// writeBenchstat writes a line of the Go benchmark format for each round of each row.
func writeBenchstat(w io.Writer, runs []*results.Run) error {
	out := benchfmt.NewWriter(w)
	for i, run := range runs {
		var config []benchfmt.Config
		for _, pair := range [][2]string{
			{"goarch", run.Host.Arch}, {"cpu", run.Host.CPU}, {"kernel", run.Host.Kernel},
			{"run", known(len(runs) > 1, strconv.Itoa(i+1))},
		} {
			if pair[1] != "" {
				config = append(config, benchfmt.Config{Key: pair[0], Value: []byte(render.Escape(pair[1])), File: true})
			}
		}
		for _, row := range run.Rows {
			name := benchName(&row)
			for _, values := range benchValues(&line{Row: &row}) {
				if err := out.Write(&benchfmt.Result{Config: config, Name: name, Iters: 1, Values: values}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// benchName escapes spaces and slashes, which are syntax, and keeps different names different.
func benchName(row *results.Row) benchfmt.Name {
	name := "Cacheprof"
	add := func(key, value string) {
		name += known(value != "", "/"+url.PathEscape(key)+"="+url.PathEscape(value))
	}
	add("study", row.Study)
	for _, key := range slices.Sorted(maps.Keys(row.Params)) {
		add(key, row.Params[key])
	}
	add("placement", row.Placement)
	add("arm", row.Arm)
	return benchfmt.Name(gomaxprocsSuffix.ReplaceAllString(name, "%2D$1"))
}

// gomaxprocsSuffix is what benchstat would cut off a name, so that the arms pg-17 and pg-18 became one.
var gomaxprocsSuffix = regexp.MustCompile(`-(\d+)$`)

// benchValues returns each round's values. Projected ones get a unit, and so a table, of their own.
func benchValues(l *line) [][]benchfmt.Value {
	var rounds [][]benchfmt.Value
	for _, name := range metricNames([]*line{l}) {
		m := l.metric(name)
		unit := known(m.Source == results.Projected, "projected-") + benchUnit(name, m.Unit)
		for i, sample := range m.Samples {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], benchfmt.Value{Value: sample, Unit: unit})
		}
	}
	return rounds
}

func benchUnit(metric, unit string) string {
	switch {
	case metric == results.Time && unit == results.Seconds:
		return "sec/op"
	case metric == results.NsPerTuple:
		return "ns/tuple"
	case unit == results.Share:
		return url.PathEscape(metric)
	}
	return url.PathEscape(join("-", metric, unit)) + "/op"
}
