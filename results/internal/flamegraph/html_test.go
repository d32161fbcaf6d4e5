package flamegraph

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed/browser"
	"github.com/cacheprof/cacheprof/test/testbed/folded"
)

const pageRow = 20 // pixels

// reader uses a page as a person would, and sees only its pixels and text.
type reader struct {
	*browser.Page
	t testing.TB
}

func newReader(t testing.TB, g *Graph) reader {
	t.Helper()
	r := reader{browser.Open(t, save(t, "graph.html", g.WriteHTML)), t}
	r.Wait(browser.Element("flame-graph[drawn]"))
	return r
}

func (r reader) show(g *Graph) {
	r.t.Helper()
	r.Load(save(r.t, "graph.html", g.WriteHTML))
	r.Wait(browser.Element("flame-graph[drawn]"))
}

func part(id string) string { return "flame-graph[drawn] >>> #" + id }

// at returns the point that lies some share of the way along a row.
func (r reader) at(row int, share float64) (x, y float64) {
	r.t.Helper()
	box := r.Box(part("canvas"))
	return box.X + share*box.Width, box.Y + (float64(row)+0.5)*pageRow
}

// reads checks that an element's text, with single spaces, has each of the phrases.
func (r reader) reads(id string, phrases ...string) {
	r.t.Helper()
	text := " " + strings.Join(strings.Fields(r.Text(part(id))), " ") + " "
	for _, phrase := range phrases {
		if !strings.Contains(text, " "+phrase+" ") {
			r.t.Errorf("#%s reads %q, want %q in it", id, text, phrase)
		}
	}
}

func (r reader) finds(row int, share float64, phrases ...string) {
	r.t.Helper()
	r.Hover(r.at(row, share))
	r.reads("tooltip", phrases...)
}

const faded = "faded"

func (r reader) sees(row int, share float64, want string) {
	r.t.Helper()
	var pixel [4]uint8
	r.Eval(fmt.Sprintf(`(c => [...c.getContext("2d").getImageData(c.width * %f, %d, 1, 1).data])(%s)`,
		share, row*pageRow+2, browser.Element(part("canvas"))), &pixel)
	got := fmt.Sprintf("#%x", pixel[:3])
	if 0 < pixel[3] && pixel[3] < 255 {
		got = faded
	}
	if got != want {
		r.t.Errorf("row %d at %.0f%% is %s, want %s", row, 100*share, got, want)
	}
}

