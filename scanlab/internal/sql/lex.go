package sql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxText is many times what a table of MaxColumns columns needs.
const maxText = 1 << 20

type tokenKind int

const (
	end        tokenKind = iota
	word                 // a keyword or a bare name, in lower case
	quotedName           // "Name"
	number
	text   // a string constant
	symbol // punctuation or an operator
)

type token struct {
	kind   tokenKind
	value  string
	source string
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.source)
}

var (
	blankPattern    = regexp.MustCompile(`^(?:[\s\v\p{Zs}\x{feff}\x{200b}]+|--[^\r\n]*)`)
	wordPattern     = regexp.MustCompile(`^[\pL_\p{So}][\pL\pN\pM_$\p{So}]*`)
	numberPattern   = regexp.MustCompile(`^\.?\d[\w.]*`)
	namePattern     = regexp.MustCompile(`^"(?:[^"]|"")*"`)
	stringPattern   = regexp.MustCompile(`^'(?:[^']|'')*'`)
	escapedPattern  = regexp.MustCompile(`^(?s)[eE]'(?:[^'\\]|''|\\.)*'`)
	dollarPattern   = regexp.MustCompile(`^\$(?:[\pL_][\pL\pN_]*)?\$`)
	operatorPattern = regexp.MustCompile(`^(?s)(?:::|<>|[<>!]=|.)`)
	escapePattern   = regexp.MustCompile(`(?s)''|\\(?:[0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)
)

// lex splits SQL into tokens, and leaves out blanks and comments.
func lex(s string) ([]token, error) {
	if len(s) > maxText {
		return nil, fmt.Errorf("the text is longer than %d bytes", maxText)
	}
	var tokens []token
	for s != "" {
		if blank := blankPattern.FindString(s); blank != "" {
			s = s[len(blank):]
			continue
		}
		if strings.HasPrefix(s, "/*") {
			length := commentLength(s)
			if length < 0 {
				return nil, fmt.Errorf("the comment %.40q is never closed", s)
			}
			s = s[length:]
			continue
		}
		t, err := nextToken(s)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
		s = s[len(t.source):]
	}
	return tokens, nil
}

// commentLength measures a /* comment */, which may hold others. It is -1 if the comment is open.
func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	return -1
}

func nextToken(s string) (token, error) {
	if m := escapedPattern.FindString(s); m != "" {
		return token{text, escapePattern.ReplaceAllStringFunc(m[2:len(m)-1], unescape), m}, nil
	}
	if m := stringPattern.FindString(s); m != "" {
		return token{text, strings.ReplaceAll(m[1:len(m)-1], "''", "'"), m}, nil
	}
	if m := namePattern.FindString(s); len(m) > 2 {
		return token{quotedName, clipName(strings.ReplaceAll(m[1:len(m)-1], `""`, `"`)), m}, nil
	} else if m != "" {
		return token{}, fmt.Errorf(`the name "" is empty; a string goes in single quotes`)
	}
	if m := wordPattern.FindString(s); m != "" {
		return token{word, clipName(foldName(m)), m}, nil
	}
	if m := numberPattern.FindString(s); m != "" {
		return token{number, m, m}, nil
	}
	tag := dollarPattern.FindString(s)
	if body, _, closed := strings.Cut(s[len(tag):], tag); tag != "" && closed {
		return token{text, body, tag + body + tag}, nil
	}
	if tag != "" || s[0] == '\'' || s[0] == '"' {
		return token{}, fmt.Errorf("the quote at %.40q is never closed", s)
	}
	m := operatorPattern.FindString(s)
	if strings.ContainsAny(m, "‘’“”") {
		return token{}, fmt.Errorf(`%s is a typographic quote; SQL takes ' around strings and " around names`, m)
	}
	return token{symbol, m, m}, nil
}

// unescape turns a match of escapePattern into what it stands for.
func unescape(escape string) string {
	base, digits := 16, escape[2:]
	switch c := escape[1]; {
	case '0' <= c && c <= '7':
		base, digits = 8, escape[1:]
	case digits == "" || !strings.ContainsRune("xuU", rune(c)):
		if i := strings.IndexByte("bfnrt", c); i >= 0 {
			return "\b\f\n\r\t"[i : i+1]
		}
		return escape[1:]
	}
	code, _ := strconv.ParseUint(digits, base, 32) // the pattern admits only digits
	if escape[1] == 'u' || escape[1] == 'U' {
		return string(rune(code))
	}
	return string([]byte{byte(code)})
}

// foldName lowers ASCII letters only, as the server does in UTF-8.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// clipName shortens a name as the server does.
func clipName(name string) string {
	if len(name) <= maxNameBytes {
		return name
	}
	return strings.ToValidUTF8(name[:maxNameBytes], "")
}
