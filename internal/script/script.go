// Package script splits SQL into tokens, and SQL files into the statements that psql would send.
//
// A server runs the statements of one message in one transaction, which VACUUM
// refuses, and reports an error by its place in the message. So a client has to
// send them one by one, and know the line that each came from.
package script

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes bounds a file, which is held in memory.
const maxBytes = 512 << 20

// A Script is the statements of one file.
type Script struct {
	Name       string
	Statements []Statement
}

// A Statement is one SQL command.
type Statement struct {
	// SQL has the file's own bytes, without the semicolon and the Space at either end.
	// It may start with a Comment, where extensions look for planner hints.
	SQL string
	// Line is where it starts, counted from 1.
	Line int
	// Verb is its first word, in lower case.
	Verb string
	// FromStdin marks a COPY whose rows follow it in the file. They are in Data.
	FromStdin bool
	Data      string
}

// Read parses a file, as ReadText decodes it.
func Read(path string) (*Script, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// ReadText decodes a file of UTF-8, or of UTF-16 with a byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	size, err := io.Copy(&text, io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return "", err
	}
	if size > maxBytes {
		return "", fmt.Errorf("%s is longer than %d MiB; load that much data with COPY ... FROM 'FILE'",
			path, maxBytes>>20)
	}
	return text.String(), nil
}

// newlineOf returns the byte that ends a text's lines. Beside line feeds, a carriage return may be data.
func newlineOf(text string) string {
	if strings.Contains(text, "\n") {
		return "\n"
	}
	return "\r"
}

// Parse splits text that holds at least one statement. Its errors begin with the name and a line.
func Parse(name, text string) (*Script, error) {
	if strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s has NUL bytes, so it is not SQL text; save it as UTF-8", name)
	}
	s := splitter{text: text, newline: newlineOf(text), line: 1}
	if err := s.split(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, s.line, err)
	}
	if len(s.statements) == 0 {
		return nil, fmt.Errorf("%s has no SQL statement", name)
	}
	return &Script{name, s.statements}, nil
}

// LineOf returns the file's line for a position in a server's error, which
// counts characters from 1. Position 0, for none, gives the first line.
func (s Statement) LineOf(position int) int {
	before := s.SQL
	for offset := range s.SQL {
		if position--; position <= 0 {
			before = s.SQL[:offset]
			break
		}
	}
	return s.Line + strings.Count(before, newlineOf(s.SQL))
}
