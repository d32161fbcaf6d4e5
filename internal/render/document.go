// Package render prints a document of headings, sentences and tables as text, Markdown or HTML.
// It also escapes and masks the text that users supply.
//
// A document holds raw text. Each printer makes it safe for its own medium.
package render

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
)

// A Document is a sequence of blocks. Its methods append one, unless it would be empty.
type Document struct {
	Blocks []Block
}

// A Block has one of its fields set, apart from those that qualify a heading, a text or a figure.
type Block struct {
	Heading string
	Level   int // from 1
	Text    string
	Lead    bool // the text is the answer, and stands out
	List    []Item
	Notes   []string // small print
	Code    []string // lines that are neither wrapped nor joined
	Table   *Table
	Figure  template.HTML // printed only in HTML
	Summary string        // if set, the figure is hidden until this is clicked
	Anchor  string        // by which tables link to a hidden figure
}

// An Item is a sentence in a list, with an optional word before it such as a verdict.
type Item struct {
	Label string
	Tone  Tone
	Text  string
}

// A Tone lets a printer stress what the text already says.
type Tone string

// The tones. They are also class names in HTML.
const (
	Good      Tone = "good"
	Bad       Tone = "bad"
	Projected Tone = "projected"
)

// A Table has a name for each line, and then bands of columns. Where it is too
// wide, it continues below with the next band.
type Table struct {
	Caption  string
	Corner   string   // above the names
	Names    []string // one per line
	Sections []string // one per line, or none; equal neighbours share a subheading
	Links    []string // one per line, or none: the anchor that its name leads to in HTML, if any
	Bands    []Band
}

// A Band is columns that belong together, such as a value and its change.
type Band struct {
	Title   string
	Source  string
	Columns []Column
}

// A Column has a cell for each line of its table.
type Column struct {
	Title string
	Prose bool // text, which is aligned left and may wrap
	Cells []Cell
}

// A Cell is one figure. An empty cell has none.
type Cell struct {
	Text string
	Tone Tone
	Tip  string  // a tooltip, in HTML
	Heat float64 // from -1 to 1: how to shade the cell of a heat map
}

// Heading starts a part of the document.
func (d *Document) Heading(level int, title string) {
	d.add(title != "", Block{Heading: title, Level: level})
}

// Text adds a paragraph.
func (d *Document) Text(text string) { d.add(text != "", Block{Text: text}) }

// Lead adds a paragraph that stands out.
func (d *Document) Lead(text string) { d.add(text != "", Block{Text: text, Lead: true}) }

// Textf adds a formatted paragraph.
func (d *Document) Textf(format string, args ...any) { d.Text(fmt.Sprintf(format, args...)) }

// List adds a list.
func (d *Document) List(items ...Item) { d.add(len(items) > 0, Block{List: items}) }

// Notes adds small print.
func (d *Document) Notes(notes ...string) { d.add(len(notes) > 0, Block{Notes: notes}) }

// Code adds a listing.
func (d *Document) Code(lines ...string) { d.add(len(lines) > 0, Block{Code: lines}) }

// Listing returns the block's code with each line escaped, after a margin.
func (b Block) Listing(margin string) string {
	var lines []string
	for _, line := range b.Code {
		lines = append(lines, margin+EscapeLines(strings.ReplaceAll(line, "\n", `\n`)))
	}
	return strings.Join(lines, "\n")
}

// Figure adds markup that is already safe.
func (d *Document) Figure(markup template.HTML) { d.add(markup != "", Block{Figure: markup}) }

// Folded adds a figure that shows when its summary, or a link to its anchor, is clicked.
func (d *Document) Folded(anchor, summary string, markup template.HTML) {
	d.add(true, Block{Figure: markup, Summary: summary, Anchor: anchor})
}

// Table adds t without its empty columns.
func (d *Document) Table(t Table) { d.add(len(t.Names) > 0, Block{Table: t.withoutEmptyColumns()}) }

func (t Table) withoutEmptyColumns() *Table {
	var bands []Band
	for _, band := range t.Bands {
		band.Columns = slices.DeleteFunc(slices.Clone(band.Columns), Column.empty)
		if len(band.Columns) > 0 {
			bands = append(bands, band)
		}
	}
	t.Bands = bands
	return &t
}

func (d *Document) add(present bool, block Block) {
	if present {
		d.Blocks = append(d.Blocks, block)
	}
}

func (c Column) empty() bool {
	return !slices.ContainsFunc(c.Cells, func(cell Cell) bool { return cell.Text != "" })
}

// SectionAt returns the subheading to print above a line, if any.
func (t *Table) SectionAt(line int) string {
	if len(t.Sections) == 0 || line > 0 && t.Sections[line] == t.Sections[line-1] {
		return ""
	}
	return t.Sections[line]
}
