// Package browser drives a page in headless Chromium, for tests.
//
// A script error, a dialog or a request to the network fails the test.
// Selectors reach into shadow DOM with ">>>", as in "flame-graph >>> canvas".
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// timeout bounds every wait. It is long because tests share their machine.
const timeout = 2 * time.Minute

// Page is a browser tab of 1280 by 800 pixels.
type Page struct {
	t   testing.TB
	tab context.Context
}

// Open starts a browser, which ends with the test, and loads the file at path.
// It skips the test if there is no chromium.
func Open(t testing.TB, path string) *Page {
	t.Helper()
	testbed.Need(t, "chromium")
	tab, closeBrowser := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		// The browser itself stays off the network too.
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
	))
	t.Cleanup(closeBrowser)
	p := &Page{t, tab}
	if err := chromedp.Listen(tab, p.checkEvent); err != nil {
		t.Fatalf("cannot start chromium: %v", err)
	}
	p.Resize(1280, 800)
	p.Load(path)
	return p
}

// checkEvent fails the test on an event that a correct, offline page never causes.
func (p *Page) checkEvent(event any) {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		p.t.Errorf("the page has an error: %v", &chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails})
	case *log.EventEntryAdded:
		if event.Entry.Level == log.EntryLevelError {
			p.t.Errorf("the page has an error: %s", event.Entry.Text)
		}
	case *page.EventJavascriptDialogOpening:
		p.t.Errorf("the page opened a dialog: %s", event.Message)
	case *network.EventRequestWillBeSent:
		if scheme, _, _ := strings.Cut(event.Request.URL, ":"); scheme != "file" && scheme != "data" {
			p.t.Errorf("the page asked the network for %s", event.Request.URL)
		}
	}
}

// run returns the result of an action, or ends the test with what the action was for.
func run[T any](p *Page, purpose string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.tab, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatalf("%s: %v", purpose, err)
	}
	return result
}

// call runs a command of the DevTools protocol for which chromedp has no action.
func call[P, R any](p *Page, command cdp.Command[P, R], params P) {
	p.t.Helper()
	run(p, command.Method, func(ctx context.Context, _ *chromedp.Target) (R, error) {
		return chromedp.Call(ctx, command, params)
	})
}

// Load replaces the page with the file at path, which is quicker than another Open.
func (p *Page) Load(path string) {
	p.t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		p.t.Fatal(err)
	}
	run(p, "load "+path, chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String()))
}

// Reload loads the page again, at the address that it has now.
func (p *Page) Reload() {
	p.t.Helper()
	run(p, "reload", chromedp.Reload())
}

// Eval evaluates JavaScript, awaits it, and decodes its value into result, unless that is nil.
func (p *Page) Eval(script string, result any) {
	p.t.Helper()
	if result == nil {
		run(p, script, chromedp.Evaluate[chromedp.Void](script, chromedp.EvalAwaitPromise))
		return
	}
	value := run(p, script, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
	if err := json.Unmarshal(value, result); err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
}

// Wait returns once a JavaScript expression is truthy.
func (p *Page) Wait(condition string) {
	p.t.Helper()
	run(p, "wait for "+condition, chromedp.Poll[bool]("Boolean("+condition+")",
		chromedp.WithPollingInterval(10*time.Millisecond), chromedp.WithPollingTimeout(timeout)))
}

// Element returns a JavaScript expression for the first match of a selector, for use in Eval and Wait.
func Element(selector string) string {
	var steps []string
	for part := range strings.SplitSeq(selector, ">>>") {
		steps = append(steps, fmt.Sprintf("querySelector(%q)", part))
	}
	return "document." + strings.Join(steps, "?.shadowRoot?.")
}

// Text returns an element's text as it is rendered.
func (p *Page) Text(selector string) (text string) {
	p.t.Helper()
	p.Eval("(e => e.innerText ?? e.textContent)("+Element(selector)+")", &text)
	return text
}

// Box is a rectangle in the window, in pixels.
type Box struct{ X, Y, Width, Height float64 }

// Box scrolls an element into view and returns its place.
func (p *Page) Box(selector string) (box Box) {
	p.t.Helper()
	p.Eval(Element(selector)+`.scrollIntoView({block: "nearest", behavior: "instant"})`, nil)
	p.Eval(Element(selector)+".getBoundingClientRect().toJSON()", &box)
	return box
}

// Click clicks the middle of an element.
func (p *Page) Click(selector string) {
	p.t.Helper()
	box := p.Box(selector)
	p.ClickAt(box.X+box.Width/2, box.Y+box.Height/2)
}

// ClickAt clicks a point of the window.
func (p *Page) ClickAt(x, y float64) {
	p.t.Helper()
	p.Hover(x, y)
	run(p, "click", chromedp.MouseClickXY(x, y))
}

// Hover moves the mouse to a point of the window.
func (p *Page) Hover(x, y float64) {
	p.t.Helper()
	run(p, "move the mouse", chromedp.MouseEvent(chromedp.MouseMoved, x, y))
}

// Type presses the key of each character.
func (p *Page) Type(text string) {
	p.t.Helper()
	// chromedp.KeyEvent would send the character apart from the key, so a page could not cancel it.
	for _, character := range text {
		events := kb.Encode(character)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		call(p, input.DispatchKeyEvent, down)
		call(p, input.DispatchKeyEvent, up)
	}
}

// Press presses a key by its name in the DOM, such as "n", "ArrowUp" or "Enter".
func (p *Page) Press(name string) {
	p.t.Helper()
	for character, key := range kb.Keys {
		if key.Key == name {
			p.Type(string(character))
			return
		}
	}
	p.t.Fatalf("there is no key %q", name)
}

// Resize sets the size of the window.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	run(p, "resize", chromedp.EmulateViewport(width, height))
}

// Dark makes the browser prefer a dark colour scheme.
func (p *Page) Dark() {
	p.t.Helper()
	dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
	call(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: dark})
}

// Screenshot saves the window as name.png, if $CACHEPROF_SCREENSHOTS names a folder.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv("CACHEPROF_SCREENSHOTS")
	if folder == "" {
		return
	}
	picture := run(p, "take a screenshot", chromedp.CaptureScreenshot())
	if err := os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o644); err != nil {
		p.t.Fatal(err)
	}
}
