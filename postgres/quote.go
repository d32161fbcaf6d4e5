package postgres

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/results"
)

const (
	// listingWidth leaves room for an indent in an e-mail of 72 columns.
	listingWidth = 68
	// maxListingBytes is as much of a file as a post should hold.
	maxListingBytes = 4000
)

// quote returns a listing of the first of some commands. Its last line says how many are left out, if any are.
func quote(title string, commands []string) results.Listing {
	listing := results.Listing{Title: title}
	size := 0
	for i, command := range commands {
		if size += len(command); size > maxListingBytes {
			rest := english.Plural(len(commands)-i, "more command is", "more commands are")
			listing.Lines = append(listing.Lines, fmt.Sprintf("-- %s too long to quote; attach the file.", rest))
			break
		}
		listing.Lines = append(listing.Lines, strings.Split(fold(render.MaskSecrets(command)), "\n")...)
	}
	return listing
}

// quoteSetup returns a listing of the set-up's statements, or nothing if it has none.
func (c *Comparison) quoteSetup() []results.Listing {
	var commands []string
	for _, s := range c.setup {
		for _, statement := range s.Statements {
			commands = append(commands, commandText(statement))
		}
	}
	if len(commands) == 0 {
		return nil
	}
	return []results.Listing{quote("Set-up", commands)}
}

// commandText returns a statement as a file would hold it.
func commandText(statement script.Statement) string {
	if statement.FromStdin {
		return statement.SQL + ";\n" + statement.Data + `\.`
	}
	return statement.SQL + ";"
}

// fold breaks a command's long lines between tokens, and so keeps its meaning. It drops line comments.
// One of pgbench's own commands is continued with a backslash. What follows a semicolon, such as rows, stays as it is.
func fold(command string) string {
	lineBreak := "\n  "
	if strings.HasPrefix(command, `\`) {
		lineBreak = ` \` + lineBreak
	}
	words, rest := splitWords(command)
	var text string
	for i, word := range words {
		lastLine := text[strings.LastIndexByte(text, '\n')+1:]
		switch {
		case i == 0:
		case len(lastLine)+len(" "+word)+len(` \`) > listingWidth, continuesString(words[i-1], word):
			text += lineBreak
		default:
			text += " "
		}
		text += word
	}
	return strings.ReplaceAll(text+rest, "\r\n", "\n")
}

// continuesString is true of two strings in a row, which SQL joins only if a line ends between them.
func continuesString(before, word string) bool {
	return strings.HasSuffix(before, "'") && strings.HasPrefix(word, "'")
}

// splitWords splits SQL at the spaces outside its literals, up to a semicolon or a literal that is never closed.
func splitWords(sql string) (words []string, rest string) {
	startsWord := true
	for sql != "" {
		token, err := script.NextToken(sql, script.Standard)
		if err != nil || token.Text == ";" {
			if startsWord && len(words) > 0 {
				sql = " " + sql
			}
			break
		}
		sql = sql[len(token.Text):]
		switch {
		case token.Kind == script.Space:
		case startsWord:
			words = append(words, token.Text)
		default:
			words[len(words)-1] += token.Text
		}
		startsWord = token.Kind == script.Space
	}
	return words, sql
}
