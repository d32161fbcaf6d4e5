package results

// A Study says how to present the rows and claims that carry its ID.
// Rows of an undeclared study are shown with all their metrics.
type Study struct {
	ID        string   `json:"id"`
	Title     string   `json:"title,omitempty"`
	Notes     []string `json:"notes,omitempty"`     // what was run
	Published string   `json:"published,omitempty"` // what the published figures are, and from which machine
	Metrics   []string `json:"metrics,omitempty"`   // to show besides time and misses
	Charts    []Chart  `json:"charts,omitempty"`    // none means one chart of intervals
	Tables    []Table  `json:"tables,omitempty"`
	Findings  []string `json:"findings,omitempty"`

	Listings []Listing `json:"listings,omitempty"`

	Arms map[string]Arm `json:"arms,omitempty"` // by name
	// HidePaths leaves the rows' changes by code path to the verbose text and the page.
	HidePaths bool `json:"hide_paths,omitempty"`
}

// A Listing is code that a reader needs to repeat a study, such as its set-up. Reports keep its lines as they are.
type Listing struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

// An Arm tells the reader what one of a study's arms is.
type Arm struct {
	Description string `json:"description,omitempty"`
	Role        Role   `json:"role,omitempty"`
}

// A Role marks an arm that is there only for reference. Such an arm is never
// called the fastest, nor a regression. A contender has no role.
type Role string

// The roles.
const (
	Floor   Role = "floor"   // leaves work out, to show the least time that a contender could take
	Control Role = "control" // has only a part of a change, to show what that part does
	Model   Role = "model"   // imitates the program under test
)

// A Table is a study's own text in columns, such as calls per call site.
type Table struct {
	Title  string     `json:"title"`
	Header []string   `json:"header"`
	Rows   [][]string `json:"rows"`
}

// A Chart is a view of a study's rows. Rows that differ in anything that the
// chart has no axis for go to separate panels.
type Chart struct {
	Kind  ChartKind `json:"kind"`
	Title string    `json:"title,omitempty"`
	Note  string    `json:"note,omitempty"` // how to read the chart
	// Metric is what to draw. The default is time.
	Metric string `json:"metric,omitempty"`
	// Relative draws the change against the baseline in place of the value.
	Relative bool `json:"relative,omitempty"`
	// X and Y name a parameter, "arm" or "placement". Values keep the order of the rows.
	X string `json:"x,omitempty"`
	Y string `json:"y,omitempty"`
	// Where keeps only the rows with these values, named as X and Y are.
	Where map[string]string `json:"where,omitempty"`
}

// A ChartKind is a way to draw rows.
type ChartKind string

// The kinds of chart.
const (
	// Intervals has each arm's change against the baseline, by placement, beside the published change.
	Intervals ChartKind = "intervals"
	// Line has a line per arm over X. A long sweep is also printed as a grid, as a HeatMap is.
	Line ChartKind = "line"
	// HeatMap is a grid over X and Y. It stands in for its rows in the table,
	// except those that failed or have published figures.
	HeatMap ChartKind = "heatmap"
)
