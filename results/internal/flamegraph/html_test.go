package flamegraph

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
	"github.com/cacheprof/cacheprof/test/testbed/browser"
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

func (r reader) isAt(fragment string) {
	r.t.Helper()
	r.Wait(fmt.Sprintf("location.hash == %q", fragment))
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
		r.Eval(`(menu => { menu.value = "LLC-loads"; menu.dispatchEvent(new Event("change")) })(`+browser.Element(part("width"))+")", nil)
		r.finds(3, 0.9, "hash")
	})
	run("focus", plain, func(r reader) {
		for _, element := range []string{"document.body", browser.Element(part("width")), browser.Element(part("invert")), browser.Element(part("search"))} {
			focus := func() { r.Eval(`document.activeElement.blur(); `+element+".focus()", nil) }
			focus()
			r.Press("ArrowDown")
			r.reads("tooltip", "all", "cpu-clock 1 s")
			r.ClickAt(r.at(3, 0.8))
			if focus(); element == browser.Element(part("search")) {
				r.Press("Escape") // It leaves the box.
			}
			r.Press("Escape")
			r.finds(3, 0.5, "deform")
			r.Hover(1, 1)
		}
		r.Click("h1")
		r.Type("i")
		r.finds(1, 0.6, "hash")
		r.reads("keys", "Backspace zoom out", "Esc reset")
	})
	run("address", plain, func(r reader) {
		r.Type("wc/hash")
		r.ClickAt(r.at(2, 0.5))
		const zoomed = "#width=LLC-loads&color=LLC-load-misses+rate&search=hash&zoom=main&zoom=scan"
		r.isAt(zoomed)
		r.Click(part("invert"))

		r.Eval("history.back()", nil)
		r.isAt(zoomed)
		for range 2 {
			r.finds(3, 0.75, "deform")
			r.reads("matches", "1 function, 33.2% of LLC-loads")
			r.reads("legend", "where the whole profile is 1")
			r.Reload()
			r.Wait(browser.Element("flame-graph[drawn]"))
		}
		r.Eval(`location.hash = "width=nonsense&inverted=true&zoom=hash&zoom=nonsense"`, nil)
		r.Wait(browser.Element(part("invert")) + `.ariaPressed == "true"`)
		r.finds(2, 0.1, "plan", "cpu-clock 200 ms")
	})
	run("matches", graph(t, testbed.Profile("cycles faults", testbed.Stacks{
		"main;example.com/db/heap.Scan": {1e6, 0}, "main;other;heap.Lock": {1000, 0}, "main;other;tiny;heap.Free": {1, 0}, "main;idle;heap.Grow": {0, 7},
	}), Options{Width: "cycles"}), func(r reader) {
		r.Type("/example")
		r.reads("matches", "No match")
		r.Press("Escape")
		r.ClickAt(r.at(2, 0.5))
		r.Type(`/^heap\.`)
		r.Press("Enter")
		r.reads("tooltip", "example.com/db/heap.Scan")
		for _, name := range []string{"heap.Lock", "heap.Free", "heap.Grow", "example.com/db/heap.Scan"} {
			r.Press("n")
			r.reads("tooltip", name)
		}
		r.reads("matches", "4 functions,", "1 of 4")
	})
	run("data", graph(t, waiting(), Options{}), func(r reader) {
		r.sees(2, 0.2, heat[0].Fill)
		r.sees(2, 0.7, heat[7].Fill)
		r.finds(2, 0.7, "memory-bound 83.3%", "memory-wait at rows 400 ms 80.0% memory-wait at <b>index 100 ms 20.0%")
	})
	run("kernel", graph(t, faulting(), Options{}), func(r reader) {
		r.sees(2, 0.2, grey.Fill)
		r.finds(2, 0.2, "fault", "memory-bound -")
		r.finds(1, 0.2, "main", "memory-bound 40.0%")
	})
	run("labelled", graph(t, testbed.Profile("cycles", testbed.Stacks{"rows;main;probe": {5}}), Options{Labelled: true, Inverted: true}), func(r reader) {
		for row, name := range []string{"all", "rows", "probe", "main"} {
			r.finds(row, 0.5, name)
		}
	})
	patch, base := reordered()
	run("renamed", graph(t, patch, Options{Base: base}), func(r reader) {
		r.sees(2, 0.4, diverging[1].Fill)
		r.sees(4, 0.4, diverging[1].Fill)
		r.sees(2, 0.83, newCode.Fill)
		r.sees(2, 0.97, diverging[5].Fill)
		r.finds(4, 0.4, "visible", "10k -29%")
		r.finds(2, 0.4, "backwards server, in place of forwards")
		r.reads("legend", "new gone")
		r.reads("notes", "Gone: 1k of the base's cpu-clock (8.0%) was in lock.")
		r.Type("w")
		r.sees(2, 0.9, goneCode.Fill)
	})
	run("rounds", graph(t, patch, Options{Base: base, Changes: visibleChanged()}), func(r reader) {
		r.sees(4, 0.4, diverging[1].Fill)
		r.sees(2, 0.97, grey.Fill)
		r.finds(2, 0.97, "sum", "+40%?", "no clear change over the rounds")
		r.Type("i")
		r.sees(1, 0.9, diverging[1].Fill)
		r.sees(2, 0.9, grey.Fill)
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
	run("negative", graph(t, testbed.Profile("space/bytes", testbed.Stacks{"main;freed": {-3 << 20}, "main;grown": {1 << 20}}), Options{}), func(r reader) {
		r.sees(2, 0.5, diverging[0].Fill)
		r.sees(2, 0.9, diverging[6].Fill)
		r.finds(2, 0.7, "freed", "space -3 MiB -75.0%")
	})
	run("difference", graph(t, difference(true), Options{}), func(r reader) {
		r.finds(2, 0.2, "scan", "cycles -200 -20.0%")
	})
	run("deep", graph(t, testbed.Profile("cycles", testbed.Stacks{strings.Repeat("again;", 20_000) + "bottom": {5}}), Options{}), func(r reader) {
		var seen []string
		r.Eval(`(({rows, tree, ui: {scroller: s}}) => rows.slice(s.scrollTop / 20, (s.scrollTop + s.clientHeight) / 20 + 1).map(row => tree.name(row.boxes[0].path)))(`+
			browser.Element("flame-graph")+".view)", &seen)
		if !slices.Contains(seen, "bottom") {
			r.t.Errorf("the page opens at %q", seen)
		}
		r.Click(part("above"))
		r.Wait(browser.Element(part("above")) + ".hidden")
		r.finds(0, 0.5, "all")
		r.Type("/again|bottom")
		r.reads("matches", "2 functions, 100.0% of cycles")
		r.Press("Escape")
		r.Type("/bottom")
		r.Press("Enter")
		r.reads("tooltip", "bottom")
	})
	chain := strings.Repeat("caller;", 25)
	run("chain", graph(t, testbed.Profile("cycles", testbed.Stacks{chain + "near": {80}, chain + strings.Repeat("far;", 15) + "end": {20}}), Options{}), func(r reader) {
		r.reads("above", "more rows")
		r.Press("ArrowDown")
		r.reads("tooltip", "caller")
	})
	run("empty", graph(t, testbed.Profile("cycles", nil), Options{}), func(r reader) {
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
	r.Type("i") // The focus is on the summary, and the mouse on the graph.
	r.finds(1, 0.6, "hash")
	r.isAt("")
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
	b.Run("match", func(b *testing.B) {
		for b.Loop() {
			graph(b, p, Options{Base: p})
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
