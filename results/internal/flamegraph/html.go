package flamegraph

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
)

//go:embed page
var files embed.FS

var pageTemplate = template.Must(template.ParseFS(files, "page/page.html"))

// Assets returns the inline markup, style and script behind [Graph.Embed]. A page needs them once,
// anywhere in its body.
func Assets() template.HTML {
	read := func(name string) string {
		text, _ := files.ReadFile("page/" + name) // They are compiled in.
		return string(text)
	}
	markup := "<style>" + read("graph.css") + "</style>" + read("graph.html")
	script := read("tree.js") + read("figures.js") + read("canvas.js") + read("search.js") +
		read("address.js") + read("graph.js")
	return template.HTML(`<template id="flame-graph">` + markup + "</template>\n" +
		`<script type="module">` + script + "</script>\n")
}

// Embed returns the graph as a <flame-graph> element. It costs the browser
// nothing until it is shown, and follows the color-scheme of the page around it.
func (g *Graph) Embed() (template.HTML, error) { return g.element("") }

func (g *Graph) element(attributes string) (template.HTML, error) {
	var packed bytes.Buffer
	// On a large profile, the default level would take as long as all the rest.
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	if err := g.writeData(zipper); err != nil {
		return "", err
	}
	if err := zipper.Close(); err != nil {
		return "", err
	}
	// In base64, no name can be taken for markup. Browsers read a long script sooner than a long attribute.
	encoded := base64.StdEncoding.EncodeToString(packed.Bytes())
	script := `<script type="text/plain">` + encoded + `</script>`
	return template.HTML("<flame-graph" + attributes + ">" + script + "</flame-graph>"), nil
}

// WriteHTML writes a page that holds the graph and everything it needs.
func (g *Graph) WriteHTML(w io.Writer) error {
	element, err := g.element(" alone")
	if err != nil {
		return err
	}
	return pageTemplate.Execute(w, map[string]any{
		"Title":    render.Escape(g.title),
		"Comments": render.EscapeLines(strings.Join(g.comments, "\n")),
		"Graph":    element,
		"Assets":   Assets(),
	})
}
