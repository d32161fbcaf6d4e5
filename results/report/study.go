package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// maxLabel is the widest arm name that stands in tables. A longer one, such as
// a command, is numbered and spelled out once.
const maxLabel = 22

// The metrics and parameters that reports know by name, besides those of package results.
const (
	throughput   = "tps"
	clientsParam = "clients"
	queryParam   = "query"
	allQueries   = "(all)" // the query of the row that has the geometric mean of the others
)

var latencies = []string{"latency-p50", "latency-p99"}

// A study is a declaration with the rows and claims that belong to it.
type study struct {
	results.Study
	dir      string
	lines    []*line // each baseline, followed by the rows compared with it
	claims   []results.Claim
	warnings []render.Item // those that name the study, for an HTML page
	varying  []string      // the parameters that differ between rows
	headline string        // the metric that the arms are judged by: time, or throughput
	sweep    string        // the parameter to list the lines by, if it has many more values than there are arms
}

// A line is a row with what a table needs to know of its neighbours.
type line struct {
	*results.Row
	label    string // for the arm
	params   string // those that vary
	role     results.Role
	baseline *line
	anchor   string // of its flame graph in the page, if it has one
}

// studies returns the declared studies, and then any others that have rows or claims.
func studies(run *results.Run) []*study {
	var all []*study
	byID := map[string]*study{}
	get := func(declared results.Study) *study {
		if byID[declared.ID] == nil {
			byID[declared.ID] = &study{Study: declared, dir: run.Dir}
			all = append(all, byID[declared.ID])
		}
		return byID[declared.ID]
	}
	for _, declared := range run.Studies {
		get(declared)
	}
	declared := len(all)
	for i, row := range run.Rows {
		s := get(results.Study{ID: row.Study})
		s.lines = append(s.lines, &line{Row: &run.Rows[i]})
	}
	for _, claim := range run.Claims {
		if claim.Study == "" && len(all) == 1 {
			claim.Study = all[0].ID
		}
		s := get(results.Study{ID: claim.Study})
		s.claims = append(s.claims, claim)
	}
	for i, s := range all {
		if i >= declared {
			s.Metrics = metricNames(s.lines)
		}
		s.arrange()
		for _, section := range groupBy(s.lines, (*line).section) {
			for _, l := range section {
				l.baseline = section[0]
			}
		}
		s.sweep = s.findSweep()
	}
	return all
}

// arrange labels the lines and brings together those that share a baseline.
func (s *study) arrange() {
	labels := armLabels(distinct(s.lines, func(l *line) string { return l.Arm }))
	for _, name := range keys(s.lines, func(l *line) map[string]string { return l.Params }) {
		if len(distinct(s.lines, func(l *line) string { return l.Params[name] })) > 1 {
			s.varying = append(s.varying, name)
		}
	}
	for _, l := range s.lines {
		l.label, l.role = labels[l.Arm], s.Arms[l.Arm].Role
		l.params = l.describe(s.varying)
	}
	if slices.ContainsFunc(s.lines, (*line).isAllQueries) {
		s.sortQueries()
	}
	s.lines = slices.Concat(groupBy(s.lines, (*line).section)...)

	s.headline = results.Time
	if slices.ContainsFunc(s.lines, func(l *line) bool { return l.metric(throughput).Available() }) {
		s.headline = throughput
		s.Metrics = filter(slices.Concat(latencies, s.Metrics), func(name string) bool { return name != results.Time })
	}
}

// sortQueries puts q2 before q10, and the mean of all last.
func (s *study) sortQueries() {
	order := map[*line]string{}
	for _, l := range s.lines {
		order[l] = render.NaturalKey(l.Params[queryParam])
		if l.isAllQueries() {
			order[l] = "\xff" // after any text
		}
	}
	slices.SortStableFunc(s.lines, func(a, b *line) int { return strings.Compare(order[a], order[b]) })
}

// findSweep returns the parameter with the most values, if the study is a few arms in many cases.
func (s *study) findSweep() string {
	arms, cases := len(distinct(s.lines, (*line).name)), len(distinct(s.lines, func(l *line) string { return l.params }))
	switch {
	case len(s.varying) == 0 || !s.hasOneBaseline():
		return ""
	case slices.ContainsFunc(s.lines, (*line).isAllQueries):
		return queryParam
	case arms > 2 && cases <= 2*arms:
		return ""
	}
	values := func(name string) int { return len(distinct(s.lines, func(l *line) string { return l.Params[name] })) }
	return slices.MaxFunc(s.varying, func(a, b string) int { return values(a) - values(b) })
}

func (s *study) hasOneBaseline() bool {
	return len(distinct(s.lines, func(l *line) string { return l.baseline.Arm })) == 1
}

