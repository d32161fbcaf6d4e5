package lab

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cacheprof/cacheprof/internal/experiment"
	"github.com/cacheprof/cacheprof/scanlab"
)

// A scanArm runs each of its queries once over a table, in one variant of the engine.
type scanArm struct {
	arm
	table   *table
	queries []string
	variant scanlab.Variant
	options scanlab.Options
	// otherBytes is how much other memory the scan reads after each tuple.
	otherBytes int64
}

func newScanArm(variant scanlab.Variant, t *table, params map[string]string, queries ...string) scanArm {
	return scanArm{arm: arm{Arm: experiment.Arm{Name: string(variant), Params: params}}, table: t, queries: queries, variant: variant}
}

// atDistance makes the arm prefetch that many tuples ahead, and names it so.
func (a scanArm) atDistance(tuples int) scanArm {
	a.Name, a.options.Distance = fmt.Sprintf("distance-%d", tuples), tuples
	return a
}

// took gives the arm its published time.
func (a scanArm) took(seconds float64) scanArm {
	a.published = publishedTime(seconds)
	return a
}

// countWhere is the studies' usual query, whose filter passes no row.
func countWhere(t *table, filter string) string {
	return fmt.Sprintf("select count(*) from %s where %s", t.name, filter)
}

// slicePages is a compromise. A quarter of the length halves the noise of a shared
// machine, but every slice starts tuned's lookahead cold, which costs it a few pages' time.
const slicePages = 128

func scanTrials(groups ...[]scanArm) ([]trial, error) {
	trials := make([]trial, len(groups))
	for i, arms := range groups {
		var err error
		if trials[i], err = scanTrial(arms...); err != nil {
			return nil, err
		}
	}
	return trials, nil
}

// scanTrial alternates arms that all have the same number of queries.
func scanTrial(arms ...scanArm) (trial, error) {
	t := trial{beyondCache: true}
	var tables []*table
	var otherBytes int64
	parsed := make([][]scanlab.Query, len(arms))
	for i, a := range arms {
		t.arms = append(t.arms, a.arm)
		if !slices.Contains(tables, a.table) {
			tables = append(tables, a.table)
			t.bytes += a.table.bytes()
		}
		otherBytes = max(otherBytes, a.otherBytes)
		for _, text := range a.queries {
			query, err := scanlab.ParseQuery(a.table.schema, text)
			if err != nil {
				return t, err
			}
			parsed[i] = append(parsed[i], query)
		}
	}
	t.bytes += otherBytes
	t.note = fmt.Sprintf("Table %s: %s.", tables[0].name, tables[0].size)

	t.build = func(memory []byte) (workload, error) {
		s := &scans{arms: arms, queries: parsed, tables: map[*table]*scanlab.Table{}, answers: map[tableQuery]string{}}
		for _, source := range tables {
			loaded, err := source.fill(memory[:source.bytes()])
			if err != nil {
				return workload{}, err
			}
			s.tables[source], memory = loaded, memory[source.bytes():]
		}
		// Until it is written, all of this memory is one page of zeros.
		s.other = memory[:otherBytes]
		clear(s.other)
		s.stretches = (tables[0].pages + slicePages - 1) / slicePages
		s.threshold = sync.OnceValues(s.tables[tables[0]].Calibrate)
		return workload{slices: s.stretches * len(parsed[0]), start: s.start, startTimingLoads: s.startTimingLoads, repeatable: true}, nil
	}
	return t, nil
}

// scans is a scan trial inside its worker. A slice is one query over one stretch of the table.
type scans struct {
	arms      []scanArm
	queries   [][]scanlab.Query // by arm
	tables    map[*table]*scanlab.Table
	other     []byte
	stretches int
	threshold func() (scanlab.Threshold, error)
	answers   map[tableQuery]string // the right ones, as far as worked out
}

type tableQuery struct {
	table *table
	text  string
}

func (s *scans) start(arm int) (job, error) { return s.newJob(arm, 0) }

func (s *scans) startTimingLoads(arm int) (timedJob, error) {
	threshold, err := s.threshold()
	if err != nil {
		return nil, untimeable{err}
	}
	return s.newJob(arm, threshold)
}

func (s *scans) newJob(arm int, timeLoads scanlab.Threshold) (*scanJob, error) {
	j := &scanJob{scans: s, scanArm: s.arms[arm], parsed: s.queries[arm]}
	j.loaded, j.options.TimeLoads = s.tables[j.table], timeLoads
	j.options.Between = s.other[:j.otherBytes]
	for _, query := range j.parsed {
		scan, err := scanlab.NewScan(j.loaded, query, j.variant, j.options)
		if err != nil {
			return nil, err
		}
		j.running = append(j.running, scan)
	}
	return j, nil
}

type scanJob struct {
	scans *scans
	scanArm
	loaded  *scanlab.Table
	parsed  []scanlab.Query
	running []*scanlab.Scan // by query
}

func (j *scanJob) run(slice int) error {
	count, pages := j.scans.stretches, j.loaded.Pages()
	stretch := slice % count
	j.running[slice/count].Run(pages*stretch/count, pages*(stretch+1)/count)
	return nil
}

func (j *scanJob) finish() (outcome, error) {
	// Stream sees no tuples, but its time for each is what the others are measured against.
	out := outcome{Tuples: j.loaded.Tuples() * int64(len(j.running))}
	if j.variant == scanlab.Stream {
		return out, nil
	}
	var answers []string
	for i, scan := range j.running {
		got, err := scan.Answer()
		if err != nil {
			return out, err
		}
		if scan.Tuples() != j.loaded.Tuples() {
			return out, fmt.Errorf("%s saw %d of %d tuples", j.Name, scan.Tuples(), j.loaded.Tuples())
		}
		if j.table.answer == nil {
			answers = append(answers, fmt.Sprintf("%s gives %v", strings.Join(strings.Fields(j.queries[i]), " "), got))
		} else if want := j.rightAnswer(i); got.String() != want {
			return out, fmt.Errorf("%s answered %q with %v, not %v", j.Name, j.queries[i], got, want)
		}
		out.Warnings = append(out.Warnings, j.loaded.Warnings(j.parsed[i])...)
	}
	out.Answer = strings.Join(answers, "\n")
	return out, nil
}

func (j *scanJob) rightAnswer(query int) string {
	key := tableQuery{j.table, j.queries[query]}
	if _, known := j.scans.answers[key]; !known {
		j.scans.answers[key] = j.table.answer(j.parsed[query]).String()
	}
	return j.scans.answers[key]
}

func (j *scanJob) loads() (all scanlab.Loads) {
	for _, scan := range j.running {
		loads := scan.Loads()
		all.Made, all.Timed, all.Slow = all.Made+loads.Made, all.Timed+loads.Timed, all.Slow+loads.Slow
		all.Stacks = append(all.Stacks, loads.Stacks...)
	}
	return all
}
