package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
	"github.com/cacheprof/cacheprof/test/testbed/browser"
)

func TestFlameDrawsAGoProfile(t *testing.T) {
	heap, folder := goHeapProfile(t), t.TempDir()
	html, svg := filepath.Join(folder, "heap.html"), filepath.Join(folder, "heap.svg")
	testbed.Run(t, "flame", heap, "--inverted", "-o", html).Succeeded(t)
	testbed.Run(t, "flame", heap, "--base", heap, "--width", "alloc_objects", "--title", "<heap>", "-o", svg).Succeeded(t)

	page := browser.Open(t, html)
	page.Wait(browser.Element("flame-graph[drawn]"))
	page.Press("ArrowDown")
	page.Press("ArrowDown")
	if tip := page.Text("flame-graph >>> #tooltip"); !strings.Contains(tip, ".goHeapProfile") || !strings.Contains(tip, "256 MiB") {
		t.Errorf("the widest function is %q", tip)
	}

	page.Load(svg)
	text := page.Text("svg")
	for _, want := range []string{"<heap>", "Width: alloc_objects", "Colour: change"} {
		if !strings.Contains(text, want) {
			t.Errorf("the picture does not say %q", want)
		}
	}
}
