package heap

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/sql"
)

func columns(t *testing.T, ddl string) []sql.Column {
	t.Helper()
	parsed, err := sql.ParseColumns(ddl)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

const sampleDDL = "a int2, b int8, c text"

// samplePage has three tuples of 44 bytes. The third has a NULL in place of its text.
func samplePage(t *testing.T) Page {
	page := NewPage(false)
	for i := range 3 {
		values := []sql.Value{{Int: 1}, {Int: 2}, {Text: "abc", Null: i == 2}}
		page.Add(Form(Header{Xmin: 9, Infomask: XminCommitted | XmaxInvalid}, columns(t, sampleDDL), values), 0)
	}
	return page
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestDamageIsNamedWithPageAndItem(t *testing.T) {
	const second = PageSize - 2*48 // the second tuple
	point := func(state ItemState, offset, length int) func(Page) {
		return func(p Page) { le.PutUint32(p[pageHeader+pointerSize:], uint32(offset|int(state)<<15|length<<17)) }
	}
	set := func(offset, value int) func(Page) { return func(p Page) { p.setField(offset, value) } }
	for want, damage := range map[string]func(Page){
		"page 7: there is no PostgreSQL page header":    func(p Page) { clear(p[:512]) },
		"page 7: the header gives a page size of 32768": set(pageVersion, 32768|layoutVersion),
		"page 7: the page was written by a big-endian":  set(pageVersion, 0x0420),
		"page 7: the header's bounds (lower 9000":       set(pageLower, 9000),
		"upper 0,":                             set(pageUpper, 0),
		"page 7: this is a page of an index":   set(pageSpecial, PageSize-16),
		"page 7: the header has unknown flags": set(pageFlags, 0x100),
		"can't end at byte 38":                 set(pageLower, 38),
		"can't end at byte 2000":               set(pageLower, 2000),
		"free space map":                       set(pageLower, pageHeader),

		"page 7, item 2: the line pointer redirects to item 4": point(Redirect, 4, 0),
		"item 2: the line pointer has no tuple":                point(Unused, second, 44),
		"item 2: the tuple has 8 bytes":                        point(Normal, second, 8),
		"item 2: the tuple's 44 bytes at offset 8184":          point(Normal, 8184, 44),
		"item 2: the tuple's 44 bytes at offset 64":            point(Normal, 64, 44),
		"item 2: the tuple's offset 8097 is not aligned":       point(Normal, second+1, 44),
		"item 2: the tuple overlaps":                           point(Normal, second+8, 44),
		"item 2: the tuple claims 2047 columns":                set(second+tupleInfomask2, 2047),
		"item 2: the tuple's header claims 200 bytes":          set(second+tupleHoff, 200),
		`item 2: column "c" (text) runs past the end`:          set(second+40, 0xff),
		`item 2: column "c" (text) has no valid length`:        set(second+40, 0x0101),
	} {
		page := samplePage(t)
		damage(page)
		wantError(t, NewChecker(columns(t, sampleDDL)).Check(page, 7), want)
	}
}

func TestWrongColumnsAreNamed(t *testing.T) {
	for ddl, want := range map[string]string{
		"a int2, b int8":         "item 1: the tuple has 3 columns, not 2",
		"a int2, b int8, c int8": `item 1: column "c" (int8) runs past the end`,
		"a int2, b int4, c int4": "item 1: the tuple has 44 bytes, but its columns end after 36",
		"a int8, b bool, c int8": "runs past the end",
		"a int2, b text, c text": `column "b" (text) has no valid length`,
	} {
		wantError(t, NewChecker(columns(t, ddl)).Check(samplePage(t), 0), want)
	}
}

func TestRolledBackTuplesNeedNotFit(t *testing.T) {
	page := samplePage(t)
	page.Add(Form(Header{Xmin: 9, Infomask: XminInvalid}, columns(t, "a int, b int, c int, d int"), make([]sql.Value, 4)), 0)
	checker := NewChecker(columns(t, sampleDDL+", d date"))
	if err := checker.Check(page, 5); err != nil {
		t.Fatal(err)
	}
	want := Contents{Visible: 3, shortest: shortTuple{missing: 1, block: 5, item: 1}}
	if checker.Contents != want {
		t.Errorf("got %+v, want %+v", checker.Contents, want)
	}
}

func TestRandomBytesAreRefused(t *testing.T) {
	random, page := rand.NewChaCha8([32]byte{}), make(Page, PageSize)
	for i := range 200 {
		_, _ = random.Read(page)
		copy(page, samplePage(t)[:i%2*(pageHeader+3*pointerSize)])
		wantError(t, NewChecker(columns(t, sampleDDL)).Check(page, 0), "page 0")
	}
}
