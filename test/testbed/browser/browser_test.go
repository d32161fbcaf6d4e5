package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// complaints collects what would fail a test.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestPage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page #1.html")
	html := `<input><button onclick="this.textContent = document.querySelector('input').value">copy</button>
		<p onclick="throw Error('on purpose')">fail</p>`
	if err := os.WriteFile(path, []byte(html), 0o644); err != nil {
		t.Fatal(err)
	}
	heard := &complaints{TB: t}
	page := Open(heard, path)

	page.Click("input")
	page.Type("heaps")
	page.Press("Backspace")
	page.Click("button")
	if got := page.Text("button"); got != "heap" || heard.text != "" {
		t.Errorf("the button says %q, want heap; complaints: %q", got, heard.text)
	}

	page.Click("p")
	page.Eval("0", nil)
	if !strings.Contains(heard.text, "on purpose") {
		t.Errorf("a script error went unnoticed; complaints: %q", heard.text)
	}

	page.Eval("fetch('blob:absent').catch(() => {})", nil)
	page.Eval("0", nil)
	if !strings.Contains(heard.text, "blob:absent") {
		t.Errorf("a failed request went unnoticed; complaints: %q", heard.text)
	}
}