func TestPage(t *testing.T) {
	plain := graph(t, server(), Options{Title: "server"})
	page := newReader(t, plain)
	run := func(name string, g *Graph, steps func(reader)) {
		t.Run(name, func(t *testing.T) {
			r := reader{page.Page, t}
			r.show(g)
			steps(r)
			r.Screenshot("flame-" + name)
		})
	}

	run("colours", plain, func(r reader) {
		r.sees(3, 0.15, heat[0].Fill)
		r.sees(3, 0.6, heat[7].Fill)
		r.sees(3, 0.85, heat[3].Fill)
		r.sees(3, 0.98, grey.Fill)
		r.reads("legend", "2% 5% 10% 20% 35% 50% 75%", "too few samples", "LLC-load-misses / LLC-loads")
		r.finds(3, 0.95, "rare", "llc-miss-ratio 100.0%?")
		r.finds(2, 0.5, "scan server", "cpu-clock 800 ms 80.0% 0")
		r.finds(3, 0.5, "deform", "cpu-clock 500 ms 50.0% 500 ms", "LLC-loads 400k", "LLC-load-misses 320k 94.7%", "llc-miss-ratio 80.0%")
	})
	run("zoom", plain, func(r reader) {
		r.ClickAt(r.at(3, 0.8))
		r.finds(3, 0.02, "hash", "llc-miss-ratio 15.0%")
		r.sees(2, 0.5, faded)
		r.Click(part("reset"))
		r.finds(3, 0.02, "hash", "llc-miss-ratio 1.0%")
		r.ClickAt(r.at(2, 0.5))
		r.finds(3, 0.02, "deform")
		r.finds(3, 0.65, "hash")
	})
	run("search", plain, func(r reader) {
		for text, want := range map[string]string{
			"HASH": "1 function, 40.0% of cpu-clock", "^(scan|hash)$": "2 functions, 100.0% of cpu-clock", "(*T": "No match",
		} {
			r.Click(part("search"))
			r.Type(text)
			r.reads("matches", want)
			r.Press("Escape")
		}
		r.sees(3, 0.6, heat[7].Fill)
		r.Type("/hash")
		r.sees(3, 0.6, faded)
		r.sees(3, 0.85, heat[3].Fill)
		r.Press("Enter")
		r.reads("tooltip", "hash", "llc-miss-ratio 1.0%")
		r.Press("n")
		r.reads("tooltip", "hash", "llc-miss-ratio 15.0%")
	})
	run("inverted", plain, func(r reader) {
		r.Click(part("invert"))
		r.finds(1, 0.6, "hash", "cpu-clock 400 ms 40.0%", "llc-miss-ratio 8.0%")
		r.finds(2, 0.6, "plan")
		r.finds(2, 0.8, "scan")
	})
	run("switches", plain, func(r reader) {
		r.Type("ww")
		r.finds(3, 0.9, "deform")
		r.Type("cc")
		r.reads("legend", "server")
		r.sees(3, 0.6, binaryFills[0])
		r.Eval(browser.Element(part("width"))+".focus()", nil)
		r.Press("ArrowUp")
		r.finds(3, 0.9, "hash")
	})
	run("keyboard", plain, func(r reader) {
		for _, step := range [][2]string{
			{"ArrowDown", "all"}, {"ArrowDown", "main"}, {"ArrowDown", "scan"}, {"ArrowLeft", "plan"}, {"ArrowLeft", "plan"},
			{"Enter", "plan"}, {"ArrowRight", "plan"}, {"Backspace", "plan"}, {"ArrowRight", "scan"}, {"ArrowDown", "deform"},
			{"Enter", "deform"}, {"Escape", "deform"}, {"ArrowRight", "hash"}, {"ArrowUp", "scan"},
		} {
			r.Press(step[0])
			r.reads("tooltip", step[1])
		}
	})
	run("base", graph(t, server(), Options{Base: faster()}), func(r reader) {
		r.sees(3, 0.15, grey.Fill)
		r.sees(3, 0.6, diverging[6].Fill)
		r.sees(3, 0.85, diverging[0].Fill)
		r.finds(3, 0.1, "hash", "190 ms +5.3%?")
		r.finds(3, 0.5, "deform", "250 ms +100%")
		r.finds(3, 0.95, "rare", "0 new")
		r.Type("w")
		r.finds(2, 0.03, "gone", "60 ms -100%")
	})
	run("negative", graph(t, folded.Profile("space/bytes", folded.Stacks{"main;freed": {-3 << 20}, "main;grown": {1 << 20}}), Options{}), func(r reader) {
		r.sees(2, 0.5, diverging[0].Fill)
		r.sees(2, 0.9, diverging[6].Fill)
		r.finds(2, 0.7, "freed", "space -3 MiB -75.0%")
	})
	run("deep", graph(t, folded.Profile("cycles", folded.Stacks{strings.Repeat("again;", 20_000) + "bottom": {5}}), Options{}), func(r reader) {
		r.Type("/again|bottom")
		r.reads("matches", "2 functions, 100.0% of cycles")
		r.Press("Escape")
		r.Type("/bottom")
		r.Press("Enter")
		r.reads("tooltip", "bottom")
	})
	run("empty", graph(t, folded.Profile("cycles", nil), Options{}), func(r reader) {
		r.Type("ic/x")
		r.Press("Enter")
		r.Press("ArrowDown")
		r.reads("empty", "The profile has no samples of cycles.")
	})
	run("names", graph(t, hostileProfile(), Options{Title: hostile}), func(r reader) {
		r.finds(1, 0.5, "</script></title><img src=x")
		if got := r.Text("h1"); !strings.HasPrefix(got, "</script></title><img") {
			r.t.Errorf("the heading is %q", got)
		}
	})
	run("dark", graph(t, large(2000), Options{}), func(r reader) {
		r.Dark()
		r.Resize(700, 600)
		r.Wait(fmt.Sprintf("(c => c.width == c.clientWidth)(%s)", browser.Element(part("canvas"))))
		r.finds(1, 0.99, "main")
	})
}

func TestEmbeddedGraphsAreDrawnWhenShown(t *testing.T) {
	element, err := graph(t, server(), Options{}).Embed()
	if err != nil {
		t.Fatal(err)
	}
	r := reader{browser.Open(t, save(t, "report.html", func(w io.Writer) error {
		_, err := fmt.Fprint(w, `<!doctype html><meta charset="utf-8">`, Assets(), strings.Repeat("<details><summary>row</summary>"+string(element)+"</details>", 100))
		return err
	})), t}

	r.Click("details:nth-of-type(70) summary")
	r.Wait(browser.Element("flame-graph[drawn]"))
	r.finds(3, 0.5, "deform")
	r.Screenshot("flame-embedded")
	var drawn int
	if r.Eval(`document.querySelectorAll("flame-graph[drawn]").length`, &drawn); drawn != 1 {
		t.Errorf("%d graphs are drawn, want only the one that is shown", drawn)
	}
}

// BenchmarkLargeProfile times each step from a profile of 100,000 distinct stacks to a drawn page.
func BenchmarkLargeProfile(b *testing.B) {
	p := large(100_000)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			if err := graph(b, p, Options{}).WriteHTML(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
	})
	path := save(b, "large.html", graph(b, p, Options{}).WriteHTML)
	r := newReader(b, graph(b, server(), Options{}))
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			r.Load(path)
			r.Wait(browser.Element("flame-graph[drawn]"))
		}
	})
	b.Run("invert", func(b *testing.B) {
		for b.Loop() {
			r.Press("i")
		}
	})
}
