package render

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"text":  Escape,
	"style": func() template.CSS { return template.CSS(pageStyle) },
	"shade": func(heat float64) float64 { return math.Round(100 * math.Abs(heat)) },
}).Parse(pageSource))

// WriteHTML prints d as a page that needs no other file. Its figures may need assets.
func (d *Document) WriteHTML(w io.Writer, title string, assets template.HTML) error {
	var parts []int // the headings in the table of contents
	for i, block := range d.Blocks {
		if block.Level == 1 {
			break // Each run of several starts here, and they all have the same headings.
		}
		if block.Level == 2 {
			parts = append(parts, i)
		}
	}
	return page.Execute(w, map[string]any{"Title": title, "Assets": assets, "Blocks": d.Blocks, "Parts": parts})
}

// HeatKey returns the key of a heat map: some shaded cells, in order.
func HeatKey(cells []Cell) template.HTML {
	var out strings.Builder
	if err := page.ExecuteTemplate(&out, "key", cells); err != nil {
		panic(err) // a mistake in the template; no data can cause it
	}
	return template.HTML(out.String())
}

// LinkAt returns the anchor that a line's name leads to, if any.
func (t *Table) LinkAt(line int) string {
	if len(t.Links) == 0 {
		return ""
	}
	return t.Links[line]
}

// Titled reports whether any column has a title.
func (t *Table) Titled() bool {
	for _, band := range t.Bands {
		for _, column := range band.Columns {
			if column.Title != "" {
				return true
			}
		}
	}
	return false
}

// Banded reports whether the bands have a line of titles.
func (t *Table) Banded() bool {
	return slices.ContainsFunc(t.Bands, func(band Band) bool { return band.Title != "" })
}

// Width counts the columns, with that of the names.
func (t *Table) Width() int {
	width := 1
	for _, band := range t.Bands {
		width += len(band.Columns)
	}
	return width
}
