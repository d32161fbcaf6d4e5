// Package report prints results for people and for other programs.
//
// Text, e-mail, Markdown and HTML are renderings of one document. It is built
// from the rows and from what their study declares, and knows no study by name.
package report

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// A Format is a way to print results.
type Format string

// The formats. There may be more in later versions.
const (
	Text      Format = "text"  // 100 columns
	Email     Format = "email" // 72 columns
	Markdown  Format = "markdown"
	CSV       Format = "csv"
	JSON      Format = "json"
	Benchstat Format = "benchstat"
	HTML      Format = "html" // one offline page, with the profiles as flame graphs
)

// Options say what to print of the runs. They apply to the formats for people.
type Options struct {
	// Verbose adds every metric, footnote and code path, as the HTML page has them.
	Verbose bool
	// History gives each run one line, in the order in which they started, and the page trend charts.
	History bool
}

// A printer writes runs in one format.
type printer func(io.Writer, []*results.Run, Options) error

// printers is the one list of formats: the command's flag, help and completions follow it.
var printers = []struct {
	format    Format
	extension string // of its files, if that is not its name
	write     printer
}{
	{Text, "txt", func(w io.Writer, runs []*results.Run, o Options) error {
		return o.compose(runs, short).WriteText(w, render.Terminal)
	}},
	{Markdown, "md", func(w io.Writer, runs []*results.Run, o Options) error {
		return o.compose(runs, post).WriteMarkdown(w)
	}},
	{Email, "", func(w io.Writer, runs []*results.Run, o Options) error {
		return o.compose(runs, post).WriteText(w, 72)
	}},
	{CSV, "", forPrograms(writeCSV)},
	{JSON, "", forPrograms(writeJSON)},
	{Benchstat, "", forPrograms(writeBenchstat)},
	{HTML, "htm", writeHTML},
}

// forPrograms makes the printer of a format that always has everything.
func forPrograms(write func(io.Writer, []*results.Run) error) printer {
	return func(w io.Writer, runs []*results.Run, _ Options) error { return write(w, runs) }
}

// Formats lists the formats.
func Formats() (formats []Format) {
	for _, p := range printers {
		formats = append(formats, p.format)
	}
	return formats
}

// ParseFormat reads a format's name, or the extension of its files without the dot, in any letter case.
func ParseFormat(name string) (Format, error) {
	var names []string
	for _, p := range printers {
		if strings.EqualFold(name, string(p.format)) || name != "" && strings.EqualFold(name, p.extension) {
			return p.format, nil
		}
		names = append(names, string(p.format))
	}
	return "", fmt.Errorf("unknown format %q; choose from %s", name, strings.Join(names, ", "))
}

// Write prints one run, or several side by side. Only [HTML] reads any file: the profiles in each run's Dir.
func Write(w io.Writer, format Format, runs ...*results.Run) error {
	return Options{}.Write(w, format, runs...)
}

// Write is like the function [Write], with these options.
func (o Options) Write(w io.Writer, format Format, runs ...*results.Run) error {
	if len(runs) == 0 {
		return errors.New("no results to report")
	}
	for _, p := range printers {
		if p.format == format {
			return p.write(w, runs, o)
		}
	}
	return fmt.Errorf("unknown format %q", format)
}
