// Package browser drives a page in headless Chromium, for tests.
//
// A script error, a dialog or a request to the network fails the test.
// Selectors reach into shadow DOM with ">>>", as in "flame-graph >>> canvas".
package browser

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Page is a browser tab of 1280 by 800 pixels.
type Page struct{ *devtools }

// Open starts a browser and loads the file at path.
func Open(t testing.TB, path string) *Page {
	t.Helper()
	p := &Page{launch(t)}
	var target struct{ TargetID, SessionID string }
	p.call("Target.createTarget", params{"url": "about:blank"}, &target)
	p.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &target)
	p.session = target.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		p.call(domain+".enable", nil, nil)
	}
	p.Resize(1280, 800)
	p.Load(path)
	return p
}

// Load replaces the page with the file at path, which is quicker than another Open.
func (p *Page) Load(path string) {
	p.t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		p.t.Fatal(err)
	}
	var outcome struct{ ErrorText string }
	p.call("Page.navigate", params{"url": (&url.URL{Scheme: "file", Path: path}).String()}, &outcome)
	if outcome.ErrorText != "" {
		p.t.Fatalf("cannot load %s: %s", path, outcome.ErrorText)
	}
	p.Wait(`document.readyState === "complete"`)
}

// Eval evaluates JavaScript, awaits it, and decodes its value into result, unless that is nil.
func (p *Page) Eval(script string, result any) {
	p.t.Helper()
	var reply struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	p.call("Runtime.evaluate", params{"expression": script, "awaitPromise": true, "returnByValue": result != nil}, &reply)
	if reply.ExceptionDetails != nil {
		p.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	if result == nil {
		return
	}
	if err := json.Unmarshal(reply.Result.Value, result); err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
}

// Wait returns once a JavaScript expression is truthy.
func (p *Page) Wait(condition string) {
	p.t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		var met bool
		if p.Eval("Boolean("+condition+")", &met); met {
			return
		}
		if p.t.Failed() || time.Since(start) > patience {
			p.t.Fatalf("gave up waiting for %s", condition)
		}
	}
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
	p.Eval(`(e => (e.scrollIntoView({block: "nearest", behavior: "instant"}), e.getBoundingClientRect().toJSON()))(`+Element(selector)+")", &box)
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
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", params{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

// Hover moves the mouse to a point of the window.
func (p *Page) Hover(x, y float64) {
	p.t.Helper()
	p.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": x, "y": y}, nil)
}

// Type presses the key of each character.
func (p *Page) Type(text string) {
	p.t.Helper()
	for _, r := range text {
		p.Press(string(r))
	}
}

// keyCodes has the keys whose default action Chromium finds by code.
var keyCodes = map[string]int{
	"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27,
	"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40,
}

// Press presses one key: a character, an arrow such as "ArrowUp", or "Backspace", "Tab", "Enter" or "Escape".
func (p *Page) Press(key string) {
	p.t.Helper()
	code, named := keyCodes[key]
	text := key
	if named {
		text = map[string]string{"Enter": "\r"}[key]
	}
	for _, kind := range []string{"keyDown", "keyUp"} {
		p.call("Input.dispatchKeyEvent", params{"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code}, nil)
	}
}

// Resize sets the size of the window.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Dark makes the browser prefer a dark colour scheme.
func (p *Page) Dark() {
	p.t.Helper()
	p.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
}

// Screenshot saves the window as name.png, if $CACHEPROF_SCREENSHOTS names a folder.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv("CACHEPROF_SCREENSHOTS")
	if folder == "" {
		return
	}
	var picture struct{ Data []byte }
	p.call("Page.captureScreenshot", nil, &picture)
	if err := os.WriteFile(filepath.Join(folder, name+".png"), picture.Data, 0o644); err != nil {
		p.t.Fatal(err)
	}
}
