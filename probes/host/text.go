package host

import (
	"github.com/cacheprof/cacheprof/internal/render"
)

// Document puts checks under the host's name, each with its fix.
func Document(checks []Check) *render.Document {
	var (
		table        render.Table
		ids, details = render.Column{Prose: true}, render.Column{Prose: true}
	)
	line := func(status Status, id, detail string) {
		table.Names = append(table.Names, string(status))
		ids.Cells, details.Cells = append(ids.Cells, render.Cell{Text: id}), append(details.Cells, render.Cell{Text: detail})
	}
	for _, c := range checks {
		line(c.Status, c.ID, c.Detail)
		if c.Fix != "" {
			line("", "", "fix: "+c.Fix)
		}
	}
	table.Bands = []render.Band{{Columns: []render.Column{ids, details}}}

	d, info := &render.Document{}, Describe()
	d.Textf("%s, %d CPUs, Linux %s on %s", info.CPU, info.CPUs, info.Kernel, info.Arch)
	d.Table(table)
	return d
}
