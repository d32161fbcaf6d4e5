package flamegraph

import (
	"cmp"
	"slices"

	"github.com/cacheprof/cacheprof/results/internal/calltree"
)

// shownObjects is how many data objects a tooltip names.
const shownObjects = 4

// dataObject is how much of an event fell, on one stack, at one value of the label data.
type dataObject struct {
	name  string
	value float64
}

// objectsOf returns an event's data objects by stack, in order of name. Of cpu-clock there are none,
// as the time at an object says little unless it was spent waiting.
func objectsOf(event *calltree.Column) map[int][]dataObject {
	objects := map[int][]dataObject{}
	for label, part := range event.Parts {
		if label.Name == calltree.DataLabel && event.Name != "cpu-clock" {
			for stack, value := range part.Values {
				objects[stack] = append(objects[stack], dataObject{label.Value, value})
			}
		}
	}
	for _, list := range objects {
		slices.SortFunc(list, func(a, b dataObject) int { return cmp.Compare(a.name, b.name) })
	}
	return objects
}

// dataEvent returns the event whose data a tooltip names: that of the width if it has any, or else memory-wait.
// The result is the zero value if there is neither. page/figures.js does the same for the page.
func (g *Graph) dataEvent() event {
	for _, name := range []string{g.width.event, calltree.MemoryWait} {
		for _, e := range g.events {
			if e.values.Name == name && len(e.objects) > 0 {
				return e
			}
		}
	}
	return event{}
}
