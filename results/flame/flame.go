// Package flame draws any pprof profile as a flame graph in which width is one
// event and colour is a ratio, such as cache misses per load, so that a reader
// sees which wide frame is also waiting for memory.
package flame

import (
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/results/internal/flamegraph"
	"github.com/cacheprof/cacheprof/results/profiles"
)

// Options says how a graph looks at first. On a page, the reader can change Width, Color and Inverted.
type Options struct {
	Title    string
	Base     *profile.Profile // if set, colour can show the change from this profile
	Width    string           // an event; empty for the profile's own choice
	Color    string           // a ratio such as "ipc", "change" or "binary"; empty for the most telling one
	Inverted bool             // start from the functions in which events fell, with their callers below
	By       string           // a label, such as "data", whose values stand above the stacks
}

// WriteHTML writes a profile as a page with zoom and search, which needs no other file and no network.
func WriteHTML(w io.Writer, p *profile.Profile, options Options) error {
	return write(w, p, options, (*flamegraph.Graph).WriteHTML)
}

// WriteSVG writes a profile as a still picture with tooltips. It has no script, so it can be posted anywhere.
func WriteSVG(w io.Writer, p *profile.Profile, options Options) error {
	return write(w, p, options, (*flamegraph.Graph).WriteSVG)
}

// WriteFolded writes the event of Width as folded stacks, which FlameGraph and speedscope read.
// With a Base, each line has the base's value and then the profile's.
func WriteFolded(w io.Writer, p *profile.Profile, options Options) error {
	return write(w, p, options, (*flamegraph.Graph).WriteFolded)
}

func write(w io.Writer, p *profile.Profile, options Options, as func(*flamegraph.Graph, io.Writer) error) error {
	for _, given := range []*profile.Profile{p, options.Base} {
		if given != nil {
			if err := given.CheckValid(); err != nil {
				return fmt.Errorf("the profile is malformed: %w", err)
			}
		}
	}
	base := options.Base
	if options.By != "" {
		p = p.Copy()
		if base != nil {
			base = base.Copy()
		}
		if err := profiles.RootByLabel(p, base, options.By); err != nil {
			return err
		}
	}
	graph, err := flamegraph.New(p, flamegraph.Options{
		Title: options.Title, Base: base, Width: options.Width, Color: options.Color,
		Inverted: options.Inverted, Labelled: options.By != "",
	})
	if err != nil {
		return err
	}
	return as(graph, w)
}