// hasPlacements reports whether the lines differ in their placement.
func (s *study) hasPlacements() bool {
	return slices.ContainsFunc(s.lines, func(l *line) bool { return l.Placement != s.lines[0].Placement })
}

func (s *study) hasMeasuredPlacements() bool {
	return len(distinct(filter(s.lines, (*line).isMeasured), func(l *line) string { return l.Placement })) > 1
}

// armsInWords gives a line on each arm that the study describes.
func (s *study) armsInWords() (items []render.Item) {
	for _, same := range groupBy(s.lines, (*line).name) {
		if text := s.Arms[same[0].Arm].Description; text != "" {
			items = append(items, render.Item{Label: same[0].name(), Text: text})
		}
	}
	return items
}

// legend spells out what the tables abbreviate or leave out.
func (s *study) legend() []string {
	notes := s.longNames()
	if len(s.lines) > 0 {
		fixed := slices.DeleteFunc(slices.Sorted(maps.Keys(s.lines[0].Params)), func(name string) bool {
			return slices.Contains(s.varying, name)
		})
		if len(fixed) > 0 {
			notes = append(notes, "All rows: "+s.lines[0].describe(fixed))
		}
	}
	return notes
}

// longNames spells out the arms that tables know by a number.
func (s *study) longNames() (notes []string) {
	for _, same := range groupBy(s.lines, func(l *line) string { return l.Arm }) {
		if l := same[0]; l.label != l.Arm {
			notes = append(notes, l.label+": "+l.Arm)
		}
	}
	return notes
}

// listed returns the lines for the table. It leaves a section out only if the grids
// show all of its lines, and none of those has an error or a published figure.
func (s *study) listed(gridded []*line) (lines []*line) {
	inGrids := map[*line]bool{}
	for _, l := range gridded {
		inGrids[l] = true
	}
	needsTable := func(l *line) bool { return !inGrids[l] || l.Error != "" || len(l.Published) > 0 }
	for _, section := range groupBy(s.lines, (*line).section) {
		if slices.ContainsFunc(section, needsTable) {
			lines = append(lines, section...)
		}
	}
	return lines
}

// key returns the value of a parameter, or of "arm" or "placement".
func (l *line) key(name string) string {
	switch name {
	case "arm":
		return l.name()
	case "placement":
		return l.Placement
	}
	return l.Params[name]
}

// describe gives the line's values of some keys, as in "remote, table=large".
func (l *line) describe(names []string) string {
	var parts []string
	for _, name := range names {
		switch value := l.key(name); {
		case value == "":
		case name == "arm" || name == "placement":
			parts = append(parts, value)
		default:
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ", ")
}

// name is the arm's label with its role, as in "stream (floor)".
func (l *line) name() string {
	return l.label + known(l.role != "" && string(l.role) != l.label, " ("+string(l.role)+")")
}

func (l *line) isAllQueries() bool { return l.Params[queryParam] == allQueries }

func (l *line) isMeasured() bool {
	m := l.metric(results.Time)
	return m.Available() && m.Source != results.Projected
}

func (l *line) section() string { return join(", ", l.Placement, l.params) }
func (l *line) title() string   { return join(", ", l.label, l.section()) }

// metric returns the zero Metric for a line that is missing or failed: a
// failed row's figures do not measure what its name says.
func (l *line) metric(name string) results.Metric {
	if l == nil || l.Error != "" {
		return results.Metric{}
	}
	return l.Metrics[name]
}

func (l *line) versusBaseline(name string) results.Comparison {
	if !l.metric(name).Available() {
		return results.Comparison{}
	}
	return l.VersusBaseline[name]
}

// publishedRatio is the published figure over the baseline's.
func (l *line) publishedRatio(name string) (ratio float64, ok bool) {
	if l == nil {
		return 0, false
	}
	number, ok := l.Published[name]
	base := l.baseline.Published[name]
	return number.Value / base.Value, ok && l != l.baseline && base.Value > 0 && base.Unit == number.Unit
}

// customary is the order in which perf users expect metrics. Others follow by name.
var customary = []string{
	throughput, results.Time, results.NsPerTuple, results.Tuples, "task-clock", "cycles", "instructions", results.IPC,
	"LLC-loads", results.LLCLoadMisses, results.LLCMissRatio,
}

// metricTitle names a metric for people, to whom "time (kernel)" would mean system time.
func metricTitle(name string) string {
	if name == results.Time {
		return "wall time"
	}
	return name
}

func metricNames(lines []*line) []string {
	return inCustomaryOrder(keys(lines, func(l *line) map[string]results.Metric { return l.Metrics }))
}

func inCustomaryOrder(names []string) []string {
	rank := func(name string) int {
		if i := slices.Index(customary, name); i >= 0 {
			return i
		}
		return len(customary)
	}
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	return names
}
