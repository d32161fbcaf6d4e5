package report

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/flamegraph"
	"github.com/cacheprof/cacheprof/results/profiles"
)

func writeHTML(w io.Writer, runs []*results.Run, o Options) error {
	title := "cacheprof report"
	if all := studies(runs[0]); len(runs) == 1 && len(all) == 1 && all[0].ID != "" {
		title = "cacheprof: " + all[0].ID
	}
	c := o.compose(runs, page)
	var assets template.HTML
	if c.graphs > 0 {
		assets = flamegraph.Assets()
	}
	return c.WriteHTML(w, title, assets)
}

// A page stops taking flame graphs at either limit.
const (
	maxGraphs     = 1000
	maxGraphBytes = 64 << 20
)

// A flameBudget counts the flame graphs of a page against those limits.
type flameBudget struct{ graphs, bytes int }

// flames returns each row's flame graph, and sets the row's anchor.
// A profile that cannot be read costs only its own graph.
func (c *composer) flames(s *study) (d render.Document) {
	lines := filter(s.lines, func(l *line) bool { return l.Profile != "" && l.Error == "" })
	if len(lines) > 0 {
		d.Heading(3, "Flame graphs")
	}
	var missing []string
	for _, section := range groupBy(lines, (*line).section) {
		var base *profile.Profile
		for _, l := range section {
			p, graph, err := c.flame(s.dir, l, base)
			if err != nil {
				missing = append(missing, fmt.Sprintf("No flame graph for %s: %v", l.title(), err))
				continue
			}
			if l == l.baseline {
				base = p
			}
			l.anchor = fmt.Sprintf("flame-%d", c.graphs)
			d.Folded(l.anchor, l.title(), graph)
		}
	}
	d.Notes(missing...)
	return d
}

// flame returns a row's profile, and its graph against base, which may be nil.
func (b *flameBudget) flame(dir string, l *line, base *profile.Profile) (*profile.Profile, template.HTML, error) {
	if b.graphs >= maxGraphs || b.bytes >= maxGraphBytes {
		return nil, "", fmt.Errorf("the page is full; use cacheprof flame %s", l.Profile)
	}
	b.graphs++
	p, err := readProfile(dir, l.Profile)
	if err != nil {
		return nil, "", err
	}
	options := flamegraph.Options{Title: l.title()}
	if l.Paths != nil { // Two single recordings differ by chance, and could contradict the table.
		options.Base, options.Changes = base, l.Paths
	}
	graph, err := flamegraph.New(p, options)
	if err != nil {
		return nil, "", err
	}
	markup, err := graph.Embed()
	b.bytes += len(markup)
	return p, markup, err
}

// readProfile trusts nothing in name, which came from a results file.
func readProfile(dir, name string) (*profile.Profile, error) {
	if dir == "" {
		return nil, fmt.Errorf("these results came without the folder that holds %s", name)
	}
	file, err := safefile.Within(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing from the results folder", name)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return profiles.ReadFrom(file, name)
}
