package selftest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/host"
)

// Document has the checks, and then the measurements.
func (r Report) Document() *render.Document {
	d := host.Document(r.Checks)
	r.addMemory(d)
	return d
}

func (r Report) addMemory(d *render.Document) {
	var levels []string
	for _, c := range r.Caches {
		levels = append(levels, c.Level+" "+c.Latency.format("%.1f ns"))
	}
	if len(levels) > 0 {
		d.Text("Cache latency: " + strings.Join(levels, ", "))
	}

	latency := func(r Route) string { return r.Latency.format("%.0f") }
	bandwidth := func(r Route) string { return r.Bandwidth.format("%.1f") }
	d.Table(r.matrix("Memory latency in ns, by the kernel's clock", latency))
	d.Table(r.matrix("Memory bandwidth of one thread in GB/s", bandwidth))

	var reasons []string
	for _, route := range r.Routes {
		why := fmt.Sprintf("Unavailable: %s.", route.Latency.Reason)
		if route.Latency.Reason != "" && !slices.Contains(reasons, why) {
			reasons = append(reasons, why)
		}
	}
	d.Notes(reasons...)
	d.Notes(strings.Split(r.advice(), "\n")...)
}

// sameLatency is the ratio below which two nodes cannot be told apart.
const sameLatency = 1.05

func (r Report) advice() string {
	switch ratio := r.LatencyRatio; {
	case ratio.Reason != "":
		return fmt.Sprintf("Latency ratio, remote over local: unavailable, as %s.\n"+
			"Run selftest on a two-socket host, and give its figure to cacheprof lab --latency-ratio.", ratio.Reason)
	case ratio.Value < sameLatency:
		return fmt.Sprintf("Latency ratio, remote over local: %.2f.\n"+
			"Remote is no slower, so these nodes are probably virtual: do not project with this figure.", ratio.Value)
	default:
		return fmt.Sprintf("Latency ratio, remote over local: %.2f.\n"+
			"To project this host's remote memory elsewhere: cacheprof lab numa --latency-ratio %.2[1]f", ratio.Value)
	}
}

func (f Figure) format(verb string) string {
	if f.Reason != "" {
		return "unavailable"
	}
	return fmt.Sprintf(verb, f.Value)
}

// matrix has a row for each source node and a column for each destination.
// The routes must be in order, with the same destinations from every node.
func (r Report) matrix(caption string, cell func(Route) string) render.Table {
	t := render.Table{Caption: caption}
	to := 0 // the column of the next cell
	for i, route := range r.Routes {
		if i == 0 || route.From != r.Routes[i-1].From {
			t.Names = append(t.Names, fmt.Sprintf("from node %d", route.From))
			to = 0
		}
		if len(t.Names) == 1 {
			t.Bands = append(t.Bands, render.Band{Columns: []render.Column{{Title: fmt.Sprintf("to %d", route.To)}}})
		}
		column := &t.Bands[to].Columns[0]
		column.Cells = append(column.Cells, render.Cell{Text: cell(route)})
		to++
	}
	return t
}
