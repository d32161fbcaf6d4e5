package host

import (
	"github.com/cacheprof/cacheprof/internal/doc"
)

// Document puts checks under the host's name, each with its fix.
func Document(checks []Check) *doc.Document {
	var (
		table        doc.Table
		ids, details = doc.Column{Prose: true}, doc.Column{Prose: true}
	)
	line := func(status Status, id, detail string) {
		table.Names = append(table.Names, string(status))
		ids.Cells, details.Cells = append(ids.Cells, doc.Cell{Text: id}), append(details.Cells, doc.Cell{Text: detail})
	}
	for _, c := range checks {
		line(c.Status, c.ID, c.Detail)
		if c.Fix != "" {
			line("", "", "fix: "+c.Fix)
		}
	}
	table.Bands = []doc.Band{{Columns: []doc.Column{ids, details}}}

	d, info := &doc.Document{}, Describe()
	d.Textf("%s, %d CPUs, Linux %s on %s", info.CPU, info.CPUs, info.Kernel, info.Arch)
	d.Table(table)
	return d
}
