package report

import (
	"io"

	"github.com/cacheprof/cacheprof/results"
)

func writeHTML(w io.Writer, runs []*results.Run) error {
	title := "cacheprof report"
	if all := studies(runs[0]); len(runs) == 1 && len(all) == 1 && all[0].ID != "" {
		title = "cacheprof: " + all[0].ID
	}
	return compose(runs, true).WriteHTML(w, title, "")
}
