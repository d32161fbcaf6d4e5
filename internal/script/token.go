package script

import (
	"errors"
	"fmt"
	"strings"
)

type tokenKind int

const (
	blank       tokenKind = iota // white space or a comment
	word                         // a keyword, a name without quotes or a number
	metaCommand                  // from a backslash to the end of its line
	other
)

// nextToken measures the first token of a text that is not empty. It tells
// apart only what decides where a statement ends.
func nextToken(text string) (kind tokenKind, length int, err error) {
	switch c := text[0]; {
	case strings.IndexByte(" \t\n\f\v", c) >= 0:
		return blank, 1, nil
	case strings.HasPrefix(text, "--"):
		return blank, lineLength(text), nil
	case strings.HasPrefix(text, "/*"):
		length, err = commentLength(text)
		return blank, length, err
	case c == '\\':
		return metaCommand, lineLength(text), nil
	case c == '\'' || c == '"':
		length, err = quotedLength(text, false)
		return other, length, err
	case strings.HasPrefix(text, "e'") || strings.HasPrefix(text, "E'"):
		length, err = quotedLength(text[1:], true)
		return other, 1 + length, err
	case c == '$':
		length, err = dollarLength(text)
		return other, length, err
	case isDigit(c):
		return word, span(text, isDigit), nil
	case isNamePart(c):
		return word, span(text, func(c byte) bool { return isNamePart(c) || c == '$' }), nil
	}
	return other, 1, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNamePart(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= 0x80 || isDigit(c)
}

// span counts the bytes at the start of text that belong.
func span(text string, belongs func(byte) bool) (n int) {
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return n
}

func lineLength(text string) int { return span(text, func(c byte) bool { return c != '\n' }) }

// commentLength allows for comments within the comment.
func commentLength(text string) (int, error) {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1, nil
			}
		}
	}
	return 0, errors.New("the comment that starts here has no */")
}

func quotedLength(text string, backslashEscapes bool) (int, error) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashEscapes, text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			return i + 1, nil
		}
	}
	return 0, fmt.Errorf("the %c that opens here is never closed", quote)
}

// dollarLength measures a string between two of $TAG$, or else the dollar sign alone.
func dollarLength(text string) (int, error) {
	end := 1 + span(text[1:], isNamePart)
	if end == len(text) || text[end] != '$' || isDigit(text[1]) {
		return 1, nil
	}
	delimiter := text[:end+1]
	body := strings.Index(text[len(delimiter):], delimiter)
	if body < 0 {
		return 0, fmt.Errorf("the %.40s that opens here is never closed", delimiter)
	}
	return body + 2*len(delimiter), nil
}
