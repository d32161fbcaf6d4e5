package report

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/test/testbed"
	"github.com/cacheprof/cacheprof/test/testbed/browser"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeProfile has main call each leaf.
func writeProfile(t *testing.T, path string, leaves ...string) {
	t.Helper()
	stacks := testbed.Stacks{}
	for _, leaf := range leaves {
		stacks["main;"+leaf] = []int64{1e9}
	}
	check(t, safefile.Write(path, testbed.Profile("cpu-clock/nanoseconds", stacks).Write))
}

// saved returns the page of run, with profiles for its first two rows.
func saved(t *testing.T, run *results.Run) string {
	t.Helper()
	dir := t.TempDir()
	run.Rows[0].Profile, run.Rows[1].Profile = "a.pb.gz", "./b.pb.gz"
	writeProfile(t, filepath.Join(dir, "a.pb.gz"), "visible", "deform", "sum")
	writeProfile(t, filepath.Join(dir, "b.pb.gz"), "visible", "deform")
	run.Dir = dir

	// The page must need nothing beside it.
	page := filepath.Join(t.TempDir(), "report.html")
	check(t, os.WriteFile(page, []byte(printed(t, HTML, run)), 0o644))
	return page
}

func TestPages(t *testing.T) {
	page := browser.Open(t, saved(t, labRun(false)))
	expect := func(script string) {
		t.Helper()
		var ok bool
		if page.Eval("Boolean("+script+")", &ok); !ok {
			t.Errorf("false: %s", script)
		}
	}
	count := func(selector string) string { return "document.querySelectorAll('" + selector + "').length" }
	const noSideScroll = "document.documentElement.scrollWidth <= innerWidth"
	const marksInside = `[...document.querySelectorAll('.mark')].every(mark => {
		const m = mark.getBoundingClientRect(), svg = mark.closest('.plot').getBoundingClientRect();
		return m.left >= svg.left && m.right <= svg.right && m.top >= svg.top && m.bottom <= svg.bottom })`

	onFirstScreen := func(selector string) {
		t.Helper()
		expect("document.querySelector('" + selector + "').getBoundingClientRect().bottom + scrollY <= innerHeight")
	}
	// narrow checks and pictures the page on a phone, and then on a short laptop screen.
	narrow := func(name string) {
		t.Helper()
		page.Resize(400, 800)
		expect(noSideScroll)
		expect(`[...document.querySelectorAll('.plot text')].map(text => text.getBoundingClientRect())
			.every(box => box.left >= 0 && box.right <= innerWidth)`)
		page.Screenshot(name + "-400")
		page.Resize(1280, 650)
		page.Screenshot(name)
	}

	narrow("report-vm")
	onFirstScreen(".lead")
	onFirstScreen(".chart + dl")
	if got := page.Text(".chart + dl"); !strings.Contains(got, "stream (floor)") {
		t.Errorf("the arms are %q", got)
	}
	expect("document.querySelector('.mark .published title').textContent.includes('+1.3%, from 31.612 s to 32.034 s')")
	if got := page.Text("h3 + dl"); !strings.Contains(got, "holds") || !strings.Contains(got, "Reordering makes the scan faster.") {
		t.Errorf("the verdicts are %q", got)
	}
	expect(count(".mark") + " == 12 && " + count(".mark.projected") + " == 8 && " + count(".mark .published") + " == 6")
	expect(marksInside)
	expect("getComputedStyle(document.querySelector('td.projected')).fontStyle == 'italic'")
	// A gain of 2% must be seen to clear the zero line, beside one of 90%.
	if zero, gain := page.Box(".zero"), page.Box(".mark:nth-of-type(2) .interval"); gain.X+gain.Width > zero.X-20 {
		t.Errorf("the interval %+v is lost beside the zero line %+v", gain, zero)
	}
	page.Click("a[href='#flame-2']")
	const graph = "details[open] flame-graph"
	page.Wait(browser.Element(graph + "[drawn]"))
	page.Click(graph + " >>> #search")
	page.Type("deform")
	page.Wait(browser.Element(graph+" >>> #matches") + ".textContent.includes('50')")
	page.Click(graph + " >>> #canvas") // the middle row is main
	page.Wait("!" + browser.Element(graph+" >>> #reset") + ".disabled")

	page.Load(saved(t, queriesRun()))
	narrow("report-queries")
	onFirstScreen(".chart")
	expect(count(".plot") + " == 1 && " + count(".mark") + " == 23")

	page.Load(saved(t, pgbenchRun()))
	narrow("report-pgbench")
	expect(count(".lines .mark") + " == 8 && " + count("td.bad") + " == 0")

	history := filepath.Join(t.TempDir(), "history.html")
	check(t, os.WriteFile(history, []byte(printedWith(t, asHistory, HTML, historyRuns()...)), 0o644))
	page.Load(history)
	narrow("report-history")
	// Three lines of six points, none joined across the change of host.
	expect(count(".mark") + " == 18 && " + count(".join") + " == 12 && " + count("line.break") + " == 2")

	page.Load(saved(t, sweepRun()))
	expect(count(".lines .mark") + " == 12 && " + count(".join") + " == 8")
	expect(marksInside)
	expect("new Set([...document.querySelectorAll('td.hot, td.cold')].map(td => getComputedStyle(td).backgroundColor)).size > 30")
	expect(count(".key") + " == 2")
	expect(`[...document.querySelectorAll('td.hot, td.cold')].every(td => !/^[+-]/.test(td.innerText) || td.innerText.endsWith('*'))`)
	expect("new Set([...document.querySelectorAll('.plot')].map(p => p.querySelector('.left:last-of-type').textContent)).size == 1")
	narrow("report-sweep")

	both := filepath.Join(t.TempDir(), "both.html")
	check(t, os.WriteFile(both, []byte(printed(t, HTML, labRun(false), labRun(true))), 0o644))
	page.Load(both)
	expect("document.body.innerText.includes('The hosts differ in CPU and NUMA nodes.')")
	expect(count(".chart") + " == 2")
	page.Screenshot("report-both")

	page.Dark()
	page.Load(saved(t, compareRun()))
	page.Screenshot("report-compare")

	page.Load(saved(t, everywhere(compareRun(), hostile)))
	expect(count("img") + " == 0 && document.querySelector('h2').innerText.includes('<img src=x')")
	expect(noSideScroll)
}

func TestProfilesStayWithinTheFolder(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "out")
	check(t, os.Mkdir(dir, 0o755))
	secret := filepath.Join(outside, "secret.pb.gz")
	writeProfile(t, secret, "secret")
	check(t, os.Symlink(secret, filepath.Join(dir, "link")))
	check(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "damaged"), []byte("\x1f\x8b"), 0o644))

	for name, want := range map[string]string{
		secret: "not a plain file", "../secret.pb.gz": "not a plain file", "link": "not a plain file", "pipe": "not a plain file",
		"/dev/zero": "not a plain file",
		"gone":      "gone is missing", "damaged": "cannot read the profile",
	} {
		run := compareRun()
		run.Dir, run.Rows[0].Profile = dir, name
		if page := printed(t, HTML, run); strings.Contains(page, "</flame-graph>") || !strings.Contains(page, want) {
			t.Errorf("%s: want no graph, and a note with %q", name, want)
		}
	}
}

func TestAStudysWarningsStandWithIt(t *testing.T) {
	run := sweepRun()
	run.Warnings = []string{"columns: times drifted", "other work: much"}
	if page := printed(t, HTML, run); !regexp.MustCompile(`(?s)>other work: much<.*<h2.*>times drifted<`).MatchString(page) {
		t.Error(page)
	}
}
