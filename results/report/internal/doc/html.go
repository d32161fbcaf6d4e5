package doc

import (
	_ "embed"
	"html/template"
	"io"
	"math"

	"github.com/cacheprof/cacheprof/internal/plain"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"text":  plain.Text,
	"style": func() template.CSS { return template.CSS(pageStyle) },
	"shade": func(heat float64) float64 { return math.Round(100 * math.Abs(heat)) },
}).Parse(pageSource))

// WriteHTML prints d as a page that needs no other file. Its figures may need assets.
func (d *Document) WriteHTML(w io.Writer, title string, assets template.HTML) error {
	return page.Execute(w, map[string]any{"Title": title, "Assets": assets, "Blocks": d.Blocks})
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
