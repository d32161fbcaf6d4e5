package render

import (
	"io"
	"regexp"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

var (
	inlineMarkup = regexp.MustCompile("[\\\\`*_\\[\\]<>~&#$]")
	blockMarkup  = regexp.MustCompile(`^(\d*)([-+=.)|])`)
)

// WriteMarkdown prints d as GitHub-flavoured Markdown.
func (d *Document) WriteMarkdown(w io.Writer) error {
	var parts []string
	for _, b := range d.Blocks {
		var lines []string
		switch {
		case b.Heading != "":
			lines = append(lines, strings.Repeat("#", b.Level)+" "+escape(b.Heading))
		case b.Text != "":
			lines = append(lines, escapeLine(b.Text))
		case b.Code != nil:
			lines = append(lines, b.Listing("    ")) // Unlike a fence, nothing in the code can end an indent.
		case b.Table != nil:
			if b.Table.Caption != "" {
				lines = append(lines, emphasis("**", b.Table.Caption), "")
			}
			lines = append(lines, b.Table.markdown())
		}
		for _, item := range b.List {
			lines = append(lines, "- "+strings.TrimSpace(emphasis("**", item.Label)+" "+escapeLine(item.Text)))
		}
		for _, note := range b.Notes {
			lines = append(lines, "- "+escapeLine(note))
		}
		if lines != nil {
			parts = append(parts, strings.Join(lines, "\n"))
		}
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n\n")+"\n")
	return err
}

// markdown has only one line of titles, so a band's goes over its first column.
func (t *Table) markdown() string {
	w := table.NewWriter()
	header := table.Row{escape(t.Corner)}
	var configs []table.ColumnConfig
	for _, band := range t.Bands {
		for i, column := range band.Columns {
			title := column.Title
			if i == 0 && band.Title != "" {
				title = strings.TrimSuffix(band.heading()+": "+title, ": ")
			}
			header = append(header, escape(title))
			if !column.Prose {
				configs = append(configs, table.ColumnConfig{Number: len(header), Align: text.AlignRight})
			}
		}
	}
	w.AppendHeader(header)
	w.SetColumnConfigs(configs)

	for line, name := range t.Names {
		if section := t.SectionAt(line); section != "" {
			w.AppendRow(table.Row{emphasis("**", section)})
		}
		row := table.Row{escape(name)}
		for _, band := range t.Bands {
			for _, column := range band.Columns {
				mark := ""
				if column.Cells[line].Tone == Projected {
					mark = "_"
				}
				row = append(row, emphasis(mark, column.Cells[line].Text))
			}
		}
		w.AppendRow(row)
	}
	return w.RenderMarkdown()
}

func emphasis(mark, s string) string {
	if s = escape(s); s == "" {
		return ""
	}
	return mark + s + mark
}

// escape keeps s from being read as markup within a line. The table writer escapes "|".
func escape(s string) string {
	return inlineMarkup.ReplaceAllString(strings.TrimSpace(Escape(s)), `\$0`)
}

// escapeLine also keeps s from starting a list or a rule.
func escapeLine(s string) string { return blockMarkup.ReplaceAllString(escape(s), `$1\$2`) }
