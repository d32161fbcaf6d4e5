// Package report prints results for people and for other programs.
//
// Text, e-mail, Markdown and HTML are renderings of one document. It is built
// from the rows and from what their study declares, and knows no study by name.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/cacheprof/cacheprof/results"
)

// A Format is a way to print results.
type Format string

// The formats.
const (
	Text      Format = "text"  // 100 columns
	Email     Format = "email" // 72 columns
	Markdown  Format = "markdown"
	CSV       Format = "csv"
	JSON      Format = "json"
	Benchstat Format = "benchstat"
	HTML      Format = "html" // one offline page, with the profiles as flame graphs
)

// Formats lists the formats.
func Formats() []Format { return []Format{Text, Markdown, Email, CSV, JSON, Benchstat, HTML} }

// Write prints one run, or several side by side.
func Write(w io.Writer, format Format, runs ...*results.Run) error {
	if len(runs) == 0 {
		return errors.New("no results to report")
	}
	switch format {
	case Text:
		return compose(runs, false).WriteText(w, 100)
	case Email:
		return compose(runs, false).WriteText(w, 72)
	case Markdown:
		return compose(runs, false).WriteMarkdown(w)
	case HTML:
		return writeHTML(w, runs)
	case CSV:
		return writeCSV(w, runs)
	case JSON:
		return writeJSON(w, runs)
	case Benchstat:
		return writeBenchstat(w, runs)
	}
	return fmt.Errorf("unknown format %q", format)
}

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
	encoder.SetIndent("", "  ")
	return encoder.Encode(files)
}
