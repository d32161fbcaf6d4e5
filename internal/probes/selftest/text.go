package selftest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// Memory returns the report's measurements as text for a terminal.
func (r Report) Memory() string {
	var sections []string
	if len(r.Caches) > 0 {
		var levels []string
		for _, c := range r.Caches {
			levels = append(levels, c.Level+" "+c.Latency.format("%.1f ns"))
		}
		sections = append(sections, "Cache latency: "+strings.Join(levels, ", "))
	}
	if len(r.Routes) > 0 {
		sections = append(sections,
			"Memory latency in ns, by the kernel's clock\n"+r.matrix(func(r Route) string { return r.Latency.format("%.0f") }),
			"Memory bandwidth of one thread in GB/s\n"+r.matrix(func(r Route) string { return r.Bandwidth.format("%.1f") }))
	}
	for _, route := range r.Routes {
		if why := fmt.Sprintf("Unavailable: %s.", route.Latency.Reason); route.Latency.Reason != "" && !slices.Contains(sections, why) {
			sections = append(sections, why)
		}
	}
	return strings.Join(append(sections, r.advice()), "\n\n") + "\n"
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

// matrix relies on the routes being in order, with the same destinations from every node.
func (r Report) matrix(cell func(Route) string) string {
	header, rows := table.Row{""}, []table.Row{}
	var columns []table.ColumnConfig
	for i, route := range r.Routes {
		if i == 0 || route.From != r.Routes[i-1].From {
			rows = append(rows, table.Row{fmt.Sprintf("from node %d", route.From)})
		}
		if len(rows) == 1 {
			header = append(header, fmt.Sprintf("to %d", route.To))
			columns = append(columns, table.ColumnConfig{Number: len(header), Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], cell(route))
	}
	t := table.NewWriter()
	t.Style().Options, t.Style().Format.Header = table.OptionsNoBordersAndSeparators, text.FormatDefault
	t.SuppressTrailingSpaces()
	t.SetColumnConfigs(columns)
	t.AppendHeader(header)
	t.AppendRows(rows)
	return t.Render()
}
