package doc

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/cacheprof/cacheprof/internal/plain"
)

const (
	gap      = "  "
	minProse = 24 // rather than wrap a column narrower than this, a table continues below
	minTitle = 14
)

// WriteText prints d for a terminal or an e-mail, in lines of at most width columns.
func (d *Document) WriteText(w io.Writer, width int) error {
	var parts []string
	for _, b := range d.Blocks {
		switch {
		case b.Heading != "":
			title := wrap(b.Heading, width)
			rule := "-"
			if b.Level <= 2 {
				rule = "="
			}
			parts = append(parts, title+"\n"+strings.Repeat(rule, text.LongestLineLen(title)))
		case b.Text != "":
			parts = append(parts, wrap(b.Text, width))
		case b.List != nil:
			parts = append(parts, listText(b.List, width))
		case b.Notes != nil:
			var lines []string
			for _, note := range b.Notes {
				lines = append(lines, strings.ReplaceAll(wrap(note, width-len(gap)), "\n", "\n"+gap))
			}
			parts = append(parts, strings.Join(lines, "\n"))
		case b.Table != nil:
			parts = append(parts, b.Table.text(width)...)
		}
	}
	_, err := io.WriteString(w, trimLines(strings.Join(parts, "\n\n"))+"\n")
	return err
}

func listText(items []Item, width int) string {
	indent := 0
	for _, item := range items {
		indent = max(indent, min(measure(item.Label), minProse))
	}
	var lines []string
	for _, item := range items {
		lead := "- "
		if indent > 0 {
			lead = text.Pad(text.Trim(plain.Text(item.Label), indent), indent, ' ') + gap
		}
		hang := strings.Repeat(" ", text.StringWidth(lead))
		lines = append(lines, lead+strings.ReplaceAll(wrap(item.Text, width-len(hang)), "\n", "\n"+hang))
	}
	return strings.Join(lines, "\n")
}

// text wraps prose as little as makes t fit, and returns it in as many pieces as it then needs.
func (t *Table) text(width int) []string {
	names := max(measure(t.Corner), widest(t.Names, measure)+len(t.indent()))
	natural := make([][]int, len(t.Bands))
	for i, band := range t.Bands {
		for _, column := range band.Columns {
			cells := widest(column.Cells, func(cell Cell) int { return measure(cell.Text) })
			natural[i] = append(natural[i], max(cells, min(measure(column.Title), minProse)))
		}
	}

	for prose := width; ; prose-- {
		pieces := [][]sizedBand{nil}
		used := min(names, prose)
		for i, band := range t.Bands {
			for _, sized := range band.fit(natural[i], prose, width-min(names, prose)) {
				if last := len(pieces) - 1; pieces[last] != nil && used+sized.width > width {
					pieces, used = append(pieces, nil), min(names, prose)
				}
				pieces[len(pieces)-1] = append(pieces[len(pieces)-1], sized)
				used += sized.width
			}
		}
		if len(pieces) == 1 && used <= width || prose <= minProse {
			var out []string
			for i, bands := range pieces {
				out = append(out, t.piece(bands, min(names, prose), width, i > 0))
			}
			return out
		}
	}
}

// A sizedBand knows its width, gaps included, and that of each column.
type sizedBand struct {
	Band
	columns []int
	width   int
}

// fit sizes b, in parts if it is wider than room.
func (b Band) fit(natural []int, prose, room int) []sizedBand {
	s := sizedBand{Band: b, columns: slices.Clone(natural)}
	for i, column := range b.Columns {
		if column.Prose {
			s.columns[i] = min(s.columns[i], prose)
		}
		s.width += len(gap) + s.columns[i]
	}
	title := len(gap) + min(max(measure(b.Title), measure(b.Source)+len("()")), minTitle)
	if b.Title != "" && title > s.width {
		s.columns[0] += title - s.width
		s.width = title
	}
	if s.width <= room || len(b.Columns) == 1 {
		return []sizedBand{s}
	}
	half := len(b.Columns) / 2
	left, right := b, b
	left.Columns, right.Columns = b.Columns[:half], b.Columns[half:]
	return append(left.fit(natural[:half], prose, room), right.fit(natural[half:], prose, room)...)
}

// piece prints some bands. One that continues the table leaves out the lines that are empty in it.
func (t *Table) piece(bands []sizedBand, names, width int, continues bool) string {
	titles, header := "", table.Row{wrap(t.Corner, names)}
	configs := []table.ColumnConfig{{Number: 1, WidthMin: names}}
	for _, band := range bands {
		for i, column := range band.Columns {
			align := text.AlignRight
			if column.Prose {
				align = text.AlignLeft
			}
			header = append(header, wrap(column.Title, band.columns[i]))
			configs = append(configs, table.ColumnConfig{Number: len(header), WidthMin: band.columns[i], Align: align, AlignHeader: align})
		}
	}
	if t.Banded() {
		titles = bandTitles(bands, names)
	}

	// A subheading may be wider than the names, so each section is a table with the same columns.
	out := []string{wrap(t.Caption, width), titles, grid(configs, header)}
	var rows []table.Row
	section := ""
	for line, name := range t.Names {
		section = cmp.Or(t.Opens(line), section)
		row := table.Row{t.indent() + strings.ReplaceAll(wrap(name, names-len(t.indent())), "\n", "\n"+t.indent())}
		for _, band := range bands {
			for i, column := range band.Columns {
				row = append(row, wrap(column.Cells[line].Text, band.columns[i]))
			}
		}
		if continues && !slices.ContainsFunc(row[1:], func(cell any) bool { return cell != "" }) {
			continue
		}
		if section != "" {
			out, rows, section = append(out, grid(configs, rows...), wrap(section, width)), nil, ""
		}
		rows = append(rows, row)
	}
	out = append(out, grid(configs, rows...))
	return strings.Join(slices.DeleteFunc(out, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n")
}

// bandTitles puts each title, with its source, over a rule as wide as its band.
func bandTitles(bands []sizedBand, names int) string {
	titles, rules := table.Row{""}, table.Row{""}
	configs := []table.ColumnConfig{{Number: 1, WidthMin: names}}
	for _, band := range bands {
		width := band.width - len(gap)
		title := band.Title
		if band.Source != "" {
			title += " (" + band.Source + ")"
		}
		titles, rules = append(titles, wrap(title, width)), append(rules, strings.Repeat("-", width))
		configs = append(configs, table.ColumnConfig{Number: len(titles), WidthMin: width, VAlign: text.VAlignBottom})
	}
	return grid(configs, titles, rules)
}

func grid(configs []table.ColumnConfig, rows ...table.Row) string {
	w := table.NewWriter()
	w.SetStyle(table.Style{Box: table.BoxStyle{MiddleVertical: gap}, Options: table.Options{SeparateColumns: true}})
	w.SetColumnConfigs(configs)
	w.AppendRows(rows)
	return w.Render()
}

func (t *Table) indent() string {
	if len(t.Sections) > 0 && t.Sections[0] != "" {
		return gap
	}
	return ""
}

func measure(s string) int { return text.StringWidth(plain.Text(s)) }

func widest[T any](items []T, width func(T) int) int {
	most := 0
	for _, item := range items {
		most = max(most, width(item))
	}
	return most
}

// wrap makes s safe for a terminal and breaks it into lines.
func wrap(s string, width int) string {
	if s = plain.Text(s); text.StringWidth(s) <= width {
		return s
	}
	return trimLines(text.WrapSoft(s, width))
}

func trimLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}
