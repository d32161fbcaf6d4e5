package report

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/cacheprof/cacheprof/results"
)

// writeJSON writes a results file, or an array of them.
func writeJSON(w io.Writer, runs []*results.Run) error {
	if len(runs) == 1 {
		return runs[0].Write(w)
	}
	var files []json.RawMessage
	for _, run := range runs {
		var file bytes.Buffer
		if err := run.Write(&file); err != nil {
			return err
		}
		files = append(files, file.Bytes())
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(files)
}
