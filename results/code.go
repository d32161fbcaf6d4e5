package results

// CodeChanges lists where an arm differs from its baseline by more than noise:
// event by event, the largest first.
type CodeChanges struct {
	Rounds    int          `json:"rounds"`
	Tested    int          `json:"tested"`              // functions, paths and labels, once for each event
	Functions []CodeChange `json:"functions,omitempty"` // without their callees
	Paths     []CodeChange `json:"paths,omitempty"`     // with their callees
	// Callers has the paths that changed too, but mostly through longer ones in Paths.
	// The empty path is the whole profile.
	Callers []CodeChange `json:"callers,omitempty"`
	Labels  []CodeChange `json:"labels,omitempty"` // by the value of a label, such as data or wait_event
	// Per names the work that the figures are for, such as "transaction", if that is not a round.
	Per string `json:"per,omitempty"`
	// Notes says which functions were taken as renamed, and what could not be compared.
	Notes []string `json:"notes,omitempty"`
}

// A CodeChange is the difference in one event at one place. Its figures are means (see CodeChanges.Per).
// The intervals of all that was tested hold together with 95% confidence.
type CodeChange struct {
	Event string   `json:"event"`
	Unit  string   `json:"unit"`
	Label string   `json:"label,omitempty"` // the label's name, if Path holds its value
	Path  []string `json:"path"`            // callers first, as the arm names them; a function is a path of one name
	Base  float64  `json:"base"`
	Delta float64  `json:"delta"`
	Low   float64  `json:"low"`
	High  float64  `json:"high"`
}
