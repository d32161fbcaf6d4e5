package flamegraph

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

type svgFrame struct {
	Title string `xml:"title"`
	Rect  struct {
		X     float64 `xml:"x,attr"`
		Y     float64 `xml:"y,attr"`
		Width float64 `xml:"width,attr"`
		Fill  string  `xml:"fill,attr"`
	} `xml:"rect"`
}

type svgPicture struct {
	Frames []svgFrame `xml:"g"`
	Texts  []string   `xml:"text"`
}

func parseSVG(t *testing.T, g *Graph) (picture svgPicture) {
	t.Helper()
	var text bytes.Buffer
	if err := g.WriteSVG(&text); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(text.Bytes(), &picture); err != nil {
		t.Fatal(err)
	}
	return picture
}

func TestSVGFrames(t *testing.T) {
	type frame struct {
		name        string
		row         int
		left, share float64
		fill        string
	}
	doubt := grey.Fill
	for name, c := range map[string]struct {
		options Options
		want    []frame
	}{
		"upright": {Options{}, []frame{
			{"all", 0, 0, 1, heat[6].Fill}, {"main", 1, 0, 1, heat[6].Fill},
			{"plan", 2, 0, 0.2, heat[0].Fill}, {"hash", 3, 0, 0.2, heat[0].Fill}, {"scan", 2, 0.2, 0.8, heat[6].Fill},
			{"deform", 3, 0.2, 0.5, heat[7].Fill}, {"hash", 3, 0.7, 0.2, heat[3].Fill}, {"rare", 3, 0.9, 0.1, doubt},
		}},
		"inverted": {Options{Inverted: true}, []frame{
			{"all", 0, 0, 1, heat[6].Fill}, {"deform", 1, 0, 0.5, heat[7].Fill}, {"scan", 2, 0, 0.5, heat[7].Fill}, {"main", 3, 0, 0.5, heat[7].Fill},
			{"hash", 1, 0.5, 0.4, heat[2].Fill}, {"plan", 2, 0.5, 0.2, heat[0].Fill},
		}},
		"against a base": {Options{Base: faster()}, []frame{
			{"all", 0, 0, 1, doubt}, {"main", 1, 0, 1, doubt}, {"plan", 2, 0, 0.2, doubt}, {"hash", 3, 0, 0.2, doubt}, {"scan", 2, 0.2, 0.8, doubt},
			{"deform", 3, 0.2, 0.5, diverging[6].Fill}, {"hash", 3, 0.7, 0.2, diverging[0].Fill}, {"rare", 3, 0.9, 0.1, newCode.Fill},
		}},
	} {
		frames := parseSVG(t, graph(t, server(), c.options)).Frames
		for i, want := range c.want {
			got := frames[i]
			if !strings.HasPrefix(got.Title, want.name+"\n") || got.Rect.Fill != want.fill || got.Rect.Y != float64(graphTop+want.row*rowHeight) ||
				math.Abs(got.Rect.X-margin-want.left*graphWidth) > 1 || math.Abs(got.Rect.Width-want.share*graphWidth) > 1 {
				t.Errorf("%s: frame %d is %+v, want %+v", name, i, got, want)
			}
		}
	}
}

func TestSVGTooltip(t *testing.T) {
	const want = "rare\ncpu-clock: 100 ms (10.0%)\nLLC-loads: 2k\nLLC-load-misses: 2k\nllc-miss-ratio: 100.0% (too few samples)\n"
	if got := parseSVG(t, graph(t, server(), Options{})).Frames[7].Title; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want it to start with %q", got, want)
	}
}

func TestSVGTooltipNamesTheData(t *testing.T) {
	const want = "memory-bound: 83.3%\nmemory-wait at rows: 400 ms\nmemory-wait at <b>index: 100 ms"
	if got := parseSVG(t, graph(t, waiting(), Options{})).Frames[3].Title; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end in %q", got, want)
	}
}

func TestWhatWasNotDecodedIsNotSaidNeverToWait(t *testing.T) {
	if got := fills(t, graph(t, faulting(), Options{})); got["fault"] != grey.Fill || got["main"] != heat[4].Fill {
		t.Errorf("the colours are %v", got)
	}
	lost := testbed.Profile("cpu-clock memory-wait", testbed.Stacks{"main": {500, 400}, "[lost]": {500, 0}})
	if got := fills(t, graph(t, lost, Options{}))["[lost]"]; got != grey.Fill {
		t.Errorf("lost samples are %s", got)
	}
}

func TestSVGKeepsNamesAsText(t *testing.T) {
	picture := parseSVG(t, graph(t, hostileProfile(), Options{Title: hostile}))
	if got := picture.Frames[1].Title; !strings.HasPrefix(got, `</script></title><img src=x onerror=alert(1)>&"'\x1b[2J`) {
		t.Errorf("the name came back as %q", got)
	}
}

func TestSVGWithoutSamples(t *testing.T) {
	picture := parseSVG(t, graph(t, testbed.Profile("cycles", nil), Options{}))
	if len(picture.Frames) > 0 || picture.Texts[0] != "The profile has no samples of cycles." {
		t.Errorf("got %+v", picture)
	}
}

func TestSVGLeavesOutWhatCannotBeSeen(t *testing.T) {
	p := testbed.Profile("cycles", testbed.Stacks{"main;wide": {100_000}, "main;narrow": {1}})
	if frames := parseSVG(t, graph(t, p, Options{})).Frames; len(frames) != 3 {
		t.Errorf("got %+v, want all, main and wide", frames)
	}
}

func TestSVGOfDeepStacksIsBounded(t *testing.T) {
	stacks := testbed.Stacks{"main;wide;" + strings.Repeat("again;", 5000) + "bottom": {900}}
	for i := range 100 {
		stacks[fmt.Sprint("main;narrow", i, strings.Repeat(";"+strings.Repeat("x", 1000), 200))] = []int64{1}
	}
	picture := parseSVG(t, graph(t, testbed.Profile("cycles", stacks), Options{}))
	if len(picture.Frames) != 1+maxRows || !strings.HasPrefix(picture.Frames[2].Title, "wide\n") {
		t.Errorf("got %d frames, want only the top of the wide stack", len(picture.Frames))
	}
	const want = "Frames under 0.2% are left out. Stacks are cut at 1000 frames."
	if !strings.HasSuffix(picture.Texts[1], want) {
		t.Errorf("the subtitle is %q, want it to end in %q", picture.Texts[1], want)
	}
}
