package render

import (
	"io"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
)

const (
	indent   = "  "
	maxLabel = 24
)

// Terminal is the width of text for a terminal.
const Terminal = 100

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
				lines = append(lines, strings.ReplaceAll(wrap(note, width-len(indent)), "\n", "\n"+indent))
			}
			parts = append(parts, strings.Join(lines, "\n"))
		case b.Code != nil:
			parts = append(parts, b.Listing(indent))
		case b.Table != nil:
			parts = append(parts, b.Table.fit(width).print()...)
		}
	}
	_, err := io.WriteString(w, trimLines(strings.Join(parts, "\n\n"))+"\n")
	return err
}

func listText(items []Item, width int) string {
	labels := 0
	for _, item := range items {
		labels = max(labels, min(displayWidth(item.Label), maxLabel))
	}
	var lines []string
	for _, item := range items {
		lead := "- "
		if labels > 0 {
			lead = text.Pad(text.Trim(Escape(item.Label), labels), labels, ' ') + indent
		}
		hang := strings.Repeat(" ", text.StringWidth(lead))
		lines = append(lines, lead+strings.ReplaceAll(wrap(item.Text, width-len(hang)), "\n", "\n"+hang))
	}
	return strings.Join(lines, "\n")
}

// displayWidth returns the columns that s takes on a terminal, once escaped.
func displayWidth(s string) int { return text.StringWidth(Escape(s)) }

func widest[T any](items []T, width func(T) int) int {
	most := 0
	for _, item := range items {
		most = max(most, width(item))
	}
	return most
}

// wrap makes s safe for a terminal and breaks it into lines.
func wrap(s string, width int) string {
	if s = Escape(s); text.StringWidth(s) <= width {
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
