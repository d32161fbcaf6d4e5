// Package flamegraph draws a profile as an interactive page, as a still SVG picture,
// or as an element of a larger page. None of them needs the network.
package flamegraph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// Options is flame.Options, which explains it.
type Options struct {
	Title        string
	Base         *profile.Profile
	Width, Color string
	Inverted     bool
}

// Graph is a profile that is ready to draw.
type Graph struct {
	title    string
	comments []string
	table    calltree.Table
	events   []event
	widths   []width
	scales   []scale

	width    width
	scale    scale
	inverted bool
}

// event is a line of the tooltip.
type event struct {
	values    *calltree.Column
	magnitude *calltree.Column // values without their signs
	base      *calltree.Column // nil if there is none
}

// width is something that frames can be as wide as.
type width struct {
	name   string
	event  string
	values *calltree.Column // never negative
}

// New prepares a valid profile for drawing. It does not keep p.
func New(p *profile.Profile, options Options) (*Graph, error) {
	g := &Graph{title: options.Title, comments: calltree.Comments(p), inverted: options.Inverted}
	var base *calltree.Counts
	counts := g.table.Add(p)
	if options.Base != nil {
		base = g.table.Add(options.Base)
	}
	first, err := counts.Pick(options.Width, base)
	if err != nil {
		return nil, err
	}

	for _, values := range counts.Events {
		e := event{values: values, magnitude: values.Magnitude()}
		if base != nil {
			e.base = base.Like(values)
		}
		own := g.addEvent(e)
		if values == first {
			g.width = own
		}
	}
	for _, ratio := range slices.Concat(counts.Ratios(), counts.Rates()) {
		g.scales = append(g.scales, ratioScale(ratio))
	}
	g.scales = append(g.scales, g.binaryScale())

	g.scale, err = g.pickScale(options.Color)
	return g, err
}

// addEvent adds the widths and colours that belong to one event, and returns the main width.
func (g *Graph) addEvent(e event) width {
	name := e.values.Name
	own := width{name, name, e.magnitude}
	g.events = append(g.events, e)
	if e.base != nil {
		g.scales = append(g.scales, changeScale(e.values, e.base))
	}
	if e.magnitude != e.values {
		own.name += " (absolute)"
		g.scales = append(g.scales, signScale(e.values, e.magnitude))
	}
	g.widths = append(g.widths, own)
	if e.base != nil {
		// Code that only the base ran can be seen at no other width.
		g.widths = append(g.widths, width{name + " (base)", name, e.base.Magnitude()})
	}
	return own
}

func (g *Graph) pickScale(name string) (scale, error) {
	var names []string
	for _, s := range g.scales {
		if !s.suits(g.width) {
			continue
		}
		// With one node, nothing is remote: any other colour tells more.
		allLocal := s.name == results.RemoteShare && len(s.ratio.Over.Values) == 0
		if name == "" && !allLocal || strings.EqualFold(name, s.name) {
			return s, nil
		}
		names = append(names, s.name)
	}
	return scale{}, fmt.Errorf("the profile's events give no colour %q; choose from %s", name, strings.Join(names, ", "))
}

var importPath = regexp.MustCompile(`^([\w.~-]+/)+\b`)

// label is what a frame says. A Go import path would fill it before the function's name began.
func label(frame calltree.Frame) string {
	return render.Escape(importPath.ReplaceAllString(frame.Name, ""))
}
