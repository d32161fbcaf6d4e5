// Package results is the format of results.json and the statistics behind it.
//
// A [Run] holds rows, and a [Row] holds what one arm measured under one
// placement: a [Metric] per event, with one sample per round. The round is the
// unit of all statistics, and sample i of every row comes from round i.
// [Run.Judge] compares the rows; package report prints them.
//
// Every figure names its [Source]. A figure that does not exist is NaN in
// memory and absent from the file, so a 0 is always a measured 0.
package results

import (
	"maps"
	"time"
)

// A Run is the content of one results file.
type Run struct {
	Format      int       `json:"format"`            // set by Write
	Version     string    `json:"version,omitempty"` // of the cacheprof that measured it
	Host        Host      `json:"host"`
	Command     string    `json:"command,omitempty"`
	Started     time.Time `json:"started,omitzero"`
	Interrupted bool      `json:"interrupted,omitempty"` // the rows hold the rounds that finished
	Studies     []Study   `json:"studies,omitempty"`
	Rows        []Row     `json:"rows"`
	Claims      []Claim   `json:"claims"`
	Warnings    []string  `json:"warnings,omitempty"`

	Labels     map[string]string `json:"labels,omitempty"`     // the user's own, such as the commit under test
	Placements []string          `json:"placements,omitempty"` // those that the user asked for by name

	// Read sets these, which are not in the file.
	Name string `json:"-"` // tells the run from others in a report: its path
	Dir  string `json:"-"` // the folder of the rows' profiles; empty if there is none
}

// Host describes the machine that measured a run.
type Host struct {
	Arch     string `json:"arch"`
	CPU      string `json:"cpu"`
	Kernel   string `json:"kernel"`
	Nodes    int    `json:"nodes"`
	CPUs     int    `json:"cpus,omitempty"`
	LLCBytes int64  `json:"llc_bytes,omitempty"` // last-level cache that one core can use
	// Settings holds whatever else can explain a difference between hosts, such as the governor.
	Settings map[string]string `json:"settings,omitempty"`
}

// A Row is one arm under one placement and one set of parameters.
type Row struct {
	Study       string            `json:"study,omitempty"`
	Arm         string            `json:"arm"`
	Placement   string            `json:"placement"`
	Params      map[string]string `json:"params,omitempty"`
	PagesByNode map[int]int64     `json:"pages_by_node,omitempty"` // base pages, as the kernel reports them
	Profile     string            `json:"profile,omitempty"`       // relative to the results file
	Error       string            `json:"error,omitempty"`         // why the row failed or could not run
	Skipped     bool              `json:"skipped,omitempty"`       // the error is that the host lacks the placement
	Metrics     map[string]Metric `json:"metrics"`
	Published   map[string]Figure `json:"published,omitempty"` // by metric
	Paths       *CodeChanges      `json:"paths,omitempty"`     // against the baseline

	// Judge fills these, by metric.
	VersusBaseline map[string]Comparison `json:"versus_baseline,omitempty"`
	VersusLocal    map[string]Comparison `json:"versus_local,omitempty"`
	// PenaltyChange is this row's VersusLocal over the baseline's.
	PenaltyChange map[string]Comparison `json:"penalty_change,omitempty"`
}

// A Figure is a number that someone else published.
type Figure struct {
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

// A Claim is a published statement and how it fared on this host.
type Claim struct {
	Study     string  `json:"study,omitempty"`
	ID        string  `json:"id"`
	Statement string  `json:"statement,omitempty"`
	Verdict   Verdict `json:"verdict"`        // on the direction of the effect
	Size      Size    `json:"size,omitempty"` // empty if the file has none
	Evidence  string  `json:"evidence"`
}

// Outcome puts the verdict and the size into words, as in "holds, smaller".
func (c Claim) Outcome() string {
	switch {
	case c.Size == "", c.Size == SizeUnclear && (c.Verdict == Unclear || c.Verdict == Unmeasurable):
		return string(c.Verdict)
	case c.Size == SizeUnclear:
		return string(c.Verdict) + ", size unclear"
	case c.Size == AsPublished:
		return string(c.Verdict) + ", as published"
	}
	return string(c.Verdict) + ", " + string(c.Size)
}

// A Size says how large a claim's effect is on this host, against the published one.
type Size string

// An effect is Smaller if it is less than was published, absent or reversed. It is SizeUnclear if its
// interval allows more than one answer, or if no size was published or measured.
const (
	AsPublished Size = "as-published"
	Smaller     Size = "smaller"
	Larger      Size = "larger"
	SizeUnclear Size = "unclear"
)

// A Verdict is the outcome of a comparison or of a claim.
type Verdict string

// A comparison is Lower, Higher or Unclear. A claim is Holds, Fails, Unclear or Unmeasurable.
const (
	Lower        Verdict = "lower"
	Higher       Verdict = "higher"
	Unclear      Verdict = "unclear"
	Holds        Verdict = "holds"
	Fails        Verdict = "fails"
	Unmeasurable Verdict = "unmeasurable"
)

// Find returns the row with exactly these keys, or nil.
func (r *Run) Find(study, arm, placement string, params map[string]string) *Row {
	for i := range r.Rows {
		row := &r.Rows[i]
		if row.Study == study && row.Arm == arm && row.Placement == placement && maps.Equal(row.Params, params) {
			return row
		}
	}
	return nil
}
