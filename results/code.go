package results

// CodeChanges lists where an arm differs from its baseline by more than noise:
// event by event, the largest first.
type CodeChanges struct {
	Rounds    int          `json:"rounds"`
	Tested    int          `json:"tested"`              // functions and paths, once for each event
	Functions []CodeChange `json:"functions,omitempty"` // without their callees
	Paths     []CodeChange `json:"paths,omitempty"`     // with their callees
}

// A CodeChange is the difference in one event at one place. Its figures are means per round.
// The intervals of all that was tested hold together with 95% confidence.
type CodeChange struct {
	Event string   `json:"event"`
	Unit  string   `json:"unit"`
	Path  []string `json:"path"` // callers first; a function is a path of one name
	Base  float64  `json:"base"`
	Delta float64  `json:"delta"`
	Low   float64  `json:"low"`
	High  float64  `json:"high"`
}
