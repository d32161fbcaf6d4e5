package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Token is one lexical element. The Texts of a text's tokens add up to that text.
type Token struct {
	Kind Kind
	Text string
}

// Kind is the class of a token.
type Kind int

// Number and String are the kinds of literal.
const (
	Space      Kind = iota // white space, or a comment from -- to the end of its line
	Comment                // /* ... */
	Word                   // a keyword, or a name without quotes
	QuotedName             // "name" or U&"name"
	Number                 // without a sign, and with any letters that adjoin it
	String                 // '...' with any prefix, or $tag$...$tag$
	Parameter              // $1
	Symbol                 // punctuation, or an operator or part of one
)

// Quoting says what a backslash means in a string that has no prefix.
type Quoting int

// The server's setting standard_conforming_strings chooses between these.
const (
	Standard  Quoting = iota // it is an ordinary character
	Backslash                // it escapes the next character, as in E'...'
)

// NextToken returns the first token of a text that is not empty, by the rules of psql's lexer.
// It fails only if a quote or a comment is never closed.
func NextToken(text string, quoting Quoting) (Token, error) {
	kind, length, err := measure(text, quoting)
	return Token{kind, text[:length]}, err
}

func measure(text string, quoting Quoting) (kind Kind, length int, err error) {
	if quote := openingQuote(text); quote >= 0 {
		return measureQuoted(text, quote, quoting)
	}
	switch c := text[0]; {
	case isSpace(c):
		return Space, span(text, isSpace), nil
	case strings.HasPrefix(text, "--"):
		return Space, span(text, func(c byte) bool { return c != '\n' && c != '\r' }), nil
	case strings.HasPrefix(text, "/*"):
		length, err = commentLength(text)
		return Comment, length, err
	case c == '$':
		return measureDollar(text)
	case isDigit(c), c == '.' && startsWithDigit(text[1:]):
		return Number, numberLength(text), nil
	case isNamePart(c):
		return Word, span(text, func(c byte) bool { return isNamePart(c) || c == '$' }), nil
	case len(text) > 1 && slices.Contains(twoByteSymbols, text[:2]):
		return Symbol, 2, nil
	}
	return Symbol, 1, nil
}

var twoByteSymbols = []string{"::", "..", "<=", ">=", "<>", "!="}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func startsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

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

// numberLength takes in a fraction and a signed exponent, but not the two dots of 1..9.
func numberLength(text string) int {
	n := span(text, isNamePart)
	if strings.HasPrefix(text[n:], ".") && !strings.HasPrefix(text[n:], "..") {
		n += 1 + span(text[n+1:], isNamePart)
	}
	endsInE := strings.EqualFold(strings.TrimLeft(text[:n], "0123456789_."), "e")
	if endsInE && n < len(text) && (text[n] == '+' || text[n] == '-') && startsWithDigit(text[n+1:]) {
		n += 1 + span(text[n+1:], isNamePart)
	}
	return n
}

// commentLength allows for comments within the comment.
func commentLength(text string) (int, error) {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1, nil
		}
	}
	return 0, errors.New("the comment that opens here is never closed")
}

// openingQuote returns the index of the quote if text starts with a string or a quoted name, or else -1.
func openingQuote(text string) int {
	switch text[0] {
	case '\'', '"':
		return 0
	case 'b', 'B', 'e', 'E', 'n', 'N', 'x', 'X':
		if strings.HasPrefix(text[1:], "'") {
			return 1
		}
	case 'u', 'U':
		if strings.HasPrefix(text[1:], "&'") || strings.HasPrefix(text[1:], `&"`) {
			return 2
		}
	}
	return -1
}

func measureQuoted(text string, opening int, quoting Quoting) (Kind, int, error) {
	kind, quote, escapes := String, text[opening], false
	switch prefix := strings.ToLower(text[:opening]); {
	case quote == '"':
		kind = QuotedName
	case prefix == "e":
		escapes = true
	case prefix == "" || prefix == "n":
		escapes = quoting == Backslash
	}
	for i := opening + 1; i < len(text); i++ {
		doubled := text[i] == quote && i+1 < len(text) && text[i+1] == quote
		if doubled || escapes && text[i] == '\\' {
			i++
		} else if text[i] == quote {
			return kind, i + 1, nil
		}
	}
	return kind, 0, fmt.Errorf("the %c that opens here is never closed", quote)
}

// measureDollar measures a parameter, a string between two of $tag$, or else the dollar sign alone.
func measureDollar(text string) (Kind, int, error) {
	if startsWithDigit(text[1:]) {
		return Parameter, 1 + span(text[1:], isDigit), nil
	}
	tagEnd := 1 + span(text[1:], isNamePart)
	if !strings.HasPrefix(text[tagEnd:], "$") {
		return Symbol, 1, nil
	}
	delimiter := text[:tagEnd+1]
	body := strings.Index(text[len(delimiter):], delimiter)
	if body < 0 {
		return String, 0, fmt.Errorf("the %.40s that opens here is never closed", delimiter)
	}
	return String, body + 2*len(delimiter), nil
}
