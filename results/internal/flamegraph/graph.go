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

// Options is as flame.Options, which explains it.
type Options struct {
	Title        string
	Base         *profile.Profile
	Width, Color string
	Inverted     bool
	// Labelled says that each stack's outermost frame is the value of a label.
	Labelled bool
	// Changes, if the profile and its base are sums or means of rounds, is what those rounds show.
	// No other change is coloured.
	Changes *results.CodeChanges
}

// Graph is a profile that is ready to draw.
type Graph struct {
	title    string
	comments []string
	notes    []string // on the comparison with the base
	changes  *results.CodeChanges
	table    *calltree.Table
	events   []event
	widths   []width
	scales   []scale

	width    width
	scale    scale
	inverted bool
}

// event is a line of the tooltip.
type event struct {
	values  *calltree.Column
	base    *calltree.Column     // nil if there is none
	objects map[int][]dataObject // by stack
}

// width is something that frames can be as wide as.
type width struct {
	name   string
	event  string
	values *calltree.Column // never negative
	note   string           // on the code that is gone
}

// New prepares a valid profile for drawing. It does not keep p.
func New(p *profile.Profile, options Options) (*Graph, error) {
	g := &Graph{title: options.Title, comments: calltree.Comments(p), changes: options.Changes, inverted: options.Inverted}
	counts, base := g.fold(p, options)
	first, err := counts.Pick(options.Width, base)
	if err != nil {
		return nil, err
	}

	for _, values := range counts.Events {
		e := event{values: values, objects: objectsOf(values)}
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

// fold makes the table, and returns the counts of the profile, and those of the base or nil.
func (g *Graph) fold(p *profile.Profile, options Options) (counts, base *calltree.Counts) {
	series := func(p *profile.Profile) *calltree.Series {
		s := &calltree.Series{Table: calltree.Table{Labelled: options.Labelled}}
		s.Add(p)
		return s
	}
	arm := series(p)
	if options.Base == nil {
		g.table = &arm.Table
		return arm.Rounds[0], nil
	}
	pair := calltree.Match(arm, series(options.Base))
	g.table, g.notes = &pair.Table, pair.Notes
	if g.changes != nil && g.changes.Per == "" {
		g.notes = append(g.notes, fmt.Sprintf("Amounts are sums over %d rounds.", g.changes.Rounds))
	}
	return pair.Arm[0], pair.Base[0]
}

// addEvent adds the widths and colours that belong to one event, and returns the main width.
func (g *Graph) addEvent(e event) width {
	name := e.values.Name
	own := width{name: name, event: name, values: e.values.Magnitude()}
	g.events = append(g.events, e)
	if e.base != nil {
		g.scales = append(g.scales, g.changeScale(e.values, e.base))
		own.note = g.goneNote(e.base)
	}
	if own.values != e.values {
		own.name += " (absolute)"
		g.scales = append(g.scales, signScale(e.values, own.values))
	}
	g.widths = append(g.widths, own)
	if e.base != nil {
		// Code that only the base ran can be seen at no other width.
		g.widths = append(g.widths, width{name + " (base)", name, e.base.Magnitude(), own.note})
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
