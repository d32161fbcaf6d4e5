package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

const (
	minProse = 24 // rather than wrap a column narrower than this, a table continues below
	minTitle = 14 // a band is widened for a title up to this long; a longer one wraps
)

// A layout is one way to fit a table into a fixed width.
type layout struct {
	*Table
	width  int
	gap    int           // between columns
	prose  int           // the most that a column of text may take
	names  int           // the width of the first column
	pieces [][]sizedBand // one below the other
}

// A sizedBand knows the width of each column, and its own with the gap before each.
type sizedBand struct {
	Band
	columns []int
	width   int
}

// Pieces returns how many parts, one below the other, t takes as text of that width.
func (t Table) Pieces(width int) int { return len(t.withoutEmptyColumns().fit(width).pieces) }

// fit keeps t in one piece if wrapping prose or closing the gaps can, and otherwise continues it below.
func (t *Table) fit(width int) *layout {
	names := max(displayWidth(t.Corner), widest(t.Names, displayWidth)+len(t.indent()))
	// The width of each column of each band, if no cell wraps.
	natural := make([][]int, len(t.Bands))
	for i, band := range t.Bands {
		for _, column := range band.Columns {
			cells := widest(column.Cells, func(cell Cell) int { return displayWidth(cell.Text) })
			natural[i] = append(natural[i], max(cells, min(displayWidth(column.Title), minProse)))
		}
	}
	try := func(gap, prose int) (l layout, whole bool) {
		l = layout{Table: t, width: width, gap: gap, prose: prose, names: min(names, prose)}
		return l, l.pack(natural)
	}

	for prose := width; prose >= minProse; prose-- {
		if l, whole := try(2, prose); whole {
			return &l
		}
	}
	l, whole := try(1, minProse)
	if !whole {
		l, _ = try(2, minProse)
	}
	return &l
}

// pack fills the pieces with bands, and reports whether one was enough.
func (l *layout) pack(natural [][]int) bool {
	l.pieces = [][]sizedBand{nil}
	used := l.names
	for i, band := range l.Bands {
		for _, sized := range l.size(band, natural[i]) {
			last := len(l.pieces) - 1
			if l.pieces[last] != nil && used+sized.width > l.width {
				l.pieces = append(l.pieces, nil)
				last++
				used = l.names
			}
			l.pieces[last] = append(l.pieces[last], sized)
			used += sized.width
		}
	}
	return len(l.pieces) == 1 && used <= l.width
}

// size returns b whole, or in parts if it is too wide even alone.
func (l *layout) size(b Band, natural []int) []sizedBand {
	s := sizedBand{Band: b, columns: slices.Clone(natural)}
	for i, column := range b.Columns {
		if column.Prose {
			s.columns[i] = min(s.columns[i], l.prose)
		}
		s.width += l.gap + s.columns[i]
	}
	title := l.gap + min(max(displayWidth(b.Title), displayWidth(b.Source)+len("()")), minTitle)
	if b.Title != "" && title > s.width {
		s.columns[0] += title - s.width
		s.width = title
	}
	room := l.width - l.names
	if s.width > room && len(b.Columns) == 1 && room > minProse {
		s.columns[0], s.width = room-l.gap, room
	}
	if s.width <= room || len(b.Columns) == 1 {
		return []sizedBand{s}
	}
	half := len(b.Columns) / 2
	left, right := b, b
	left.Columns, right.Columns = b.Columns[:half], b.Columns[half:]
	return append(l.size(left, natural[:half]), l.size(right, natural[half:])...)
}

func (l *layout) print() []string {
	var out []string
	for i, bands := range l.pieces {
		out = append(out, l.piece(bands, i > 0))
	}
	return out
}

// piece prints some bands. One that continues the table leaves out the lines that are empty in it.
func (l *layout) piece(bands []sizedBand, continues bool) string {
	header := table.Row{wrap(l.Corner, l.names)}
	configs := []table.ColumnConfig{{Number: 1, WidthMin: l.names}}
	for _, band := range bands {
		for i, column := range band.Columns {
			align := text.AlignRight
			if column.Prose {
				align = text.AlignLeft
			}
			header = append(header, wrap(column.Title, band.columns[i]))
			configs = append(configs, table.ColumnConfig{Number: len(header), WidthMin: band.columns[i], Align: align})
		}
	}
	out := []string{wrap(l.Caption, l.width), l.titles(bands), l.grid(configs, header)}

	// A subheading may be wider than the names, so each section is a grid with the same columns.
	var rows []table.Row
	section, indent := "", l.indent()
	for line, name := range l.Names {
		section = cmp.Or(l.SectionAt(line), section)
		row := table.Row{indent + strings.ReplaceAll(wrap(name, l.names-len(indent)), "\n", "\n"+indent)}
		for _, band := range bands {
			for i, column := range band.Columns {
				row = append(row, wrap(column.Cells[line].Text, band.columns[i]))
			}
		}
		if continues && !slices.ContainsFunc(row[1:], func(cell any) bool { return cell != "" }) {
			continue
		}
		if section != "" {
			out = append(out, l.grid(configs, rows...), wrap(section, l.width))
			rows, section = nil, ""
		}
		rows = append(rows, row)
	}
	out = append(out, l.grid(configs, rows...))
	return strings.Join(slices.DeleteFunc(out, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n")
}

// titles puts each band's title over a rule as wide as the band.
func (l *layout) titles(bands []sizedBand) string {
	if !slices.ContainsFunc(bands, func(band sizedBand) bool { return band.Title != "" }) {
		return ""
	}
	titles, rules := table.Row{""}, table.Row{""}
	configs := []table.ColumnConfig{{Number: 1, WidthMin: l.names}}
	for _, band := range bands {
		width := band.width - l.gap
		titles = append(titles, wrap(band.heading(), width))
		rules = append(rules, strings.Repeat("-", width))
		configs = append(configs, table.ColumnConfig{Number: len(titles), WidthMin: width, VAlign: text.VAlignBottom})
	}
	return l.grid(configs, titles, rules)
}

func (l *layout) grid(configs []table.ColumnConfig, rows ...table.Row) string {
	w := table.NewWriter()
	w.SetStyle(table.Style{
		Box:     table.BoxStyle{MiddleVertical: strings.Repeat(" ", l.gap)},
		Options: table.Options{SeparateColumns: true},
	})
	w.SetColumnConfigs(configs)
	w.AppendRows(rows)
	return w.Render()
}

func (t *Table) indent() string {
	if len(t.Sections) > 0 && t.Sections[0] != "" {
		return indent
	}
	return ""
}

func (b Band) heading() string {
	if b.Source == "" {
		return b.Title
	}
	return b.Title + " (" + b.Source + ")"
}
